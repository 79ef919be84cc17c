"""What a model or its data ask for is bounded and checked."""

import graphmill
import numpy as np
import onnx
import pytest

from tests.support import c_api as api
from tests.support.arrays import normal
from tests.support.c_api import c, compiled, fails, new_context, run
from tests.support.small_models import COUNTING, LAYERS, model_of
from tools.common.binding import Failed, shapes_of


def new_stream():
    options = api.new_options()
    c.compile_options_set_stream_axis(options, "x", 0)
    return api.handle(c.stream_destroy, c.stream_make, compiled(LAYERS, options), None, 1, 0)


def test_the_memory_limit_refuses_a_call_and_leaves_the_context_usable(allow):
    context = new_context(compiled(COUNTING))
    allow(1_000_000)
    before = c.raw.gmill_memory_in_use()
    for count in 100_000, 120_000:
        assert np.array_equal(run(context, np.array(count)), np.arange(count))
        with fails(api.OUT_OF_MEMORY, "1600000 bytes would pass the memory limit"):
            run(context, np.array(200_000))
    assert c.raw.gmill_memory_in_use() - before >= 960_000
    context.destroy()
    assert c.raw.gmill_memory_in_use() <= before


def test_the_memory_limit_covers_the_compiler_and_streams(allow):
    folded = model_of("""f (int64 x) => (int64 y) <int64 zero = {0}, int64 one = {1}, int64 n = {200000000}> {
        all = Range(zero, n, one)
        total = ReduceSum<keepdims = 0>(all)
        y = Add(x, total)
    }""")
    stream = new_stream()
    allow(1_000_000)
    with pytest.raises(graphmill.OutOfMemoryError, match="memory limit"):
        graphmill.compile(folded)
    with fails(api.OUT_OF_MEMORY, "memory limit"):
        c.stream_prepare(stream, 1, shapes_of((100_000, 24)), 0)


def test_the_memory_limit_from_python():
    context = graphmill.compile(COUNTING).context()
    before = graphmill.memory_in_use()
    graphmill.set_memory_limit(before + 1_000_000)
    try:
        with pytest.raises(MemoryError, match="memory limit"):
            context.run({"n": np.array(200_000)})
    finally:
        graphmill.set_memory_limit(None)
    assert context.run({"n": np.array(200_000)})["y"][-1] == 199_999
    assert graphmill.memory_in_use() >= 1_600_000


def doubling(levels):
    """Each function calls the one below it twice."""
    header = '<domain: "other", opset_import: ["": 17, "other": 1]>'
    calls = [f"f{i + 1} (x) => (y) {{ h = other.f{i}(x) y = other.f{i}(h) }}" for i in range(levels)]
    functions = "".join(header + text for text in ["f0 (x) => (y) { y = Identity(x) }", *calls])
    return f"f (float x) => (float y) {{ y = other.f{levels}(x) }}{functions}"


def nested(levels):
    body = "y0 = Neg(x)"
    for i in range(levels):
        other = f"e () => (float z{i}) {{ z{i} = Identity(x) }}"
        body = f"y{i + 1} = If(go) <then_branch = t () => (float y{i}) {{ {body} }}, else_branch = {other}>"
    return f"f (float x, bool go) => (float y{levels}) {{ {body} }}"


def filled(*sizes):
    shape = f"int64[{len(sizes)}] shape = {{{', '.join(map(str, sizes))}}}"
    return f"f (float x) => (float[a] y) <{shape}> {{ y = Expand(x, shape) }}"


SUM_OF_A_TABLE = """f (float x) => (float y) <float zero = {0}, float one = {1}, float n = {1e6}, int64[1] last = {1}> {
    row = Range(zero, n, one)
    column = Unsqueeze(row, last)
    table = Mul(row, column)
    total = ReduceMax<keepdims = 0>(table)
    y = Add(x, total)
}"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (doubling(25), "over 1000000 operations"),
        (doubling(200), "nest too deeply"),
        (filled(*[1] * 9), "the most is 8"),
        (filled(*[1] * 13), "the most is 12"),
        (filled(2**62, 2**62), "too large|overflow"),
        (filled(*[2**31 - 1] * 3), "too large|overflow"),
        (filled(2**30, 2**30), "the most is 1099511627776 elements"),
        (filled(2**20, 2**20), "memory"),
        (SUM_OF_A_TABLE, "a constant of .* bytes"),
    ],
    ids=range(9),
)
def test_a_small_model_that_asks_too_much_is_refused(text, words):
    with pytest.raises(Failed, match=words):
        run(new_context(compiled(model_of(text))), np.array(1, np.float32))


def test_branches_nest_sixteen_deep():
    context = graphmill.compile(model_of(nested(16))).context()
    assert context.run({"x": np.float32(2), "go": np.array(True)})["y16"] == -2


@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("is_folded", [False, True])
def test_integer_division_never_traps(dtype, is_folded):
    """NumPy's results for 0 and -1 are the reference. Every other division here is exact."""
    least = np.iinfo(dtype).min
    a, b = np.array([6, 0, least, least, 6] * 9, dtype), np.array([0, 0, 0, -1 if least else 1, 3] * 9, dtype)
    signature = f"f ({dtype}[45] a, {dtype}[45] b) => ({dtype}[45] q, {dtype}[45] m, {dtype}[45] r)"
    model = model_of(signature + "{ q = Div(a, b) m = Mod(a, b) r = Mod<fmod = 1>(a, b) }")
    inputs = {"a": a, "b": b}
    results = graphmill.compile(model, pins=inputs if is_folded else {}).context().run({} if is_folded else inputs)
    with np.errstate(all="ignore"):
        expected = {"q": a // b, "m": a % b, "r": np.fmod(a, b)}
    for name, values in expected.items():
        np.testing.assert_array_equal(results[name], values, err_msg=name)


# The type and shape of `i`, and what is done with it to `x`, which is [2, 2, 4].
INDEXED = {
    "Gather": ("int64", [2], "y = Gather<axis = 2>(x, i)"),
    "GatherElements": ("int64", [2, 2, 4], "y = GatherElements<axis = 2>(x, i)"),
    "GatherND": ("int64", [3, 2], "y = GatherND(x, i)"),
    "ScatterElements": ("int64", [2, 2, 4], "y = ScatterElements<axis = 2>(x, i, x)"),
    "ScatterND": ("int64", [2, 1], "y = ScatterND(x, i, x)"),
    "MaxUnpool": ("int64", [2, 2, 4], "y = MaxUnpool<kernel_shape = [2]>(x, i)"),
    "ReverseSequence": ("int64", [2], "y = ReverseSequence(x, i)"),
    "TopK": ("int64", [1], "y, at = TopK(x, i)"),
    "Reshape": ("int64", [2], "y = Reshape(x, i)"),
    "NegativeLogLikelihoodLoss": ("int64", [2, 4], "y = NegativeLogLikelihoodLoss(x, i)"),
}
OUTSIDE = [40, -40, 2**31, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]


@pytest.mark.parametrize("operator", INDEXED)
def test_an_index_from_the_data_is_checked(operator):
    dtype, shape, body = INDEXED[operator]
    model = onnx.load_from_string(model_of(f"f (float[2, 2, 4] x, {dtype}{shape} i) => (float y) {{ {body} }}"))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    context = graphmill.compile(model.SerializeToString()).context()
    for value in OUTSIDE:
        indices = np.ones(shape, dtype)
        indices.flat[-1] = value
        with pytest.raises((graphmill.InvalidDataError, graphmill.InvalidShapeError)):
            context.run({"x": api.fenced(normal(2, 2, 4)), "i": indices})
