"""Shapes, arguments, workspace and diagnostics of a context."""

import ctypes

import numpy as np
import pytest

from tests.support import c_api as api
from tests.support.arrays import assert_close, normal
from tests.support.c_api import (
    c,
    compiled,
    execute,
    fails,
    fenced,
    new_context,
    result,
    run,
    set_shapes,
    tensor_of,
    tensors,
    workspace_size,
)
from tests.support.small_models import BRANCHES, COUNTING, LAYERS, POSITIVES, W1, W2, X, layers, model_of
from tools.common.binding import FLOAT32, Argument, Failed, Tensor, pointers, shapes_of


@pytest.mark.parametrize(
    ("data", "given", "certainty", "output"),
    [
        (LAYERS, [(0, 0), (7, api.DYNAMIC)], api.EXACT, (7, 8)),
        (LAYERS, [(0, 0), (0, 24)], api.EXACT, (0, 8)),
        (POSITIVES, [(0,), (9,)], api.BOUNDED, (9,)),
        (BRANCHES, [(0,), (), (9,)], api.BOUNDED, (18,)),
        (COUNTING, [(0,), ()], api.UNBOUNDED, (api.DYNAMIC,)),
    ],
    ids=["exact", "empty", "bounded", "branch", "unbounded"],
)
def test_output_shapes_are_inferred(data, given, certainty, output):
    found, shapes = set_shapes(new_context(compiled(data)), *given)
    assert (found, shapes[0]) == (certainty, output)


def test_batch_size(context):
    c.context_set_batch_size(context, None, 3)
    tensor = result(Tensor, c.context_get_tensor, context, None, 0)
    assert (tensor.name, tensor.sizes, tensor.strides[:2]) == (b"y", (3, 8), [8, 1])
    y = fenced(np.zeros((3, 8), np.float32))
    execute(context, pointers(y, fenced(X[:3])))
    assert_close(y, layers(X[:3]))
    wide = new_context(compiled(model_of("f (float[n, m] x) => (float[n, m] y) { y = Neg(x) }")))
    with fails(api.INVALID_SHAPE, "axis 1 of input 'x' can vary"):
        c.context_set_batch_size(wide, None, 3)
    fixed = new_context(compiled(model_of("f (float[1, 2] x) => (float[1, 2] y) { y = Neg(x) }")))
    c.context_set_batch_size(fixed, None, 1)
    with fails(api.INVALID_SHAPE, "no input can have 3"):
        c.context_set_batch_size(fixed, None, 3)


def test_tensors_bring_shapes_and_strides(context):
    c.context_set_argument_type(context, api.TENSORS)
    x, whole = fenced(normal(24, 14)).T[::2], fenced(np.zeros((7, 16), np.float32))
    execute(context, tensors(tensor_of(whole[:, 1::2]), tensor_of(x)))
    assert_close(whole[:, 1::2], layers(x))
    assert not whole[:, ::2].any()

    stale = tensor_of(whole)
    stale.strides[0] = 7
    with fails(api.INVALID_ARGUMENT, r"strides \[7, 1\] leave too little room for the shape \[7, 8\]"):
        execute(context, tensors(stale, tensor_of(x)))

    y = Tensor()
    for rows in 2, 5, 0:
        execute(context, tensors(y, tensor_of(X[:rows])))
        assert_close(api.read(y.data, y), layers(X[:rows]))
        assert y.strides[:2] == [8, 1]


def test_a_strided_output_whose_size_depends_on_the_data():
    context, whole = new_context(compiled(POSITIVES)), fenced(np.zeros(8, np.float32))
    c.context_set_argument_type(context, api.TENSORS)
    y = tensor_of(whole[1::2])
    execute(context, tensors(y, tensor_of(np.array([4, -1, 9, 0], np.float32))))
    assert (y.sizes, whole.tolist()) == ((2,), [0, 2, 0, 3, 0, 0, 0, 0])
    with fails(api.INVALID_ARGUMENT, "'y' needs 36 bytes"):
        execute(context, tensors(y, tensor_of(np.ones(5, np.float32))))


