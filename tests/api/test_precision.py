"""Half precision, and the float32 products that use pairs, against ONNX Runtime."""

import graphmill
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import c_api as api
from tests.support.arrays import normal
from tests.support.c_api import c, fails
from tests.support.small_models import model_of
from tools.zoo.reference import OnnxRuntime, relative_error

ATTENTION = "k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  p = Softmax(s)  y = MatMul(p, x)"
LAYERS = {
    "product": ("y = MatMul(x, w)", (3, 90, 700), (700, 150)),
    "pointwise": ("y = Conv(x, w)", (3, 65, 19, 17), (100, 65, 1, 1)),
    "padded": ("y = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)", (3, 70, 19, 23), (90, 70, 3, 3)),
    "grouped": ("y = Conv<group = 3, pads = [2, 2]>(x, w)", (3, 120, 200), (144, 40, 5)),
    "first": ("y = Conv<pads = [3, 3, 3, 3], strides = [2, 2]>(x, w)", (3, 3, 61, 50), (40, 3, 7, 7)),
    "transformed": ("y = Conv<pads = [1, 1, 1, 1]>(x, w)", (3, 48, 40, 40), (48, 48, 3, 3)),
    "dilated": ("y = Conv<pads = [8, 0], dilations = [2]>(x, w)", (3, 100, 333), (72, 100, 5)),
    "attention": (ATTENTION, (3, 301, 64), ()),
}


def reference(data, x):
    return OnnxRuntime(data).run({"x": x})["y"]


@pytest.fixture(params=LAYERS.values(), ids=LAYERS)
def layer(request):
    nodes, shape, weight = request.param
    sizes = ", ".join(map(str, shape[1:]))
    data = model_of(f"f (float[n, {sizes}] x) => (float[] y) {{ {nodes} }}", w=normal(*weight, seed=1))
    return data, normal(*shape) / 4


@pytest.mark.parametrize(("precision", "least", "most"), [("f32", 0, 1e-5), ("half", 1e-5, 1e-3)])
def test_accuracy_and_the_same_bits_on_any_threads(layer, precision, least, most):
    data, x = layer
    graph = graphmill.compile(data, precision=precision)
    y = graph.context(threads=1).run({"x": x})["y"]
    assert least <= relative_error(y, reference(data, x)) <= most
    assert_array_equal(graph.context(threads=3).run({"x": x})["y"], y)


@pytest.mark.parametrize("neighbour", [0, 1e30, np.inf, np.nan])
def test_a_result_does_not_depend_on_its_neighbours_in_a_batch(layer, neighbour):
    data, x = layer
    context = graphmill.compile(data, precision="half").context()
    before = context.run({"x": x})["y"]
    x[0] *= neighbour
    x[2] *= neighbour
    after = context.run({"x": x})["y"]
    assert_array_equal(after[1], before[1])
    assert np.isfinite(neighbour) or not np.isfinite(after[0]).any()


TWO_LAYERS = model_of(
    "f (float[n, 256] x) => (float[] y) { a = MatMul(x, v)  b = Tanh(a)  y = MatMul(b, w) }",
    v=normal(256, 256, seed=1) / 16,
    w=normal(256, 256, seed=2),
)


def test_named_layers_stay_in_float32():
    x = normal(5, 256)

    def outcome(*kept):
        graph = graphmill.compile(TWO_LAYERS, precision="half", keep_float32=kept)
        context = graph.context()
        error = relative_error(context.run({"x": x})["y"], reference(TWO_LAYERS, x))
        return ["half" in step.kernel for step in context.steps()], len(bytes(graph)) // (128 << 10), error < 1e-5

    assert outcome() == ([True, True], 2, False)
    assert outcome("make_y") == ([True, False], 3, False)
    assert outcome("make_a", "make_y") == ([False, False], 4, True)


def test_an_unknown_layer_is_refused():
    options = api.new_options()
    c.compile_options_set_precision(options, 1)
    c.compile_options_keep_float32(options, b"third")
    with fails(api.INVALID_ARGUMENT, "third"):
        api.compiled(TWO_LAYERS, options)


def test_weights_that_filter_keep_their_faint_outputs():
    """Bands of a power spectrum, whose logarithm is taken next."""
    bins = np.arange(256)[:, None]
    bands = np.maximum(0, 1.01 - abs(bins - np.linspace(2, 253, 128)) / 3).astype(np.float32)
    power = (abs(normal(300, 256)) * 10.0 ** (-8 * (bins.T // 8 % 2))).astype(np.float32)
    data = model_of("f (float[n, 256] x) => (float[] y) { y = MatMul(x, w) }", w=bands)
    y = graphmill.compile(data).context().run({"x": power})["y"]
    np.testing.assert_allclose(y, power.astype(float) @ bands, rtol=1e-5)


@pytest.mark.parametrize(("kind", "size"), [(np.float16, 2), (np.int8, 1)])
def test_narrow_filters_stay_narrow(kind, size):
    weights = (normal(64, 48, 3, 3) * 20).astype(kind)
    data = model_of(
        """f (float[n, 48, h, w] x) => (float[] y) <float scale = {0.013}> {
            wide = Cast<to = 1>(narrow)  filter = DECODE  y = Conv<pads = [1, 1, 1, 1]>(x, filter)
        }""".replace("DECODE", "Identity(wide)" if size == 2 else "DequantizeLinear(narrow, scale)"),
        narrow=weights,
    )
    graph = graphmill.compile(data)
    assert len(bytes(graph)) < 1.25 * size * weights.size
    for x in (normal(1, 48, 3, 5), normal(2, 48, 30, 30)):
        assert relative_error(graph.context().run({"x": x})["y"], reference(data, x)) < 1e-5
