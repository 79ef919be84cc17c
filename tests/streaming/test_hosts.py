"""What a host does around its pushes: settling, snapshots, lanes, and recovering from its own mistakes."""

import graphmill
import numpy as np
import pytest

from tests.streaming import layers
from tests.streaming.layers import C, causal, centred
from tests.support.arrays import assert_outputs_close
from tests.support.chunking import Signals, chunks, joined, streamed
from tools.zoo.reference import OnnxRuntime


def made(layer, seed=0, batch=1):
    net = Signals(seed, batch)
    y = layer(net, net.signal(C))
    return net, net.compile(y), OnnxRuntime(net.model(y)).run


@pytest.mark.parametrize("fixed_latency", [False, True])
@pytest.mark.parametrize("layer", [causal, centred, layers.u_net, layers.attention, layers.knob, layers.resize])
def test_a_snapshot_continues_in_another_stream(tmp_path, layer, fixed_latency):
    net, graph, _ = made(layer)
    (tmp_path / "graph").write_bytes(bytes(graph))
    calls = list(chunks(net.feed(200), net.axes, 7))
    for split in (1, 2, 20, len(calls)):
        first = graph.stream(fixed_latency=fixed_latency)
        second = graphmill.load(tmp_path / "graph").stream(fixed_latency=fixed_latency)
        for call in calls[:split]:
            first.push(call)
        second.restore(first.snapshot())
        a, b = (joined(stream, [*map(stream.push, calls[split:]), stream.flush()]) for stream in (first, second))
        np.testing.assert_equal(a, b)


def test_wrong_snapshots_change_nothing():
    net, graph, _ = made(centred)
    stream, other = graph.stream(), made(causal)[1].stream()
    for each in (stream, other):
        each.push(net.feed(9))
    snapshot = stream.snapshot()
    for wrong, words in (other.snapshot(), "not of a stream"), (snapshot[:-8], "truncated"), (b"junk", "not of a"):
        with pytest.raises(graphmill.InvalidArgumentError, match=words):
            stream.restore(wrong)
        assert stream.snapshot() == snapshot


def test_a_stream_that_has_seen_no_shapes_keeps_what_it_was_restored_to():
    net, graph, _ = made(centred)
    first, other, second, third = graph.stream(), made(causal)[1].stream(), graph.stream(), graph.stream()
    chunk = net.feed(9)
    start = first.push(chunk)
    other.push(chunk)
    snapshot = first.snapshot()
    second.restore(snapshot[:-8])
    second.restore(snapshot)
    for wrong in other.snapshot(), b"junk":
        with pytest.raises(graphmill.InvalidArgumentError, match="not of a stream"):
            second.restore(wrong)
    with pytest.raises(graphmill.InvalidShapeError, match="prepared first"):
        second.reset(0)
    assert second.snapshot() == snapshot
    np.testing.assert_equal(second.push(chunk), first.push(chunk))
    third.restore(snapshot)
    third.reset()
    assert third.snapshot() == b""
    np.testing.assert_equal(third.push(chunk), start)


def test_settling_is_a_long_silence():
    net, graph, reference = made(centred)
    stream, inputs = graph.stream(fixed_latency=True), net.feed(60)
    stream.settle()
    ((name, timing),) = stream.timings.items()
    expected = reference({"input0": np.pad(inputs["input0"], [(0, 0), (0, 0), (200, 0)])})[name]
    for _ in range(2):
        assert_outputs_close(streamed(stream, inputs, net.axes, 6), {name: expected[..., 100 - timing.delay :]})


def test_a_settled_unpadded_model_answers_at_once():
    net, graph, reference = made(lambda net, x: net("Conv", x, net.normal(1, C, 9), net.normal(1)))
    stream, inputs = graph.stream(), net.feed(3)
    stream.settle()
    assert_outputs_close(stream.push(inputs), reference({"input0": np.pad(inputs["input0"], [(0, 0), (0, 0), (8, 0)])}))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("layer", "settles"), [(causal, False), (centred, True)])
