"""If, Loop, Scan and sequences, where the data decide."""

import graphmill
import numpy as np
import pytest
from graphmill import onnx_backend

from tests.onnx.checks import check, parse, run
from tests.support.arrays import normal

SQUEEZE_IF_ONE = """
    size = Shape<start=-1>(x) is_one = Equal(size, one)
    s = If(is_one) <then_branch = t () => (r) { r = Squeeze(x, last) },
                    else_branch = e () => (r) { r = Identity(x) }>"""


def test_branches_may_give_different_sizes():
    model = parse(
        """(float[N] x, bool c) => (float[] y) {
            b = If(c) <then_branch = t () => (float[] r) { r = Concat<axis=0>(x, x) },
                       else_branch = e () => (float[] r) { r = Relu(x) }>
            y = Neg(b) }"""
    )
    check(model, *({"x": normal(size), "c": np.array(c)} for size in (3, 0, 40) for c in (True, False)))


@pytest.mark.parametrize(("order", "size", "other"), [("1,0", 1, 2), ("2,1,0", 2, 1)])
def test_a_branch_that_decides_a_rank_is_the_one_that_the_model_can_use(order, size, other):
    model = parse(
        f"(float[2,3,N] x) => (y) {{ {SQUEEZE_IF_ONE} y = Transpose<perm=[{order}]>(s) }}", one=[1], last=[-1]
    )
    x = normal(2, 3, size)
    np.testing.assert_array_equal(run(model, x=x).y, x.squeeze().T)
    with pytest.raises(graphmill.InvalidShapeError):
        run(model, x=normal(2, 3, other))


def test_a_branch_that_cannot_take_the_shapes_fails_only_when_it_is_chosen():
    model = parse(
        """(float[3] x, bool c) => (y) {
            y = If(c) <then_branch = t () => (r) { [misfit] r = Add(x, w) },
                       else_branch = e () => (r) { r = Neg(x) }> }""",
        w=normal(2),
    )
    np.testing.assert_array_equal(run(model, x=normal(3), c=np.array(False)).y, -normal(3))
    with pytest.raises(graphmill.Error, match="misfit"):
        run(model, x=normal(3), c=np.array(True))


def test_a_branch_that_is_never_taken_may_hold_anything():
    model = parse(
        """(float[3] x) => (y) {
            y = If(c) <then_branch = t () => (r) { r = Neg(x) }, else_branch = e () => (r) { r = Mystery(x) }> }""",
        c=True,
    )
    np.testing.assert_array_equal(run(model, x=normal(3)).y, -normal(3))


def test_a_counted_loop_carries_and_emits():
    model = parse(
        """(float[T,B,4] x, float[B,4] h) => (float[] last, float[] all) {
            steps = Shape<end=1>(x) count = Squeeze(steps)
            last, all = Loop(count, yes, h) <
              body = b (int64 i, bool go, float[] s) => (bool on, float[] next, float[] out) {
                on = Identity(go) row = Gather(x, i) p = MatMul(s, w) sum = Add(p, row)
                next = Tanh(sum) out = Neg(next) }> }""",
        w=normal(4, 4),
        yes=True,
    )
    check(model, *({"x": normal(steps, batch, 4), "h": normal(batch, 4)} for steps, batch in [(5, 2), (1, 1), (30, 3)]))
    last, every = run(model, x=normal(0, 2, 4), h=normal(2, 4))
    assert (last.tolist(), every.shape) == (normal(2, 4).tolist(), (0, 2, 4))


def test_a_loop_may_stop_on_its_data_and_grow_what_it_carries():
    model = parse(
        """(float[N] x, float bound) => (float[] y, float[] totals) {
            grown, totals = Loop("", yes, x) <
              body = b (int64 i, bool go, float[] s) => (bool on, float[] next, float total) {
                tail = ReduceSum(s) next = Concat<axis=0>(s, tail)
                total = ReduceSum<keepdims=0>(next) on = Less(total, bound) }>
            y = Neg(grown) }""",
        yes=True,
    )
    check(
        model,
        *(
            {"x": np.ones(size, np.float32), "bound": np.array(bound, np.float32)}
            for size, bound in [(1, 100), (3, 0), (2, 1e9)]
        ),
    )


