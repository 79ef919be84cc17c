"""Each compile option: its default, its getter and its effect."""

import ctypes
import os
from ctypes import byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p

import numpy as np
import onnx
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close, normal
from tests.support.c_api import c, compiled, fails, file_of, new_context, result, run
from tests.support.small_models import LAYERS, W1, X, layers, model_of
from tools.common.binding import BFLOAT16, FLOAT16, FLOAT32, INT64


@pytest.fixture
def options():
    return api.new_options()


@pytest.mark.parametrize(
    ("setter", "getter", "kind", "default", "other", "wrong"),
    [
        (c.compile_options_set_output_path, c.compile_options_get_output_path, c_char_p, None, b"a.gmill", b""),
        (c.compile_options_set_output_fd, c.compile_options_get_output_fd, c_int, -1, 7, -2),
        (c.compile_options_set_target_single_thread, c.compile_options_get_target_single_thread, c_bool, 0, 1, None),
        (c.compile_options_set_target_system, c.compile_options_get_target_system, c_int, 0, 2, 5),
        (c.compile_options_set_optimization_preference, c.compile_options_get_optimization_preference, c_int, 0, 1, 3),
        (c.compile_options_set_generate_debug_info, c.compile_options_get_generate_debug_info, c_bool, 1, 0, None),
        (
            c.compile_options_set_intermediate_type,
            c.compile_options_get_intermediate_type,
            c_int,
            FLOAT32,
            FLOAT16,
            INT64,
        ),
        (c.compile_options_set_precision, c.compile_options_get_precision, c_int, 0, 1, 2),
        (c.compile_options_set_message_mask, c.compile_options_get_message_mask, c_uint32, 14, 1, None),
    ],
)
def test_getter_follows_setter(options, setter, getter, kind, default, other, wrong):
    assert result(kind, getter, options) == default
    setter(options, other)
    if wrong is not None:
        with fails(api.INVALID_ARGUMENT, "."):
            setter(options, wrong)
    assert result(kind, getter, options) == other


def test_file_memory_path_and_descriptor_give_the_same_bytes(options, tmp_path):
    (tmp_path / "model.onnx").write_bytes(LAYERS)
    expected = file_of(compiled(LAYERS))
    c.compile_options_set_output_path(options, tmp_path / "by_path")
    assert file_of(api.new_graph(c.compile_from_file, tmp_path / "model.onnx", "main", options)) == expected
    assert (tmp_path / "by_path").read_bytes() == expected

    (tmp_path / "by_path").unlink()
    with (tmp_path / "by_descriptor").open("wb", buffering=0) as file:
        file.write(b"longer" * len(expected))
        c.compile_options_set_output_fd(options, file.fileno())
        graph = compiled(LAYERS, options)
    assert (tmp_path / "by_descriptor").read_bytes() == expected
    assert not (tmp_path / "by_path").exists()
    os.truncate(tmp_path / "by_descriptor", 0)
    assert_close(run(new_context(graph), X), layers(X))


def test_a_graph_that_is_refused_at_opening_is_named_by_its_path(options, tmp_path):
    data = model_of("f (float[1] x) => (float[] y) { y = Reshape(x, ones) }", ones=np.ones(9, np.int64))
    c.compile_options_set_output_path(options, tmp_path / "deep.gmill")
    with fails(api.UNSUPPORTED, r"deep\.gmill': argument 'y' has 9 axes"):
        compiled(data, options)
    assert not list(tmp_path.iterdir())


def test_a_descriptor_that_is_not_writable(options, tmp_path):
    (tmp_path / "kept").write_text("kept")
    with (tmp_path / "kept").open("rb") as file, fails(api.IO_ERROR, "cannot write 'descriptor"):
        c.compile_options_set_output_fd(options, file.fileno())
        compiled(LAYERS, options)
    assert (tmp_path / "kept").read_text() == "kept"