def test_each_lane_resets_on_its_own(layer, settles, seed):
    net, graph, _ = made(layer, seed, batch=3)
    mixed, old, new = (graph.stream() for _ in range(3))
    for stream in (mixed, old, new) if settles else ():
        stream.settle()
    for call in chunks(net.feed(90), net.axes, 10):
        mixed.push(call), old.push(call)
    mixed.reset(lane=1)
    for call in chunks(net.feed(200), net.axes, 10):
        (y,), (kept,), (fresh,) = (stream.push(call).values() for stream in (mixed, old, new))
        np.testing.assert_array_equal(y, np.stack([kept[0], fresh[1], kept[2]]))
    with pytest.raises(graphmill.InvalidArgumentError, match="no lane 3"):
        mixed.reset(lane=3)


def test_a_lane_that_would_be_out_of_step_is_refused():
    net, graph, _ = made(centred, batch=3)
    stream = graph.stream()
    stream.push(net.feed(20))
    with pytest.raises(graphmill.UnsupportedError, match="out of step"):
        stream.reset(lane=0)


def test_mistakes_leave_the_state_unchanged():
    net = Signals()
    y = centred(net, net.signal(C) + net.signal(C))
    inputs, stream = net.feed(40), net.compile(y, open_batch=True).stream()
    first, second = chunks(inputs, net.axes, 20)
    pieces = [stream.push(first)]
    for wrong, words in [
        (second | {"input1": net.normal(1, C, 19)}, "axis 2 of size 20 to match 'input0'"),
        (second | {"input1": net.normal(1, C, 21)}, "axis 2 of size 20 to match 'input0'"),
        (second | {"input1": net.normal(1, C + 1, 20)}, "'input1' has shape"),
        (second | {"input1": net.normal(20)}, "'input1' has shape"),
        (second | {"input1": np.zeros((1, C, 20))}, "float64"),
        ({"input0": second["input0"]}, "'input1' is missing"),
        ({name: net.normal(2, C, 20) for name in second}, "has shape"),
    ]:
        with pytest.raises(graphmill.Error, match=words):
            stream.push(wrong)
    pieces += [stream.push(second), stream.flush()]
    assert_outputs_close(joined(stream, pieces), OnnxRuntime(net.model(y)).run(inputs))

    snapshot = stream.snapshot()
    for call in (lambda: stream.push(first), stream.flush):
        with pytest.raises(graphmill.InvalidArgumentError, match="flushed"):
            call()
    assert stream.snapshot() == snapshot


def test_a_flush_after_a_push_of_too_small_a_batch():
    net = Signals(batch=2)
    y = centred(net, net.signal(C))
    inputs, stream = net.feed(20), net.compile(y, open_batch=True).stream()
    first = stream.push(inputs)
    with pytest.raises(graphmill.InvalidShapeError, match=r"to have shape \[1, "):
        stream.push({"input0": inputs["input0"][:1]})
    assert_outputs_close(joined(stream, [first, stream.flush()]), OnnxRuntime(net.model(y)).run(inputs))


def test_a_profile_is_a_push():
    net, graph, reference = made(causal)
    inputs, stream = net.feed(20), graph.stream()
    first, second = chunks(inputs, net.axes, 10)
    steps = stream.profile(first)
    assert {"Conv", "Recurrent"} <= {step.operation.partition("(")[0] for step in steps if step.seconds > 0}
    assert_outputs_close(stream.push(second), {name: y[..., 10:] for name, y in reference(inputs).items()})


def test_no_position_grows():
    """So none can wrap: the whole state comes round again."""
    net, graph, _ = made(lambda net, x: layers.resize(net, centred(net, x)))
    stream, call = graph.stream(fixed_latency=True), net.feed(7)
    snapshots = {(stream.push(call), stream.snapshot())[1] for _ in range(500)}
    assert len(snapshots) < 20


def test_a_long_push_is_split():
    net, graph, reference = made(centred)
    inputs = net.feed(10_001)
    assert_outputs_close(streamed(graph.stream(), inputs, net.axes, 10_001), reference(inputs))


def test_functions_of_one_graph_keep_their_streams():
    (net, graph, reference), (_, other, _) = made(centred), made(causal)
    inputs, stream = net.feed(30), graphmill.combine({"a": other, "b": graph}).stream(function="b")
    assert_outputs_close(streamed(stream, inputs, net.axes, 4), reference(inputs))
