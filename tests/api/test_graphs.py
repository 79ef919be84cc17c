"""Opening graphs, asking about them, combining them and reloading their weights."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close, normal
from tests.support.c_api import c, compiled, fails, file_of, new_context, result, run
from tests.support.headers import declared
from tests.support.small_models import LAYERS, POSITIVES, W2, X, layers, model_of
from tools.common.binding import BFLOAT16, BOOL, FLOAT16, FLOAT32, INT64, Failed, Tensor
from tools.dev.environment import ROOT

PAIR = model_of("f (float[n, 3] a, int64[2] b) => (float[n, 3] c, int64[2] d) { c = Relu(a)  d = Neg(b) }")


def test_library_facts():
    c.raw.gmill_version.restype = c.raw.gmill_type_name.restype = c_char_p
    assert f"version: '{c.raw.gmill_version().decode()}'" in (ROOT / "meson.build").read_text()
    assert [c.raw.gmill_type_name(code) for code in (BFLOAT16, 0x40003, 0x80004, 1)] == [
        b"bfloat16",
        b"uint3",
        b"indexed4",
        None,
    ]


@pytest.mark.parametrize(
    ("tensor", "size"),
    [
        (Tensor(FLOAT32, 2, (3, 5)), 60),
        (Tensor(FLOAT16, 2, (3, 5), (20, 2)), 2 * (1 + 2 * 20 + 4 * 2)),
        (Tensor(INT64, 2, (0, 5), (5, 1)), 0),
        (Tensor(BOOL, 0), 1),
        (Tensor(0x40003, 1, (11,)), 5),
    ],
)
def test_allocation_size(tensor, size):
    assert result(c_size_t, c.tensor_get_allocation_size, tensor) == size


@pytest.mark.parametrize(
    "tensor", [Tensor(1, 0), Tensor(BOOL, 9), Tensor(BOOL, 1, (-1,)), Tensor(INT64, 2, (2**40, 2**40))]
)
def test_an_impossible_tensor_has_no_size(tensor):
    with pytest.raises(Failed):
        result(c_size_t, c.tensor_get_allocation_size, tensor)


def test_queries_about_arguments():
    graph = compiled(PAIR)
    counts = c.graph_get_argument_count, c.graph_get_input_count, c.graph_get_output_count
    assert [result(c_size_t, count, graph, None) for count in counts] == [4, 2, 2]
    assert api.names(c.graph_get_argument_names, graph, "main") == ["c", "d", "a", "b"]
    assert api.names(c.graph_get_input_names, graph, None) == ["a", "b"]
    assert api.names(c.graph_get_output_names, graph, None) == ["c", "d"]
    assert result(c_size_t, c.graph_get_argument_position, graph, None, "b") == 3
    with fails(api.INVALID_ARGUMENT, "no argument 'e'"):
        result(c_size_t, c.graph_get_argument_position, graph, None, "e")

    intents, factors, lengths = (c_int * 4)(), (c_void_p * 5)(*[1] * 5), (c_size_t * 5)(*[1] * 5)
    c.graph_get_argument_intents(graph, None, 3, intents)
    c.graph_get_argument_interleave_factors(graph, None, 5, factors, lengths)
    assert (list(intents), list(factors), list(lengths)) == ([2, 2, 1, 0], [*[None] * 4, 1], [0, 0, 0, 0, 1])

    tensor = result(Tensor, c.graph_get_tensor, graph, None, 2)
    assert (tensor.name, tensor.type, tensor.sizes) == (b"a", FLOAT32, (api.DYNAMIC, 3))
    with fails(api.INVALID_ARGUMENT, "axis 0 of a tensor has no size"):
        c.graph_fill_strides(graph, None, 2, tensor)
    tensor.shape[0] = 7
    c.graph_fill_strides(graph, None, 2, tensor)
    assert tensor.strides[:2] == [3, 1]


def test_an_onnx_model_declares_no_defaults_images_or_labels():
    graph, tensor = compiled(PAIR), Tensor()
    c.graph_get_default_shape(graph, None, 2, tensor)
    assert tensor.sizes == (api.DYNAMIC, 3)
    assert result(c_size_t, c.graph_get_enumerated_shape_count, graph, None, 2) == 0
    with fails(api.INVALID_ARGUMENT, "'a' has no enumerated shape 0"):
        c.graph_get_enumerated_shape(graph, None, 2, 0, tensor)
    assert result(c_int, c.graph_get_color_space, graph, None, 2) == 0
    assert result(c_size_t, c.graph_get_class_label_count, graph, None) == 0
    assert api.names(c.graph_get_class_labels, graph, None) == []


def test_size_limits():
    def limits(graph, position, axis):
        least = c_int64()
        most = result(c_int64, c.graph_get_size_limits, graph, None, position, axis, byref(least))
        return least.value, most

    options = api.new_options()
    c.compile_options_set_input_shape(options, "a", 2, (c_int64 * 2)(2, -1), (c_int64 * 2)(9, -1))
    assert [limits(compiled(PAIR, options), *place) for place in [(2, 0), (2, 1), (0, 0)]] == [(2, 9), (3, 3), (2, 9)]
    assert limits(compiled(PAIR), 2, 0) == (0, api.DYNAMIC)
    halved = model_of(
        "f (float[1, 1, n] x) => (float[1, 1, m] y) { y = MaxPool<kernel_shape = [2], strides = [2]>(x) }"
    )
    assert limits(compiled(halved), 0, 2)[1] == api.DYNAMIC


@pytest.mark.parametrize("offset", [0, 4, 64, 5000 * 64])
def test_opening_from_a_descriptor(tmp_path, offset):
    data = file_of(compiled(LAYERS))
    (tmp_path / "bundle").write_bytes(bytes(offset) + data + b"more")
    with (tmp_path / "bundle").open("rb") as file:
        graph = api.new_graph(c.graph_open_fd, file.fileno(), offset, len(data), 0)
        assert file.tell() == 0
        with fails(api.INVALID_FILE, "truncated"):
            api.new_graph(c.graph_open_fd, file.fileno(), offset + 64, len(data), 0)
        with fails(api.INVALID_FILE, "truncated"):
            api.new_graph(c.graph_open_fd, file.fileno(), offset, len(data) - 1, 0)
    assert_close(run(new_context(graph), X), layers(X))
    with fails(api.IO_ERROR, "Bad file descriptor"):
        api.new_graph(c.graph_open_fd, -1, 0, 64, 0)


def test_opening_memory_in_place_until_the_last_context_goes():
    memory, released = api.fenced(np.frombuffer(file_of(compiled(LAYERS)), np.uint8)), []
    release = ctypes.CFUNCTYPE(None, c_void_p)(released.append)
    graph = api.new_graph(c.graph_open_memory, memory.ctypes.data, memory.nbytes, 0, release, 7)
    data = c_void_p()
    result(c_size_t, c.graph_get_data, graph, byref(data))
    assert data.value == memory.ctypes.data
    context = new_context(graph)
    graph.destroy()
    assert_close(run(context, X), layers(X))
    assert released == []
    context.destroy()
    assert released == [7]


def combined(graphs, names, options=None):
    return api.new_graph(
        c.compile_from_graphs, len(graphs), (c_void_p * len(graphs))(*graphs), (c_char_p * len(names))(*names), options
    )


def test_functions_from_several_models_share_their_weights(tmp_path):
    large = normal(24, 2000)
    first = compiled(model_of("f (float[n, 24] x) => (float[n, 2000] y) { y = MatMul(x, w) }", w=large))
    second = compiled(model_of("f (float[5, 24] z) => (float[5, 2000] y) { p = MatMul(z, v)  y = Relu(p) }", v=large))
    options = api.new_options()
    c.compile_options_set_output_path(options, tmp_path / "all.gmill")
    combined([first, second, compiled(POSITIVES)], [b"plain", b"rectified", None], options)
    graph = api.new_graph(c.graph_open, tmp_path / "all.gmill", 0)

    assert result(c_size_t, c.graph_get_function_count, graph) == 3
    assert api.names(c.graph_get_function_names, graph) == ["plain", "rectified", "main"]
    assert api.names(c.graph_get_input_names, graph, "rectified") == ["z"]
    assert len(file_of(graph)) < 1.1 * large.nbytes
    context = new_context(graph)
    assert_close(run(context, X[:2], function="plain"), X[:2] @ large)
    assert_close(run(context, X, function="rectified"), np.maximum(X @ large, 0))
    assert_close(run(context, X[0], function="main"), np.sqrt(X[0][X[0] > 0]))
    with fails(api.INVALID_ARGUMENT, "name one of the graph's functions"):
        run(context, X)
    with fails(api.INVALID_ARGUMENT, "two functions are named 'main'"):
        combined([first, second], [None, None])


def reloadable(data, *weights):
    options = api.new_options()
    for name in weights:
        c.compile_options_add_reloadable(options, name)
    return compiled(data, options)


def reloaded(graph, **weights):
    described = [api.tensor_of(value, name.encode()) for name, value in weights.items()]
    return api.new_graph(c.graph_reload, graph, len(described), (Tensor * len(described))(*described))


def test_reloading_gives_a_new_graph(tmp_path):
    graph = reloadable(LAYERS, "w1", "bias")
    assert api.names(c.graph_get_input_names, graph, None) == ["x"]
    listed = [
        result(Tensor, c.graph_get_reloadable, graph, i)
        for i in range(result(c_size_t, c.graph_get_reloadable_count, graph))
    ]
    assert {tensor.name: tensor.sizes for tensor in listed} == {b"w1": (24, 40), b"bias": (8,)}
    running = new_context(graph)
    assert len(api.steps(running)) == 2

    w1, bias = normal(40, 24).T / 5, normal(8, seed=1)
    once = reloaded(graph, w1=w1)
    (tmp_path / "twice.gmill").write_bytes(file_of(reloaded(once, bias=bias)))
    assert_close(run(running, X), layers(X))
    assert_close(run(new_context(once), X), layers(X, w1=w1))
    assert_close(
        run(new_context(api.new_graph(c.graph_open, tmp_path / "twice.gmill", 0)), X), layers(X, w1=w1, bias=bias)
    )

    with fails(api.INVALID_ARGUMENT, "no weight 'w2' was compiled as reloadable"):
        reloaded(graph, w2=W2)
    with fails(api.INVALID_ARGUMENT, r"'w1' is float32\[24, 40\], but was given float32\[40, 24\]"):
        reloaded(graph, w1=w1.T)
    with fails(api.INVALID_ARGUMENT, "no initializer 'hidden'"):
        reloadable(LAYERS, "hidden")


def test_no_pass_relies_on_a_reloadable_value():
    """Ones and zeros would vanish, equal weights would share their bytes, and their product would be folded."""
    ones = np.ones((4, 4), np.float32)
    text = """f (float[4, 4] x) => (float[4, 4] y) {
        both = MatMul(a, b)  scaled = Mul(x, a)  kept = Add(scaled, fixed)  shifted = Add(kept, zero)
        y = MatMul(shifted, both)
    }"""
    graph = reloadable(model_of(text, a=ones, b=ones, fixed=ones, zero=ones[0] * 0), "a", "b", "zero")
    values, x = {"a": ones, "b": ones, "zero": 0}, normal(4, 4)
    for name, value in {"a": normal(4, 4, seed=1), "zero": normal(4), "b": normal(4, 4, seed=2)}.items():
        values[name], graph = value, reloaded(graph, **{name: value})
        assert_close(run(new_context(graph), x), (x * values["a"] + 1 + values["zero"]) @ (values["a"] @ values["b"]))


def test_a_combined_graph_reloads_every_function():
    graph = combined([reloadable(LAYERS, "w2"), reloadable(LAYERS, "w2"), compiled(LAYERS)], [b"a", b"b", b"fixed"])
    assert result(c_size_t, c.graph_get_reloadable_count, graph) == 1
    context = new_context(reloaded(graph, w2=-W2))
    for function, w2 in {"a": -W2, "b": -W2, "fixed": W2}.items():
        assert_close(run(context, X, function=function), layers(X, w2=w2))


@pytest.mark.parametrize("name", declared("graphmill.h", "compile.h", returning="gmill_status "))
def test_every_call_refuses_nulls(name):
    with fails(api.INVALID_ARGUMENT, "null|empty|stored as"):
        getattr(c, name)(*[None] * 16)
