"""Any chunking of an offline model, and then a flush, gives the offline result."""

from fractions import Fraction

import graphmill
import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from tests.streaming import layers
from tests.streaming.layers import END, C
from tests.support.arrays import assert_outputs_close
from tests.support.chunking import Signals, chunks, joined, random_sizes, streamed
from tools.zoo.reference import OnnxRuntime


def is_long_enough(every_tensor, inputs):
    """Where a tensor on the way is empty, ONNX Runtime may fail, or even abort."""
    try:
        return all(array.size > 0 for array in every_tensor.context(1).run(inputs).values())
    except (graphmill.InvalidShapeError, graphmill.InvalidDataError):
        return False


def check(net, *outputs, long=150):
    """Returns how many lengths of input the offline model took."""
    reference = OnnxRuntime(net.model(*outputs)).run
    graph = net.compile(*outputs, open_batch=net.random() < 0.3, optimize=net.choice(["speed", "speed", "none"]))
    stream, fixed = graph.stream(1), graph.stream(1, fixed_latency=True)
    every_tensor = graphmill.compile(net.model(*outputs), exports=[x.name for x in net.results], optimize="none")
    taken = 0
    for length in (long + net.randrange(12), net.randint(6, 30), net.randint(1, 5)):
        inputs = net.feed(length)
        results = [streamed(stream, inputs, net.axes, sizes) for sizes in (1, 7, length, random_sizes(net, 40))]
        if not is_long_enough(every_tensor, inputs):
            continue
        try:
            expected = reference(inputs)
        except InvalidArgument as error:
            assert "reflect" in str(error), error
            continue
        taken += 1
        for number, result in enumerate(results):
            assert_outputs_close(result, expected, context=f"at length {length}, chunking {number}")
        check_fixed_latency(fixed, net, inputs, expected)
    return taken


def check_fixed_latency(stream, net, inputs, expected):
    stream.reset()
    pieces, pushed = [], 0
    for chunk in chunks(inputs, net.axes, random_sizes(net, 20)):
        pieces.append(stream.push(chunk))
        before, pushed = pushed, pushed + chunk["input0"].shape[2]
        for name, timing in stream.timings.items():
            assert pieces[-1][name].shape[2] == int(pushed * timing.rate) - int(before * timing.rate)
    delayed = {name: np.pad(y, [(0, 0), (0, 0), (stream.timings[name].delay, 0)]) for name, y in expected.items()}
    assert_outputs_close(joined(stream, [*pieces, stream.flush()]), delayed, context="at a fixed latency")


@pytest.mark.parametrize("layer", layers.LAYERS, ids=lambda layer: layer.__name__)
def test_layer(layer):
    for seed in range(8):
        net = Signals(seed, batch=1 + seed % 2)
        assert check(net, layer(net, net.signal(C))) > 0, seed


@pytest.mark.parametrize("seed", range(300))
def test_random_graph(seed):
    net = Signals(seed, batch=1 + seed % 2)
    values = [net.signal(C)]
    if net.random() < 0.2:
        values[0] = layers.join(net, values[0], layers.conv(net, net.signal(C), 1))
    for _ in range(net.randint(2, 5)):
        values.append(net.choice(layers.LAYERS)(net, values[-1]))
    assert check(net, values[-1], *net.sample(values[1:-1], net.randint(0, 1)), long=250) > 0


@pytest.mark.parametrize(
    ("layer", "timing"),
    [
        (lambda net, x: net("Conv", x, net.normal(1, C, 3), pads=[4, 0], dilations=[2]), (1, 0, 0, 5)),
        (lambda net, x: net("Conv", x, net.normal(1, C, 5), pads=[2, 2]), (1, 2, 2, 5)),
        (lambda net, x: net("Conv", x, net.normal(1, C, 5)), (1, 4, 0, 5)),
        (lambda net, x: net("Conv", x, net.normal(1, C, 3), pads=[2, 2]).slice(2, 0, -2), (1, 0, 0, 3)),
        (lambda net, x: net("Conv", x, net.normal(1, C, 8), strides=[4], pads=[4, 0]), (Fraction(1, 4), 0, 0, 8)),
        (lambda net, x: net("ConvTranspose", x, net.normal(C, 1, 8), strides=[4], pads=[2, 2]), (4, 2, 2, 2)),
        (lambda net, x: x.slice(2, 3, END).pad(2, 0, 3) + x.pad(2, 2, -2), (1, 3, 3, 6)),
        (layers.recurrent, (1, 0, 0, None)),
        (lambda net, x: layers.attention(net, x, back=7, ahead=2), (1, 2, 2, 10)),
    ],
)
def test_timing(layer, timing):
    net = Signals()
    y = layer(net, net.signal(C))
    assert net.compile(y).stream().timings == {y.name: graphmill.Timing(2, *timing)}


