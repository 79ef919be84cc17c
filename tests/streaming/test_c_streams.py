"""graphmill/stream.h, where it differs from what Python shows: bounds, the caller's memory, and streaming contexts."""

import ctypes
import json
import subprocess
from ctypes import byref, c_int64, c_size_t

import graphmill
import numpy as np
import pytest

from tests.streaming import layers
from tests.streaming.layers import C, centred
from tests.streaming.stateful import MODELS, with_constants
from tests.support import c_api as api
from tests.support.arrays import assert_outputs_close, normal
from tests.support.c_api import c, fails
from tests.support.chunking import Signals
from tools.common.binding import FLOAT32, Tensor, pointers, shapes_of
from tools.zoo.cases import STREAMING
from tools.zoo.reference import OnnxRuntime

FIXED_LATENCY = 1


def opened(graph, tmp_path):
    (tmp_path / "graph").write_bytes(bytes(graph))
    return api.new_graph(c.graph_open, tmp_path / "graph", 0)


def prepared(graph, *bounds, capacity=0, flags=0):
    stream = api.handle(c.stream_destroy, c.stream_make, graph, None, 1, flags)
    c.stream_prepare(stream, len(bounds), shapes_of(*bounds), capacity)
    return stream


def array_of(tensor):
    strides = [4 * stride for stride in tensor.strides[: tensor.rank]]
    memory = ctypes.string_at(tensor.data, tensor.size)
    return np.ndarray(tensor.sizes, np.float32, memory, 0, strides if any(strides) else None)


def push(stream, x, output=None):
    output = output or Tensor()
    c.stream_push(stream, 1, api.tensor_of(x), 1, output)
    return array_of(output)


def snapshot(stream):
    memory, used = np.zeros(api.result(c_size_t, c.stream_get_snapshot_size, stream), np.uint8), c_size_t()
    c.stream_snapshot(stream, memory.ctypes, memory.size, byref(used))
    return memory[: used.value].tobytes()


def test_a_chunk_over_the_bound_is_refused_until_the_stream_is_prepared_again(tmp_path):
    net = Signals()
    y = centred(net, net.signal(C))
    graph, x = opened(net.compile(y), tmp_path), net.normal(1, C, 60)
    with fails(api.INVALID_SHAPE, "must be prepared first"):
        push(api.handle(c.stream_destroy, c.stream_make, graph, None, 1, 0), x)
    stream = prepared(graph, (1, C, 20))
    pieces, before = [push(stream, x[..., :20])], snapshot(stream)
    with fails(api.INVALID_SHAPE, r"\[1, 4, 40\], but must have shape \[1, 4, 0..20\], as it was prepared for no more"):
        push(stream, x[..., 20:])
    with fails(api.INVALID_ARGUMENT, "needs 160 bytes, but its buffer has 156"):
        push(stream, x[..., 20:40], Tensor(data=x.ctypes.data + 4096, size=156))
    with fails(api.INVALID_SHAPE, "must have shape"):
        c.stream_prepare(stream, 1, shapes_of((1, C + 1, 40)), 0)
    assert snapshot(stream) == before

    c.stream_prepare(stream, 1, shapes_of((1, C, 40)), 0)
    pieces.append(push(stream, x[..., 20:]))
    c.stream_flush(stream, 1, rest := Tensor())
    assert_outputs_close(
        {y.name: np.concatenate([*pieces, array_of(rest)], 2)}, OnnxRuntime(net.model(y)).run({"input0": x})
    )


@pytest.mark.parametrize("name", ["cache", "cache that is rewritten"])
def test_a_cache_over_its_capacity_is_refused(tmp_path, name):
    stream = prepared(opened(graphmill.compile(MODELS[name], states={"t": "s"}), tmp_path), (1, 2, 8), capacity=10)
    push(stream, normal(1, 2, 8))
    before = snapshot(stream)
    with fails(api.INVALID_SHAPE, r"'s' would have shape \[1, 2, 11\], but .* capacity for \[1, 2, 10\]"):
        push(stream, normal(1, 2, 3))
    assert snapshot(stream) == before
    assert push(stream, normal(1, 2, 2)).shape == (1, 2, 10)
    assert api.result(c_int64, c.stream_get_length, stream) == 10


