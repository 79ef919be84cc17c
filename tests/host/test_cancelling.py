"""A host's callback, or a signal in Python, stops a long call or compile."""

import contextlib
import ctypes
import itertools
import os
import signal
import threading
from ctypes import c_bool, c_void_p

import graphmill
import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close, normal
from tests.support.c_api import c, compiled, fails, new_context, run
from tests.support.small_models import LAYERS, NESTED, layers, model_of
from tools.common.binding import shapes_of
from tools.zoo.reference import OnnxRuntime

CANCELLED = 9
CancelFunction = ctypes.CFUNCTYPE(c_bool, c_void_p)
ENDLESS = model_of("""f (bool go, float x) => (float y) {
    y = Loop(, go, x) <body = step (int64 i, bool a, float v) => (bool b, float w) { b = Identity(a) w = Neg(v) }>
}""")
# Folding its constant would take minutes.
POWERS = " ".join(f"p{i + 1} = MatMul(p{i}, p0)" for i in range(2000))
SLOW_TO_COMPILE = f"f (float[1000, 1000] x) => (float[] y) {{ {POWERS} y = Add(x, p2000) }}"


def after(count):
    """A callback that cancels when it is asked for the `count`th time, and the counter of its calls."""
    calls = itertools.count(1)
    return CancelFunction(lambda user: next(calls) == count), calls


def test_an_endless_loop_can_be_cancelled():
    context, (callback, calls) = new_context(compiled(ENDLESS)), after(1000)
    c.context_set_cancel_callback(context, callback, None)
    c.context_set_thread_count(context, 3)
    with fails(CANCELLED, "cancelled"):
        run(context, np.array(True), np.array(2, np.float32))
    assert next(calls) == 1001
    assert run(context, np.array(False), np.array(2, np.float32)) == 2


@pytest.mark.parametrize("threads", [1, 3])
def test_one_long_step_is_cut_into_slices_that_change_no_bit(threads):
    x, w = normal(1024 * threads, 1024), normal(1024, 1024)
    context = new_context(compiled(model_of("f (float[a, 1024] x) => (float[a, b] y) { y = MatMul(x, w) }", w=w)))
    c.context_set_thread_count(context, threads)
    whole, (never, calls), (midway, _) = run(context, x), after(0), after(3)
    c.context_set_cancel_callback(context, never, None)
    assert np.array_equal(run(context, x), whole)
    assert next(calls) > 4
    c.context_set_cancel_callback(context, midway, None)
    with fails(CANCELLED, "make_y"):
        run(context, x)
    c.context_set_cancel_callback(context, None, None)
    assert_close(run(context, x), x @ w)


@pytest.mark.parametrize(
    "body",
    [
        "y = MaxPool<kernel_shape = [200, 200]>(x)",
        "s = Constant<value_ints = [1, 2000, 400, 400]>() e = Expand(x, s) y = ReduceMax<axes = [1]>(e)",
    ],
    ids=["pool", "view"],
)
def test_a_step_that_reads_its_input_many_times_is_cut_into_slices(body):
    context = new_context(compiled(model_of(f"f (float[1, 1, 400, 400] x) => (float[1, 1, a, b] y) {{ {body} }}")))
    callback, _ = after(4)
    c.context_set_thread_count(context, 1)
    c.context_set_cancel_callback(context, callback, None)
    with fails(CANCELLED, "cancelled"):
        run(context, normal(1, 1, 400, 400))


def test_a_stream_can_be_cancelled():
    options = api.new_options()
    c.compile_options_set_stream_axis(options, "x", 0)
    stream = api.handle(c.stream_destroy, c.stream_make, compiled(LAYERS, options), None, 1, 0)
    x, y = normal(5, 24), np.zeros((5, 8), np.float32)
    c.stream_prepare(stream, 1, shapes_of(x.shape), 0)
    callback, _ = after(2)
    c.stream_set_cancel_callback(stream, callback, None)
    with fails(CANCELLED, "cancelled"):
        c.stream_push(stream, 1, api.tensor_of(x), 1, api.tensor_of(y))
    c.stream_reset(stream)
    c.stream_push(stream, 1, api.tensor_of(x), 1, api.tensor_of(y))
    assert_close(y, layers(x))