def test_an_in_out_argument_is_updated_in_place_through_its_strides():
    builder = api.handle(c.builder_destroy, c.builder_make, None)
    three = (ctypes.c_int64 * 3)(3, 3, 0)  # A gmill_size: min, max and no name.
    total = result(ctypes.c_void_p, c.builder_input, builder, "total", 3, FLOAT32, 1, three)
    x = result(ctypes.c_void_p, c.builder_input, builder, "x", 1, FLOAT32, 1, three)
    added = result(ctypes.c_void_p, c.builder_binary, builder, 0, total, x)
    c.builder_output(builder, "y", added)
    c.builder_assign(builder, total, added)
    graph = api.new_graph(c.compile_from_builders, 1, ctypes.byref(builder), None)
    intents = (ctypes.c_int * 3)()
    c.graph_get_argument_intents(graph, None, 3, intents)
    assert list(intents) == [2, 3, 1]

    context, whole, step = new_context(graph), fenced(np.zeros(6, np.float32)), np.array([1, 2, 3], np.float32)
    with fails(api.INVALID_ARGUMENT, "'total' is written to, so it may not overlap 'x'"):
        execute(context, pointers(None, step, step))
    c.context_set_argument_type(context, api.TENSORS)
    for _ in range(2):
        execute(context, tensors(Tensor(), tensor_of(whole[1::2]), tensor_of(step)))
    assert whole.tolist() == [0, 2, 0, 4, 0, 6]


def test_a_workspace_for_the_bounds_serves_every_smaller_shape(context):
    set_shapes(context, (), (40, 24))
    workspace = api.room(workspace_size(context))
    for rows in range(41):
        set_shapes(context, (), (rows, 24))
        y = fenced(np.zeros((rows, 8), np.float32))
        execute(context, pointers(y, normal(rows, 24)), workspace)
        assert_close(y, layers(normal(rows, 24)))
    assert (workspace != 0xFF).any()


def misuses():
    y, x, space = fenced(np.zeros((5, 8), np.float32)), fenced(X), api.room(4096)
    odd = pointers(y, np.zeros(999, np.float32))
    odd[1].data += 1
    return {
        "but was given 1": lambda context: execute(context, pointers(y)),
        "'arguments' is null": lambda context: c.context_execute(context, None, 2, None, 0, None),
        "no function 'other'": lambda context: execute(context, pointers(y, x), function="other"),
        "input 'x' needs 480 bytes": lambda context: execute(context, pointers(y, x[1:])),
        "output 'y' needs 160 bytes": lambda context: execute(context, pointers(y[1:], x)),
        "the data of 'x' is null": lambda context: execute(context, (Argument * 2)((), (None, 480))),
        "'x' must be aligned to 4": lambda context: execute(context, odd),
        "'y' is written to, so it may not overlap 'x'": lambda context: execute(context, pointers(x[3:], x)),
        "the workspace has 64 bytes": lambda context: execute(context, pointers(y, x), space[-64:]),
        "the workspace must be aligned": lambda context: execute(context, pointers(y, x), space[4:]),
        "workspace is written to": lambda context: execute(context, pointers(y, space.view(np.float32)), space),
        r"has shape \[5, 25\]": lambda context: set_shapes(context, (), (5, 25)),
        r"has shape \[-2, 24\]": lambda context: set_shapes(context, (), (-2, 24)),
        "must have shape": lambda context: c.context_set_batch_size(context, None, -1),
        "no argument at position 2": lambda context: result(Tensor, c.context_get_tensor, context, None, 2),
        "not a type of argument": lambda context: c.context_set_argument_type(context, 1),
        "flags 4 are not known": lambda context: c.context_prepare(context, None, 0, None, 4),
    }.items()


@pytest.mark.parametrize(("words", "misuse"), misuses(), ids=lambda each: each if isinstance(each, str) else "")
def test_misuse_is_refused_every_time_and_leaves_the_context_usable(context, words, misuse):
    for _ in range(2):
        with pytest.raises(Failed, match=words):
            misuse(context)
    y = np.zeros((5, 8), np.float32)
    execute(context, pointers(y, X))
    assert_close(y, layers(X))