def test_a_cache_is_appended_to_where_it_lies(tmp_path):
    stream = prepared(opened(graphmill.compile(MODELS["cache"], states={"t": "s"}), tmp_path), (1, 2, 8))
    places = set()
    for _ in range(9):
        push(stream, normal(1, 2, 8))
        c.stream_get_state(stream, 0, state := Tensor())
        places.add((state.data, state.strides[1]))
    assert len(places) == 1


@pytest.mark.parametrize("rows", ["ArgMax<axis = 1>(x)", "Constant<value = int64[2, 1] {2, 3}>()"])
def test_a_scatter_writes_in_place(tmp_path, rows):
    data = with_constants(
        "(float[2, 4] x, float[6, 4] s) => (float[6, 4] y, float[6, 4] t)",
        f"at = {rows}  u = Neg(x)  t = ScatterND(s, at, u)  y = Tanh(t)",
    )
    stream, places = prepared(opened(graphmill.compile(data, states={"t": "s"}), tmp_path), ()), set()
    for _ in range(2):
        push(stream, normal(2, 4))
        c.stream_get_state(stream, 0, state := Tensor())
        places.add(state.data)
    assert len(places) == 1


@pytest.mark.parametrize("memory", ["in place", "strided", "fenced"])
def test_the_callers_memory(tmp_path, memory):
    net = Signals()
    y = net("Conv", net.signal(C), net.normal(C, C, 5), pads=[2, 2])
    stream, x = prepared(opened(net.compile(y), tmp_path), (1, C, 8), flags=FIXED_LATENCY), net.normal(1, C, 40)
    pieces = []
    for chunk in map(api.fenced, np.split(x, 5, 2)):
        room = {"in place": chunk, "strided": np.zeros((1, 8, C), "f").swapaxes(1, 2), "fenced": api.fenced(chunk)}
        push(stream, chunk, api.tensor_of(room[memory]))
        pieces.append(room[memory])
    expected = OnnxRuntime(net.model(y)).run({"input0": x})[y.name]
    assert_outputs_close({"y": np.concatenate(pieces, 2)}, {"y": np.pad(expected, [(0, 0), (0, 0), (2, 0)])[..., :40]})


def test_an_output_can_be_the_next_input(tmp_path):
    net = Signals()
    y = net("Conv", net.signal(C), layers.weights(net, C, C, 3), pads=[2, 0])
    stream, pieces = prepared(opened(net.compile(y), tmp_path), (1, C, 32)), [net.normal(1, C, 32)]
    given, output = api.tensor_of(pieces[0]), Tensor()
    for _ in range(3):
        c.stream_push(stream, 1, given, 1, output)
        pieces.append(array_of(given := Tensor.from_buffer_copy(output)))
    assert_outputs_close(
        {y.name: np.concatenate(pieces[1:], 2)},
        OnnxRuntime(net.model(y)).run({"input0": np.concatenate(pieces[:3], 2)}),
    )


@pytest.mark.parametrize("name", ["window", "history", "sum"])
@pytest.mark.parametrize("kind", [api.POINTERS, api.TENSORS])
def test_a_streaming_context(tmp_path, name, kind):
    state, reference = normal(1, 2, 40), OnnxRuntime(MODELS[name]).run
    graph = opened(graphmill.compile(MODELS[name], states={"t": "s"}), tmp_path)
    context = api.handle(c.context_destroy, c.context_make_streaming, graph, None, 1, api.tensor_of(state, b"s"))
    c.context_set_argument_type(context, kind)
    for number, count in enumerate([5, 5, 9, 2] * 9):
        x = normal(1, 2, count, seed=number)
        y, state = reference({"x": x, "s": state}).values()
        described = [Tensor(), Tensor(), api.tensor_of(x), Tensor()]
        arguments = api.tensors(*described) if kind == api.TENSORS else pointers(None, None, x, None)
        c.context_set_dynamic_shapes(context, None, 4, shapes_of((), (), x.shape, state.shape), None)
        if name != "sum":
            c.context_set_streaming_advance_count(context, count + 1)
            with fails(api.INVALID_ARGUMENT, f"advance count is {count + 1}, but these shapes advance 's' by {count}"):
                c.context_execute(context, None, 4, arguments, 0, None)
        c.context_set_streaming_advance_count(context, count)
        c.context_execute(context, None, 4, arguments, 0, None)
        if kind == api.POINTERS:
            described[0] = Tensor(FLOAT32, 3, y.shape, data=arguments[0].data, size=arguments[0].size)
            c.context_get_tensor(context, None, 3, described[3])
            assert arguments[3].data == described[3].data
        assert_outputs_close({"y": array_of(described[0]), "s": array_of(described[3])}, {"y": y, "s": state})