def test_a_model_in_memory_reads_no_other_file():
    parsed = onnx.load_from_string(LAYERS)
    onnx.external_data_helper.set_external_data(parsed.graph.initializer[0], "weights.bin")
    with fails(api.INVALID_FILE, "external data 'weights.bin', so compile it from its file"):
        compiled(parsed.SerializeToString())
    with fails(api.INVALID_FILE, "the model in memory is not a valid ONNX model"):
        compiled(LAYERS[:100])
    with fails(api.INVALID_ARGUMENT, "no function 'other'"):
        api.new_graph(c.compile_from_memory, LAYERS, len(LAYERS), "other", None)


def test_single_thread_target():
    context = new_context(compiled(LAYERS, api.single_thread()))
    assert result(c_size_t, c.context_get_thread_count, context) == 1
    with fails(api.INVALID_ARGUMENT, "single thread"):
        c.context_set_thread_count(context, 2)


def test_target_system_caps_the_kernels_and_runs_anywhere(options):
    widest = result(c_char_p, c.instruction_set)
    expected = {0: widest, 1: b"neon" if widest == b"neon" else b"sse4.2", 4: widest}
    for target, name in expected.items():
        c.compile_options_set_target_system(options, target)
        context = new_context(compiled(LAYERS, options))
        assert result(c_char_p, c.context_get_instruction_set, context) == name
        assert_close(run(context, X), layers(X))


def test_preferring_size_leaves_growth_to_run_time(options):
    column, row = normal(300, 1), normal(1, 200)
    data = model_of(
        "f (float[2, 300] x) => (float[2, 200] y) { w = Mul(column, row)  y = MatMul(x, w) }", column=column, row=row
    )
    c.compile_options_set_optimization_preference(options, 1)
    small, fast = compiled(data, options), compiled(data)
    assert len(file_of(small)) < 300 * 200 < len(file_of(fast))
    for graph in small, fast:
        assert_close(run(new_context(graph), normal(2, 300)), normal(2, 300) @ (column * row))


def test_debug_information_survives_fusion_or_is_left_out(options):
    def sources(graph):
        return [step.sources.decode().split() for step in api.steps(new_context(graph))]

    assert sources(compiled(LAYERS)) == [["make_product", "make_hidden"], ["make_scores", "make_y"]]
    c.compile_options_set_generate_debug_info(options, False)
    assert sources(compiled(LAYERS, options)) == [[], []]
    checked = model_of("f (float[a] x, float[b] z) => (float[c] y) { y = Add(x, z) }")
    assert b"make_y" in file_of(compiled(checked))
    assert b"make_y" not in file_of(compiled(checked, options))


def test_messages_pass_the_mask(options):
    callback, heard = api.listener()
    c.compile_options_set_message_callback(options, callback, 42)
    given = c_void_p()
    assert result(c_void_p, c.compile_options_get_message_callback, options, byref(given)) == 42
    assert given.value == ctypes.cast(callback, c_void_p).value

    idle = model_of("f (float[2] x, float[2] idle) => (float[2] y) { y = Relu(x) }")
    compiled(idle, options)
    assert heard == [(api.WARNING, "no output depends on the values of 'idle'", b"main", 42)]
    with fails(api.UNSUPPORTED, "Strange"):
        compiled(model_of("f (float[2] x) => (float[2] y) { y = other.Strange(x) }"), options)
    with fails(api.IO_ERROR, "No such file"):
        api.new_graph(c.compile_from_file, "absent.onnx", None, options)
    assert [(level, source) for level, _, source, _ in heard[1:]] == [(2, None), (api.ERROR, b"absent.onnx")]

    heard.clear()
    c.compile_options_set_message_mask(options, api.INFO)
    size = len(file_of(compiled(idle, options)))
    assert {level for level, *_ in heard} == {api.INFO}
    assert heard[-1][1] == f"the graph file has {size} bytes"