RECURRENT = 'f (float[t, n, 8] x) => (float[] y) { y = %s<hidden_size = 64, direction = "%s">(x, w, r) }'
BOTTLENECK = """f (float[1, 16, 100, 100] x) => (float[] y) {
    wide = Conv(x, u)  deep = Conv<group = 96, pads = [1, 1, 1, 1]>(wide, v)  y = Conv(deep, w)
}"""
LONG_TASKS = {
    "lstm": (RECURRENT % ("LSTM", "forward"), (6000, 3, 8), {"w": (1, 256, 8), "r": (1, 256, 64)}),
    "gru": (RECURRENT % ("GRU", "reverse"), (8000, 1, 8), {"w": (1, 192, 8), "r": (1, 192, 64)}),
    "chain": (BOTTLENECK, (1, 16, 100, 100), {"u": (96, 16, 1, 1), "v": (96, 1, 3, 3), "w": (24, 96, 1, 1)}),
}


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", LONG_TASKS)
def test_a_long_task_asks_as_it_goes_and_only_on_the_callers_thread(name, threads):
    text, shape, weights = LONG_TASKS[name]
    data, x = model_of(text, **{key: normal(*sizes) / 8 for key, sizes in weights.items()}), normal(*shape)
    context, askers = new_context(compiled(data)), []
    c.context_set_thread_count(context, threads)
    never = CancelFunction(lambda user: askers.append(threading.get_ident()) or False)
    c.context_set_cancel_callback(context, never, None)
    expected = OnnxRuntime(data).run({"x": x})["y"]
    assert_close(run(context, x), expected)
    assert set(askers) == {threading.get_ident()}
    # On several threads, the others may take over any part of the caller's share.
    if threads == 1:
        assert len(askers) > len(api.steps(context)) + 5
    late, _ = after(len(askers) - 2 if threads == 1 else 2)
    c.context_set_cancel_callback(context, late, None)
    with fails(CANCELLED, "cancelled"):
        run(context, x)
    assert_close(run(context, x), expected)


def test_a_compile_can_be_cancelled_whenever_it_asks_and_writes_nothing(tmp_path):
    options, (never, calls) = api.new_options(), after(0)
    c.compile_options_set_cancel_callback(options, never, None)
    compiled(NESTED, options)
    asked = next(calls) - 1
    assert asked > 100
    c.compile_options_set_output_path(options, str(tmp_path / "graph"))
    for count in range(1, asked + 1):
        callback, calls = after(count)
        c.compile_options_set_cancel_callback(options, callback, None)
        with fails(CANCELLED, "cancelled"):
            compiled(NESTED, options)
        assert next(calls) == count + 1
    assert not any(tmp_path.iterdir())


@contextlib.contextmanager
def ctrl_c(handler=signal.default_int_handler):
    """It is pressed once the call within has had time to start."""
    earlier = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_stops_a_run_and_leaves_the_context_usable():
    context, x = graphmill.compile(ENDLESS).context(), np.array(2, np.float32)
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        context.run({"go": np.array(True), "x": x})
    assert context.run({"go": np.array(False), "x": x})["y"] == 2


def test_ctrl_c_stops_a_push():
    stream = graphmill.compile(ENDLESS, states={"y": "x"}).stream()
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        stream.push({"go": np.array(True)})


def test_ctrl_c_stops_a_compile(tmp_path):
    data = model_of(SLOW_TO_COMPILE, p0=normal(1000, 1000) / 32)
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        graphmill.compile(data, tmp_path / "graph")
    assert not any(tmp_path.iterdir())


def test_a_signal_handler_that_uses_the_running_context_fails_and_does_not_hang():
    context = graphmill.compile(ENDLESS).context()
    with pytest.raises(graphmill.InvalidArgumentError, match="signal handler"), ctrl_c(lambda *_: context.steps()):
        context.run({"go": np.array(True), "x": np.array(2, np.float32)})