@pytest.mark.parametrize(
    ("layer", "node", "reason"),
    [
        (lambda net, x: x - x.reduce("Mean", [2]), "ReduceMean", "needs all of time"),
        (lambda net, x: net("Softmax", x, axis=2), "Softmax", "needs all of time"),
        (lambda net, x: net("InstanceNormalization", x, net.normal(C), net.normal(C)), "Instance", "needs all of time"),
        (lambda net, x: layers.recurrent(net, x, "reverse"), "(LSTM|GRU|RNN)", "backward"),
        (lambda net, x: net("CumSum", x, np.int64(2), reverse=1), "CumSum", "reverses time"),
        (lambda net, x: x.slice(2, -1, -END, -1), "Slice", "reverses time"),
        (lambda net, x: x - x.slice(2, -1, END), "Slice", "a few frames"),
        (lambda net, x: net("Concat", x, x * 2.0, axis=2), "Concat", "end to end"),
        (lambda net, x: net("Concat", x.slice(2, -2, END), x, axis=2), "Concat", "end of the input"),
        (lambda net, x: x / layers.length(net, x).cast(np.float32), "(Shape|Cast)", "length of the whole input"),
        (lambda net, x: layers.attention(net, x, None, 10**9), "", "any distance ahead"),
        (lambda net, x: net("Conv", x, net.normal(1, C, 3), strides=[2], auto_pad="SAME_UPPER"), "Conv", "padding"),
        (lambda net, x: x.reshape(1, 1, -1), "", "time alone"),
    ],
)
def test_what_cannot_stream_is_refused_with_its_node(layer, node, reason):
    net = Signals()
    y = net("Relu", layer(net, net.signal(C)))
    with pytest.raises(graphmill.UnsupportedError, match=f"'{y.name}' cannot stream.*{node}.*{reason}"):
        net.compile(y)


def masked(net, x, is_seen):
    keys = layers.positions(net, x)
    seen = is_seen(net, net("Unsqueeze", keys, [1]), keys, layers.length(net, x))
    scores = x.permute(0, 2, 1) @ x + net("Where", seen, 0.0, -1e9)
    return (net("Softmax", scores) @ x.permute(0, 2, 1)).permute(0, 2, 1)


@pytest.mark.parametrize(
    "is_seen",
    [
        lambda net, q, k, _: net("Or", net("LessOrEqual", k, q), net("Equal", q, 5)),
        lambda net, q, k, _: net("Or", net("LessOrEqual", k, q), net("Equal", q, 70000)),
        lambda net, q, k, _: net("Xor", net("LessOrEqual", k, q), net("And", net("Equal", q, 9), net("Equal", k, 3))),
        lambda net, q, k, n: net("Or", net("LessOrEqual", k, q), net("Equal", q + 5, n)),
        lambda net, q, k, n: net("LessOrEqual", net("Abs", k - q) * 1000, n),
    ],
    ids=["early query", "late query", "one hole", "from the end", "growing band"],
)
def test_a_mask_that_is_nearly_a_band_is_refused(is_seen):
    net = Signals()
    with pytest.raises(graphmill.UnsupportedError, match="distance from query to key"):
        net.compile(masked(net, net.signal(C), is_seen))


def test_a_causal_mask_may_compare_positions():
    net = Signals()
    assert check(net, masked(net, net.signal(C), lambda net, q, k, _: net("Less", k, q + 1))) > 0


@pytest.mark.parametrize("has_flaw", [False, True])
def test_a_stored_mask_is_checked_whole(has_flaw):
    net, table = Signals(), np.tri(256, dtype=bool)
    table[200, 201] = has_flaw

    def corner(net, _q, _k, length):
        return net("Slice", table, [0, 0], net("Concat", length, length, axis=0))

    y = masked(net, net.signal(C), corner)
    if has_flaw:
        with pytest.raises(graphmill.UnsupportedError, match="distance from query to key"):
            net.compile(y)
    else:
        assert check(net, y) > 0


def test_contexts_still_run_the_whole_input():
    net = Signals()
    y = layers.u_net(net, net.signal(C))
    inputs = net.feed(50)
    assert_outputs_close(net.compile(y).context().run(inputs), OnnxRuntime(net.model(y)).run(inputs))


def test_a_knob_applies_to_the_frames_of_its_call():
    net = Signals()
    y = net("Conv", net.signal(1), np.array([[[0.0, 1, 0]]]), pads=[1, 1]) * net.input(1)
    stream = net.compile(y).stream()
    calls = [{"input0": np.float32([[[1, 2]]]), "input1": np.float32([gain])} for gain in (10, 100)]
    assert joined(stream, [*map(stream.push, calls), stream.flush()])[y.name].tolist() == [[[10, 200, 100, 200]]]


def test_wrong_stream_axes():
    net = Signals()
    model = net.model(net("Relu", net.signal(C)))
    with pytest.raises(graphmill.InvalidArgumentError, match="no input 'x'"):
        graphmill.compile(model, stream_axes={"x": 2})
    with pytest.raises(graphmill.InvalidArgumentError, match="3 axes, so it cannot stream along axis 3"):
        graphmill.compile(model, stream_axes={"input0": 3})
    with pytest.raises(graphmill.InvalidArgumentError, match="compile it with states or with stream axes"):
        graphmill.compile(model).stream()
    assert graphmill.compile(model, stream_axes={"input0": -1}).stream().timings["Relu0.0"].axis == 2