@pytest.mark.parametrize("kind", [api.POINTERS, api.TENSORS], ids=["pointers", "tensors"])
def test_a_failed_call_leaves_no_freed_output_in_the_arguments(kind):
    table, indices, output = normal(4), np.arange(1000) % 4, Tensor()
    context = new_context(compiled(model_of("f (int64[n] i) => (float[n] y) { y = Gather(table, i) }", table=table)))
    c.context_set_argument_type(context, kind)
    arguments = pointers(None, indices) if kind == api.POINTERS else tensors(output, tensor_of(indices))
    lent = arguments[0] if kind == api.POINTERS else output

    def call(count):
        set_shapes(context, (), (count,))
        if kind == api.TENSORS:
            arguments.tensors[1].shape[0] = count
        execute(context, arguments)
        return api.read(lent.data, Tensor(FLOAT32, 1, (count,)))

    call(8)
    indices[-1] = 4
    with fails(api.INVALID_DATA, "out of range"):
        call(1000)
    assert lent.data is None
    for count in 8, 999:
        assert np.array_equal(call(count), table[indices[:count]])


def test_a_shape_too_large_for_memory_leaves_the_context_usable():
    data = model_of("f (float[n, 1] x) => (float[n, n] y) { t = Transpose(x)  p = MatMul(x, t)  y = Softmax(p) }")
    context = new_context(compiled(data))
    with fails(api.OUT_OF_MEMORY, "out of memory"):
        c.context_prepare(context, None, 2, shapes_of((), (2**26, 1)), 0)
    assert_close(run(context, np.zeros((4, 1), np.float32)), np.full((4, 4), 0.25))


def test_preparing_confines_the_shapes_until_it_is_done_again():
    context = new_context(compiled(LAYERS, api.single_thread()))
    assert "not been prepared" in api.obstacle(context)
    with fails(api.INVALID_SHAPE, "no upper limit"):
        c.context_prepare(context, None, 0, None, 0)
    c.context_prepare(context, None, 2, shapes_of((), (4, 24)), api.LOCK_PAGES)
    arguments = pointers(None, X)
    execute(context, arguments)
    with fails(api.INVALID_SHAPE, r"must have shape \[0..4, 24\], as it was prepared for no more"):
        run(context, X)
    assert api.obstacle(context) is None
    assert_close(run(context, X[:3]), layers(X[:3]))

    c.context_prepare(context, None, 2, shapes_of((), (5, 24)), api.CALLER_WORKSPACE)
    with fails(api.INVALID_ARGUMENT, "prepared for the caller's workspace"):
        execute(context, arguments)
    execute(context, arguments, api.room(workspace_size(context)))
    assert_close(api.read(arguments[0].data, Tensor(FLOAT32, 2, (5, 8))), layers(X))


def test_the_guarantee_names_what_is_in_its_way(context):
    c.context_prepare(context, None, 0, None, 0)
    assert "single-thread target" in api.obstacle(context)
    unbounded = new_context(compiled(COUNTING, api.single_thread()))
    c.context_prepare(unbounded, None, 0, None, 0)
    assert "larger than any bound" in api.obstacle(unbounded)
    assert run(unbounded, np.array(3000)).tolist() == list(range(3000))

    bounded, pool = new_context(compiled(POSITIVES, api.single_thread())), api.Pool()
    c.context_prepare(bounded, None, 2, shapes_of((), (9,)), 0)
    c.context_set_profiling(bounded, True)
    assert "profiling" in api.obstacle(bounded)
    c.context_set_profiling(bounded, False)
    c.context_set_output_allocation_callback(bounded, *pool.callbacks, 0, None)
    assert "allocation callbacks" in api.obstacle(bounded)
    c.context_set_output_allocation_callback(bounded, None, None, 0, None)
    assert api.obstacle(bounded) is None


def test_an_output_may_be_handed_back_after_preparing_twice(context):
    arguments = pointers(None, X)
    set_shapes(context, (), X.shape)
    execute(context, arguments)
    earlier = arguments[0].data
    for rows in 500, 5000:
        c.context_prepare(context, None, 2, shapes_of((), (rows, 24)), 0)
    set_shapes(context, (), X.shape)
    execute(context, arguments)
    assert arguments[0].data != earlier
    assert_close(api.read(arguments[0].data, Tensor(FLOAT32, 2, (5, 8))), layers(X))


