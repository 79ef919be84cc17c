"""Declared state: a stream does what a caller would do by feeding outputs back."""

import graphmill
import numpy as np
import pytest

from tests.streaming.stateful import MODELS, with_constants
from tests.support.arrays import assert_outputs_close
from tests.support.chunking import random_sizes
from tests.support.nets import Net
from tools.zoo.reference import OnnxRuntime


def follow(data, stream, calls, state):
    """Checks the outputs and the state after each call."""
    reference, actual, expected = OnnxRuntime(data).run, [], []
    for number, call in enumerate(calls):
        y, state = reference(call | {"s": state}).values()
        expected.append(y.ravel())
        actual.append(stream.push(call)["y"].ravel())
        assert_outputs_close(stream.states, {"s": state}, context=f"after call {number}")
    assert_outputs_close({"y": np.concatenate(actual)}, {"y": np.concatenate(expected)})


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("size", [None, 1, 16])
def test_state_follows_the_model(name, batch, size):
    net = Net(batch)
    sizes = random_sizes(net, 30)
    calls = [{"x": net.normal(batch, 2, size or max(next(sizes), 1))} for _ in range(150)]
    graph = graphmill.compile(MODELS[name], states={"t": "s"}, shapes={"x": (batch, 2, size)} if size else None)
    follow(MODELS[name], graph.stream(capacity=4), calls, np.zeros((batch, 2, 0 if "cache" in name else 40), "f"))


@pytest.mark.parametrize("name", MODELS)
def test_initial_state_and_reset(name):
    net = Net()
    initial = net.normal(1, 2, 40)
    stream = graphmill.compile(MODELS[name], states={"t": "s"}).stream(initial_states={"s": initial})
    for _ in range(2):
        follow(MODELS[name], stream, [{"x": net.normal(1, 2, 9)} for _ in range(12)], initial)
        stream.reset()


SCATTER = "(float[2, 4] x, int64[2, 1] at, float[6, 4] s) => (float[6, 4] y, float[6, 4] t)"


@pytest.mark.parametrize(
    "body",
    [
        "t = ScatterND(s, at, x)  y = Tanh(t)",
        "t = ScatterND(s, at, x)  y = Sub(t, s)",
        "box = Constant<value = int64[2, 1] {2, 3}>()  u = Neg(x)  t = ScatterND(s, box, u)  y = Tanh(t)",
        "box = Constant<value = int64[2, 1] {2, 3}>()  u = Neg(x)  t = ScatterND(s, box, u)  y = Sub(t, s)",
    ],
)
def test_scatter(body):
    net, data = Net(), with_constants(SCATTER, body)
    calls = [{"x": net.normal(2, 4), "at": np.array(net.sample(range(6), 2))[:, None]} for _ in range(20)]
    follow(data, graphmill.compile(data, states={"t": "s"}).stream(), calls, np.zeros((6, 4), "f"))


def test_a_scatter_out_of_range_changes_nothing():
    stream = graphmill.compile(
        with_constants(SCATTER, "t = ScatterND(s, at, x)  y = Tanh(t)"), states={"t": "s"}
    ).stream()
    with pytest.raises(graphmill.InvalidDataError, match="6"):
        stream.push({"x": np.ones((2, 4), "f"), "at": np.array([[0], [6]])})
    assert not stream.states["s"].any()


def test_contexts_still_take_and_give_the_state():
    inputs = {"x": Net().normal(1, 2, 5), "s": Net().normal(1, 2, 40)}
    graph = graphmill.compile(MODELS["history"], states={"t": "s"})
    assert_outputs_close(graph.context().run(inputs), OnnxRuntime(MODELS["history"]).run(inputs))
    assert [[each.name for each in group] for group in (graph.stream().inputs, graph.stream().outputs)] == [
        ["x"],
        ["y"],
    ]


def test_a_flush_gives_nothing():
    stream = graphmill.compile(MODELS["history"], states={"t": "s"}).stream()
    stream.push({"x": np.ones((1, 2, 5), "f")})
    assert stream.flush()["y"].shape == (1, 1, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"states": {"u": "s"}}, r"no output 'u'.*\[y, t\]"),
        ({"states": {"t": "q"}}, r"no input 'q'.*\[x, s\]"),
        ({"states": {"t": "s", "y": "s"}}, "no input 's' left"),
        ({"states": {"y": "s"}}, "cannot feed"),
        ({"states": {"t": "s"}, "stream_axes": {"x": 2}}, "either"),
    ],
)
def test_wrong_states(options, words):
    with pytest.raises(graphmill.InvalidArgumentError, match=words):
        graphmill.compile(MODELS["history"], **options)


def test_wrong_initial_states():
    graph = graphmill.compile(MODELS["sum"], states={"t": "s"}, shapes={"x": (1, 2, 4)})
    with pytest.raises(graphmill.InvalidArgumentError, match="no state 'x'"):
        graph.stream(initial_states={"x": np.zeros((1, 2, 4))})
    with pytest.raises(graphmill.InvalidShapeError, match=r"'s' has shape \[1, 2, 39\]"):
        graph.stream(initial_states={"s": np.zeros((1, 2, 39))})