def test_shapes_and_pins(options):
    data = model_of("f (float[n] x, float scale) => (float[n] y) { y = Mul(x, scale) }")
    c.compile_options_set_input_shape(options, "x", 1, (c_int64 * 1)(2), (c_int64 * 1)(9))
    c.compile_options_pin_input(options, "scale", api.tensor_of(np.array(3, np.float32)))
    context = new_context(compiled(data, options))
    assert_close(run(context, normal(9)), normal(9) * 3)
    with fails(api.INVALID_SHAPE, r"must have shape \[2..9\]"):
        run(context, normal(10))


def test_a_pin_may_have_strides_but_no_short_buffer(options):
    data, pin = model_of("f (float[2, 3] x, float[2, 3] z) => (float[2, 3] y) { y = Mul(x, z) }"), normal(3, 2).T
    c.compile_options_pin_input(options, "z", api.tensor_of(pin))
    assert_close(run(new_context(compiled(data, options)), normal(2, 3)), normal(2, 3) * pin)
    short = api.tensor_of(pin)
    short.size -= 1
    with fails(api.INVALID_ARGUMENT, "'z' needs 24 bytes"):
        c.compile_options_pin_input(options, "z", short)


def test_an_interior_result_prunes_the_rest(options):
    c.compile_options_add_output(options, "product")
    graph = compiled(LAYERS, options)
    assert_close(run(new_context(graph), X), X @ W1)
    assert [step.sources for step in api.steps(new_context(graph))] == [b"make_product"]


def test_exported_tensors_follow_the_results(options):
    for name in "scores", "product", "y":
        c.compile_options_export_tensor(options, name)
    graph = compiled(LAYERS, options)
    assert api.names(c.graph_get_output_names, graph, None) == ["y", "scores", "product"]
    expected = layers(X), layers(X, bias=0), X @ W1
    for actual, each in zip(run(new_context(graph), X, outputs=3), expected, strict=True):
        assert_close(actual, each)
    c.compile_options_export_tensor(options, "absent")
    with fails(api.INVALID_ARGUMENT, "no tensor 'absent'"):
        compiled(LAYERS, options)


@pytest.mark.parametrize(("storage", "error"), [(FLOAT16, 2**-11), (BFLOAT16, 2**-8)])
def test_waiting_tensors_in_16_bits(options, storage, error):
    """Six layers, whose results wait to be used again by an epilogue, a product, a transposed sum and a join."""
    weights = {f"w{i}": normal(64, 64, seed=i) / 8 for i in range(12)}
    down = " ".join(f"d{i + 1} = MatMul(d{i}, w{i})" for i in range(6))
    data = model_of(
        f"""f (float[64, 64] d0) => (float[64, 64] y) {{ {down}
            p5 = MatMul(d6, w6)  u5 = Add(p5, d5)
            p4 = MatMul(u5, w7)  u4 = Add(p4, d4)
            u3 = MatMul(u4, d3)
            t2 = Transpose(d2)  s2 = Softmax(u3)  u2 = Add(s2, t2)
            joined = Concat<axis = 1>(u2, d1)  y = MatMul(joined, last)
        }}""",
        last=normal(128, 64),
        **weights,
    )
    d = [normal(64, 64).astype(np.float64)]
    for i in range(6):
        d.append(d[-1] @ weights[f"w{i}"])
    u3 = ((d[6] @ weights["w6"] + d[5]) @ weights["w7"] + d[4]) @ d[3]
    powers = np.exp(u3 - u3.max(axis=1, keepdims=True))
    expected = np.hstack([powers / powers.sum(axis=1, keepdims=True) + d[2].T, d[1]]) @ normal(128, 64)

    c.compile_options_set_intermediate_type(options, storage)
    full, half = new_context(compiled(data)), new_context(compiled(data, options))
    assert_close(run(full, normal(64, 64)), expected)
    assert_close(run(half, normal(64, 64)), expected, 2 * error)
    assert not np.array_equal(run(half, normal(64, 64)), run(full, normal(64, 64)))
    sizes = [result(c_size_t, c.context_get_workspace_size, context, None) for context in (half, full)]
    assert sizes[0] < 0.8 * sizes[1]
