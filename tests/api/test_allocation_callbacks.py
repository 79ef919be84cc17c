"""A host that brings a context its memory."""

import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close, normal
from tests.support.c_api import Pool, c, compiled, execute, fails, new_context, run, set_shapes, workspace_size
from tests.support.small_models import BRANCHES, COUNTING, POSITIVES, X, layers, model_of
from tools.common.binding import FLOAT32, Tensor, pointers


def test_allocation_callbacks_serve_every_call(context):
    workspace, outputs = Pool(), Pool()
    c.context_set_workspace_allocation_callback(context, *workspace.callbacks, 8, 1)
    c.context_set_output_allocation_callback(context, *outputs.callbacks, 16, 2)
    for rows in 5, 2, 9:
        assert_close(run(context, normal(rows, 24)), layers(normal(rows, 24)))
    assert outputs.sizes == [160, 64, 288]
    assert (len(workspace.sizes), workspace.sizes[-1]) == (3, workspace_size(context))
    assert len(workspace.blocks) == len(outputs.blocks) == 1
    with fails(api.INVALID_ARGUMENT, "both"):
        c.context_set_output_allocation_callback(context, outputs.callbacks[0], None, 0, None)
    c.context_set_output_allocation_callback(context, None, None, 0, None)
    assert (workspace.freed, outputs.freed) == ([], [(2, 16)])
    assert_close(run(context, X), layers(X))
    context.destroy()
    assert (workspace.freed, outputs.freed) == ([(1, 8)], [(2, 16)])


@pytest.mark.parametrize("starts_with_callback", [False, True])
def test_an_output_may_be_handed_back_after_the_callback_has_changed(context, starts_with_callback):
    first, second, arguments = Pool(), Pool(), pointers(None, X)
    set_shapes(context, (), X.shape)
    if starts_with_callback:
        c.context_set_output_allocation_callback(context, *first.callbacks, 0, None)
    execute(context, arguments)
    c.context_set_output_allocation_callback(context, None, None, 0, None)
    c.context_set_output_allocation_callback(context, *second.callbacks, 0, None)
    execute(context, arguments)
    assert list(second.blocks) == [arguments[0].data]
    assert_close(api.read(arguments[0].data, Tensor(FLOAT32, 2, (5, 8))), layers(X))
    context.destroy()


def test_an_output_from_the_callback_may_not_overlap_an_input():
    """As happens when a host that keeps its blocks feeds one call's output to the next."""
    block, x = api.room(64 * 64 * 4).view(np.float32).reshape(64, 64), normal(64, 64)

    def reallocate(user, user_size, memory, alignment, size):
        memory[0] = block.ctypes.data
        return 0

    callbacks = api.ReallocFunction(reallocate), api.FreeAllFunction(lambda *user: None)
    context = new_context(compiled(model_of("f (float[64, 64] x) => (float[64, 64] y) { y = Transpose(x) }")))
    c.context_set_output_allocation_callback(context, *callbacks, 0, None)
    execute(context, pointers(None, x))
    with fails(api.INVALID_ARGUMENT, "put output 'y' over input 'x'"):
        execute(context, pointers(None, block))
    assert np.array_equal(block, x.T)
    assert np.array_equal(run(context, block.copy()), x)
    context.destroy()


@pytest.mark.parametrize(
    ("data", "inputs", "expected"),
    [
        (POSITIVES, [X[0]], np.sqrt(X[0][X[0] > 0])),
        (BRANCHES, [np.array(True), X[0]], np.tile(X[0], 2)),
        (COUNTING, [np.array(70)], np.arange(70)),
    ],
    ids=["bounded", "branch", "unbounded"],
)
def test_the_allocator_may_fail_at_any_request(data, inputs, expected):
    def context_with(pool):
        made = new_context(compiled(data))
        c.context_set_workspace_allocation_callback(made, *pool.callbacks, 0, 5)
        c.context_set_output_allocation_callback(made, *pool.callbacks, 0, 5)
        return made

    counter = Pool()
    assert_close(run(context_with(counter), *inputs), expected)
    assert expected.nbytes in counter.sizes
    assert counter.freed == [(5, 0)]
    for request in range(1, len(counter.sizes) + 1):
        pool = Pool([request])
        context = context_with(pool)
        with fails(api.OUT_OF_MEMORY, "the allocation callback returned 3"):
            run(context, *inputs)
        assert_close(run(context, *inputs), expected)
        context.destroy()