def test_options_and_queries():
    options = api.new_options()
    c.compile_options_add_state(options, "t", "s")
    stream = prepared(api.compiled(MODELS["history"], options), (3, 2, 8))
    c.stream_get_output(stream, 0, largest := Tensor())
    assert (largest.name, largest.sizes) == (b"y", (3, 1, 8))
    assert api.result(c_size_t, c.stream_get_state_count, stream) == 1

    net, options = Signals(), api.new_options()
    c.compile_options_set_stream_axis(options, "input0", 2)
    graph = api.compiled(net.model(centred(net, net.signal(C))), options)
    timing = (c_int64 * 8)(48, *[-7] * 7)
    c.stream_get_timing(prepared(graph, (1, C, 8)), 0, timing)
    assert list(timing) == [48, 2, 1, 2, 3, 3, -7, -7]


def test_wrong_streaming_contexts(tmp_path):
    graph = opened(graphmill.compile(MODELS["sum"], states={"t": "s"}), tmp_path)
    with fails(api.INVALID_ARGUMENT, "'x' is not a state"):
        api.handle(c.context_destroy, c.context_make_streaming, graph, None, 1, api.tensor_of(normal(1), b"x"))
    with fails(api.INVALID_ARGUMENT, "not made by gmill_context_make_streaming"):
        c.context_set_streaming_advance_count(api.new_context(graph), 1)
    with fails(api.INVALID_ARGUMENT, "fixed latency needs"):
        api.handle(c.stream_destroy, c.stream_make, graph, None, 1, FIXED_LATENCY)


CLEAN = {"allocations": 0, "locks": 0, "system calls": 0, "page faults": 0}


@pytest.fixture
def watch(build, tmp_path):
    """See real_time_stream.c."""

    def counts(graph, bounds, flags=0):
        (tmp_path / "graph").write_bytes(bytes(graph))
        line = [build / "tests/api/real_time_stream", tmp_path / "graph", flags, *(n for each in bounds for n in each)]
        return json.loads(subprocess.check_output(list(map(str, line))))

    return counts


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.no_sanitizer("Its host stands in for malloc.")
def test_random_graphs_are_real_time(watch, seed):
    net = Signals(seed, batch=1 + seed % 2)
    y = layers.LAYERS[seed % len(layers.LAYERS)](net, net.choice(layers.LAYERS)(net, net.signal(C)))
    bounds = [x.shape for x in net.feed(net.choice([1, 7, 100])).values()]
    assert watch(net.compile(y, single_thread=True), bounds, seed // 2 % 2) == CLEAN


@pytest.mark.parametrize("case", [case for case in STREAMING if case.states], ids=lambda case: case.name)
@pytest.mark.no_sanitizer("Its host stands in for malloc.")
def test_real_models_with_states_are_real_time(watch, models, case):
    graph = graphmill.compile(case.path, states=case.states, pins=case.pins, single_thread=True)
    assert watch(graph, [x.shape for x in case.feed()[0].values()]) == CLEAN


@pytest.mark.parametrize(
    ("file", "bounds"),
    [
        ("amp-wavenet/amp_wavenet.onnx", {"audio": (1, 1, 512)}),
        ("steerable-nafx/steerable-nafx-libtorch-dynamic.onnx", {"input": (1, 1, 2048)}),
        ("deepfilternet3/enc.onnx", {"feat_erb": (1, 1, 4, 32), "feat_spec": (1, 2, 4, 96)}),
    ],
)
@pytest.mark.no_sanitizer("Its host stands in for malloc.")
def test_real_offline_models_are_real_time(watch, models, file, bounds):
    graph = graphmill.compile(models / file, stream_axes=dict.fromkeys(bounds, 2), single_thread=True)
    assert watch(graph, bounds.values(), FIXED_LATENCY) == CLEAN


@pytest.mark.no_sanitizer("Its host stands in for malloc.")
def test_the_guarantee_needs_the_single_thread_target(watch):
    graph = graphmill.compile(MODELS["history"], states={"t": "s"})
    assert watch(graph, [(1, 2, 8)]) == {"obstacle": "the graph was not compiled for the single-thread target"}
