"""A context with the host's executor, in asynchronous calls, and after a fork."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close, normal
from tests.support.c_api import c, fails, run
from tests.support.small_models import X, layers
from tools.common.binding import pointers


def test_the_hosts_executor_replaces_the_contexts_threads(context):
    x, counts = normal(5000, 24), []
    c.context_set_thread_count(context, 1)
    alone = run(context, x)
    with ThreadPoolExecutor(2) as host:

        @api.ExecutorFunction
        def executor(user, count, task, job):
            counts.append((user, count))
            list(host.map(lambda index: task(job, index), reversed(range(count))))

        list(host.map(threading.Barrier(2).wait, [None, None]))
        threads = len(list(Path("/proc/self/task").iterdir()))
        c.context_set_executor(context, executor, 6)
        c.context_set_thread_count(context, 3)
        assert np.array_equal(run(context, x), alone)
        assert set(counts) == {(6, 3)}
        assert len(list(Path("/proc/self/task").iterdir())) <= threads
    counts.clear()
    c.context_set_executor(context, None, None)
    assert np.array_equal(run(context, x), alone)
    assert not counts


def test_asynchronous_calls_complete_in_order_on_another_thread(context):
    gate, completed = threading.Event(), []

    @api.CompletionFunction
    def completion(user, status, message):
        gate.wait()
        c.context_wait(context)
        completed.append((user, status, message, threading.current_thread() is threading.main_thread()))

    outputs = np.zeros((3, 5, 8), np.float32)
    calls = [pointers(outputs[0], X), pointers(outputs[1], X[1:]), pointers(outputs[2], X * 2)]
    for number, arguments in enumerate(calls, 1):
        c.context_execute_async(context, None, 2, arguments, 0, None, completion, number)
    assert completed == []
    gate.set()
    c.context_wait(context)
    refusal = b"input 'x' needs 480 bytes, but its buffer has 384"
    assert completed == [(1, 0, None, False), (2, api.INVALID_ARGUMENT, refusal, False), (3, 0, None, False)]
    assert_close(outputs[::2], np.stack([layers(X), layers(X * 2)]))

    with fails(api.INVALID_ARGUMENT, "no function"):
        c.context_execute_async(context, "other", 2, calls[0], 0, None, completion, 4)
    c.context_execute_async(context, None, 2, calls[0], 0, None, completion, 5)
    context.destroy()
    assert [user for user, *_ in completed[3:]] == [5]


def test_a_completion_may_destroy_its_context(context):
    done, y = threading.Event(), np.zeros((5, 8), np.float32)
    arguments = pointers(y, X)
    completion = api.CompletionFunction(lambda *_: (context.destroy(), done.set()))
    c.context_execute_async(context, None, 2, arguments, 0, None, completion, None)
    assert done.wait(60)
    assert_close(y, layers(X))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_child_of_a_fork_can_use_and_destroy_a_context(context):
    x, y = normal(5000, 24), np.zeros((5000, 8), np.float32)
    c.context_set_thread_count(context, 2)
    expected, arguments = run(context, x), pointers(y, x)

    def run_asynchronously():
        y[:] = 0
        c.context_execute_async(context, None, 2, arguments, 0, None, None, None)
        c.context_wait(context)
        return np.array_equal(y, expected)

    assert run_asynchronously()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        is_right = run_asynchronously()
        context.destroy()
        os._exit(0 if is_right else 1)
    assert os.waitpid(child, 0)[1] == 0