def test_checks_name_the_first_step_at_fault():
    data = model_of(
        """f (float[2, 24] x) => (float[2, 8] y) {
            first = MatMul(x, w1)  soft = Softmax(first)  logs = Log(soft)  y = MatMul(logs, w2)
        }""",
        w1=W1,
        w2=W2,
    )
    options = api.new_options()
    c.compile_options_set_optimization_preference(options, 2)
    context = new_context(compiled(data, options))
    assert not np.isfinite(run(context, X[:2] * 1e4)).any()
    c.context_enable_nan_and_inf_checks(context, True)
    with fails(api.INVALID_DATA, "gives a NaN or an infinity at node 'make_logs'$"):
        run(context, X[:2] * 1e4)
    with fails(api.INVALID_DATA, "from input 'x' at node 'make_first'$"):
        run(context, X[:2] * np.float32("nan"))
    assert np.isfinite(run(context, X[:2])).all()


def test_messages_pass_the_mask(context):
    callback, heard = api.listener()
    c.context_set_message_callback(context, callback, 9)
    with pytest.raises(Failed) as failure:
        execute(context, pointers(None), function="main")
    c.context_prepare(context, None, 0, None, 0)
    warning = "there is no real-time guarantee: the graph was not compiled for the single-thread target"
    assert heard == [(api.ERROR, str(failure.value), b"main", 9), (api.WARNING, warning, b"main", 9)]
    heard.clear()
    c.context_set_message_mask(context, api.INFO)
    with pytest.raises(Failed):
        execute(context, pointers(None))
    c.context_prepare(context, None, 0, None, 0)
    assert heard == [(api.INFO, f"prepared 2 steps and {workspace_size(context)} bytes of workspace", b"main", 9)]


def test_a_batch_keeps_each_sets_outputs(context):
    given = np.zeros((5, 8), np.float32)
    arguments = pointers(None, X, None, X * 2, given, X * 3)
    for _ in range(2):
        c.context_execute_batch(context, None, 3, 2, arguments, 0, None)
        for index in range(3):
            assert_close(api.read(arguments[2 * index].data, tensor_of(given)), layers(X * (index + 1)))
    assert arguments[4].data == given.ctypes.data

    c.context_set_argument_type(context, api.TENSORS)
    first, second = Tensor(), Tensor()
    c.context_execute_batch(context, None, 2, 2, tensors(first, tensor_of(X[:2]), second, tensor_of(X)), 0, None)
    assert_close(api.read(first.data, first), layers(X[:2]))
    assert_close(api.read(second.data, second), layers(X))
    with fails(api.INVALID_SHAPE, "set 1 of the batch: input 'x'"):
        c.context_execute_batch(context, None, 2, 2, tensors(first, tensor_of(X), second, tensor_of(X.T)), 0, None)


def test_denormals_are_flushed_only_during_a_call():
    context = new_context(compiled(model_of("f (float[8] x, float[8] z) => (float[8] y) { y = Mul(x, z) }")))
    tiny = np.full(8, 1e-20, np.float32)
    assert not run(context, tiny, tiny).any()
    assert (tiny * tiny).all()


def test_profile(context):
    c.context_set_profiling(context, True)
    run(context, X)
    first, second = api.steps(context)
    assert (first.operation, first.result) == (b"MatMul(Tanh)", b"float32[5, 40]")
    assert (first.flops, second.flops) == (2 * 5 * 24 * 40, 2 * 5 * 40 * 8)
    assert (first.weight_bytes, first.activation_bytes) == (W1.nbytes, X.nbytes + 5 * 40 * 4)
    assert first.kernel
    assert first.nanoseconds > 0

    older = api.Step(api.Step.flops.offset, flops=77)
    c.context_get_step(context, None, 0, older)
    assert (older.operation, older.flops) == (first.operation, 77)
    with fails(api.INVALID_ARGUMENT, "no step 2"):
        c.context_get_step(context, None, 2, api.Step(ctypes.sizeof(api.Step)))