def test_loops_nest_and_hold_branches():
    model = parse(
        """(float[3] x, int64 n) => (float[] y) {
            y = Loop(n, yes, x) <body = outer (int64 i, bool go, float[] a) => (bool on, float[] b) {
                on = Identity(go)
                b = Loop(i, yes, a) <body = inner (int64 j, bool go2, float[] c) => (bool on2, float[] d) {
                    on2 = Identity(go2) early = Less(j, two)
                    d = If(early) <then_branch = t () => (float[] r) { r = Add(c, x) },
                                   else_branch = e () => (float[] r) { r = Sin(c) }> }> }> }""",
        yes=True,
        two=2,
    )
    check(model, *({"x": normal(3), "n": np.array(n)} for n in (5, 0, 2)))


@pytest.mark.parametrize("count", ["n", "three"])
@pytest.mark.parametrize("new_axis", [0, 1])
def test_a_loop_appends_to_a_sequence(count, new_axis):
    model = parse(
        f"""(float[2,N] x, int64 n) => (float[] y, int64 length) {{
            start = SequenceConstruct(x)
            items = Loop({count}, yes, start) <
              body = b (int64 i, bool go, seq(float[]) s) => (bool on, seq(float[]) more) {{
                on = Identity(go) factor = Cast<to=1>(i) item = Mul(x, factor) more = SequenceInsert(s, item) }}>
            y = ConcatFromSequence<axis=1, new_axis={new_axis}>(items) length = SequenceLength(items) }}""",
        yes=True,
        three=3,
    )
    check(model, *({"x": normal(2, size), "n": np.array(n)} for size, n in [(3, 4), (1, 0)]))


def test_scan_takes_any_axis_and_direction():
    model = parse(
        """(float[2] h, float[2,T] x) => (float[] last, float[] y) {
            last, y = Scan(h, x) <num_scan_inputs=1, scan_input_axes=[-1], scan_input_directions=[1],
                scan_output_axes=[1], scan_output_directions=[1],
                body = b (float[2] s, float[2] v) => (float[2] next, float[2] out) {
                    next = Add(s, v) out = Mul(next, v) }> }"""
    )
    check(model, *({"h": normal(2), "x": normal(2, steps)} for steps in (4, 1)))


def test_an_error_within_a_loop_leaves_the_context_usable():
    model = parse(
        """(float[3] x, int64 n) => (y) {
            y = Loop(n, "") <body = b (int64 i, bool go) => (on, item) { on = Identity(go) item = Gather(x, i) }> }"""
    )
    prepared = onnx_backend.prepare(model)
    with pytest.raises(graphmill.InvalidDataError, match="out of range"):
        prepared.run([normal(3), np.array(4)])
    np.testing.assert_array_equal(prepared.run([normal(3), np.array(3)]).y, normal(3))


@pytest.mark.parametrize("axis", [1, -2])
def test_a_loop_may_join_items_of_different_sizes(axis):
    """PyTorch exports repeat_interleave in this way."""
    model = parse(
        f"""(float[B,T,2] x, int64[T] repeats) => (float[] y) {{
            count = Shape(repeats) ones = ConstantOfShape<value = int64[1] {{1}}>(count)
            frames = SplitToSequence<axis=1>(x, ones) lengths = SplitToSequence(repeats, ones) none = SequenceEmpty()
            all = Loop(count, yes, none) <body = b (int64 i, bool go, seq(float[]) s) => (bool on, seq(float[]) t) {{
                frame = SequenceAt(frames, i) length = SequenceAt(lengths, i) tiles = Concat<axis=0>(one, length, one)
                item = Tile(frame, tiles) t = SequenceInsert(s, item) on = Identity(go) }}>
            y = ConcatFromSequence<axis={axis}>(all) }}""",
        yes=True,
        one=[1],
    )
    runs = [{"x": normal(3, len(counts), 2), "repeats": np.array(counts)} for counts in ([2, 0, 3, 1], [0, 4], [0])]
    check(model, *runs, reference=lambda _, feeds: [feeds["x"].repeat(feeds["repeats"], 1)])


def test_a_split_into_ones_may_drop_its_axis():
    model = parse(
        "(float[B,T] x) => (float[] y) { s = SplitToSequence<axis=1, keepdims=0>(x, one) y = SequenceAt(s, one) }",
        one=1,
    )
    check(model, {"x": normal(3, 4)})
