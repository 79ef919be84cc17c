"""Arguments, functions, constants and errors of the builder."""

import graphmill
import ml_dtypes
import numpy as np
import pytest
from graphmill import Builder, Direction, InvalidArgumentError, InvalidShapeError, Size, make_context

from tests.support.arrays import assert_close

RNG = np.random.default_rng(0)
X, W = RNG.standard_normal((3, 200), np.float32), RNG.standard_normal((200, 300), np.float32)
DESCRIPTION = 6000  # The most bytes that these small functions take, apart from their weights.


def product(weights, function="main"):
    builder = Builder(function)
    builder.output("y", builder.input("x", (None, 200)) @ weights(builder))
    return builder


def elements_of(constant):
    return make_context(constant).run({})["output0"]


def test_flexible_sizes_have_limits_and_names():
    context = make_context(lambda b: b.input("x", (Size(2, 4, "n"), -1)) + b.input("y", ("n", 1)))
    assert_close(context.run({"x": X, "y": X[:, :1]})["output0"], X + X[:, :1])
    for x, y in [(X, X[:1, :1]), (X[:1], X[:1, :1]), (W[:5], W[:5, :1])]:
        with pytest.raises(InvalidShapeError):
            context.run({"x": x, "y": y})


def test_a_tensor_knows_its_type():
    y = Builder().input("x", (None, 6, (1, 9)), np.float16)[:, ::2].cast(bool)
    assert (y.dtype, y.shape, y.ndim) == (bool, (None, 3, None), 3)


@pytest.mark.parametrize("size", [4, None])
def test_an_in_out_argument_is_updated_in_place(size):
    def delay(builder):
        x, line = builder.input("x", ()), builder.input("line", (size,), in_out=True)
        oldest = line[0] * 1
        line[:-1] = line[1:]
        line[-1] = x
        return {"y": oldest, "total": line.sum()}

    context, line = make_context(delay), np.zeros(4, np.float32)
    results = [context.run({"x": np.float32(i), "line": line}) for i in range(1, 7)]
    assert [result["y"] for result in results] == [0, 0, 0, 0, 1, 2]
    assert [result["total"] for result in results] == [1, 3, 6, 10, 14, 18]
    assert line.tolist() == [3, 4, 5, 6]


def test_an_in_out_argument_must_be_an_array_that_can_be_written():
    def count(builder):
        builder.input("n", (2,), np.int64, in_out=True)[...] += 1

    context, frozen = make_context(count), np.zeros(2, np.int64)
    frozen.flags.writeable = False
    for given in (frozen, np.zeros(4, np.int64)[::2], [0, 0]):
        with pytest.raises(InvalidArgumentError, match="'n' is in-out"):
            context.run({"n": given})
    n = np.int64([1, 5])
    assert context.run({"n": n}) == {}
    assert n.tolist() == [2, 6]


def test_functions_share_their_weights():
    graph = graphmill.compile([product(lambda b: W, "first"), product(lambda b: W.copy(), "second")])
    assert graph.functions == ["first", "second"]
    assert len(bytes(graph)) < 1.1 * W.nbytes
    assert_close(graph.context(function="second").run({"x": X})["y"], X @ W)


def test_functions_reload_a_weight_together():
    graph = graphmill.compile([product(lambda b: b.reloadable("w", W), name) for name in "ab"])
    assert [(weight.name, weight.shape) for weight in graph.reloadable] == [("w", W.shape)]
    reloaded = graph.reload({"w": W[::-1]})
    for name in "ab":
        assert_close(graph.context(function=name).run({"x": X})["y"], X @ W)
        assert_close(reloaded.context(function=name).run({"x": X})["y"], X @ W[::-1])
    with pytest.raises(InvalidArgumentError, match="different values to the reloadable weight 'w'"):
        graphmill.compile([product(lambda b: b.reloadable("w", W), "a"), product(lambda b: b.reloadable("w", -W), "b")])


def test_a_builder_can_grow_after_it_is_compiled():
    builder = Builder()
    x = builder.input("x", (None, 200))
    builder.output("y", x + 1)
    first = graphmill.compile(builder)
    builder.set_label("projection")
    builder.output("z", x @ W)
    context = graphmill.compile(builder).context()
    assert_close(context.run({"x": X})["z"], X @ W)
    assert [output.name for output in first.outputs] == ["y"]
    assert any("projection" in step.sources for step in context.steps())


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint16", "int64", "bool", ml_dtypes.bfloat16, ">f4"])
def test_a_constant_keeps_its_type(dtype):
    given = (abs(W[:9, ::7]) * 9).astype(dtype).T
    made = elements_of(lambda b: b.constant(given))
    assert made.dtype.name == given.dtype.name
    assert made.tolist() == given.tolist()


PACKED = [(np.int8, 1), (np.int8, 2), (np.int8, 4), *((np.uint8, bits) for bits in (1, 2, 3, 4, 6))]


@pytest.mark.parametrize(("dtype", "bits"), PACKED)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5), (201, 301)])
def test_integers_stay_packed(dtype, bits, shape):
    least = -(2 ** (bits - 1)) if dtype == np.int8 else 0
    codes = RNG.integers(least, least + 2**bits, shape, dtype)
    builder = Builder()
    builder.output("y", builder.constant(codes, bits=bits))
    graph = graphmill.compile(builder)
    np.testing.assert_array_equal(graph.context().run({})["y"], codes, strict=True)
    assert len(bytes(graph)) < codes.size * bits / 8 + DESCRIPTION


def compact_weights():
    """Each has a definition, the matrix that it stands for, and the bytes that it may take."""
    codes, scales = RNG.integers(-8, 8, W.shape, np.int8), abs(W[:1])
    int4 = codes.astype(ml_dtypes.int4)
    yield "int4", lambda b: b.constant(int4).cast(np.float32) * scales, codes * scales, W.size * 0.55
    for length, bits in [(2, 1), (4, 2), (5, 3), (16, 4), (64, 6), (256, 8)]:
        given = RNG.integers(0, length, W.shape), W[0, :length]
        yield f"palette{length}", lambda b, g=given: b.indexed_constant(*g), given[1][given[0]], W.size * bits / 8
    for density in (0.0001, 0.01, 0.3):
        sparse = W * (RNG.random(W.shape) < density)
        rows, columns = np.nonzero(sparse)
        size, order = 4 * len(rows) + min(2 * len(rows), W.size / 8), RNG.permutation(len(rows))
        coo = np.stack([rows, columns], 1)[order], sparse[rows, columns][order]
        csr = np.searchsorted(rows, np.arange(201)), np.int32(columns), sparse[rows, columns]
        yield f"coo{density}", lambda b, coo=coo: b.coo_constant(W.shape, *coo), sparse, size
        yield f"csr{density}", lambda b, csr=csr: b.csr_constant(W.shape, *csr), sparse, size


@pytest.mark.parametrize("optimize", ["speed", "size", "none"])
@pytest.mark.parametrize("case", list(compact_weights()), ids=lambda case: case[0])
def test_compact_weights_are_expanded_on_opening_and_not_in_calls(case, optimize, tmp_path):
    _, define, dense, size = case
    graphmill.compile(product(define), tmp_path / "graph", optimize=optimize)
    assert (tmp_path / "graph").stat().st_size < size + DESCRIPTION
    context = graphmill.load(tmp_path / "graph").context()
    assert_close(context.run({"x": X})["y"], X @ dense)
    assert len(context.steps()) == 1


def test_a_compact_filter_is_optimised_like_any_other():
    codes, palette, x = RNG.integers(0, 4, (32, 32, 3, 3)), W[0, :4], W[:32, :256].reshape(1, 32, 16, 16)

    def layer(weights):
        builder = Builder()
        y = builder.input("x", x.shape).conv(weights(builder), padding=1).batch_norm(W[1, :32], abs(W[2, :32]))
        builder.output("y", y.relu())
        return graphmill.compile(builder, single_thread=True)

    compact, dense = layer(lambda b: b.indexed_constant(codes, palette)), layer(lambda b: palette[codes])
    combined = graphmill.combine({"again": compact})
    assert max(len(bytes(compact)), len(bytes(combined))) < codes.size / 4 + DESCRIPTION
    ours, plain = combined.context(), dense.context()
    assert_close(ours.run({"x": x})["y"], plain.run({"x": x})["y"])
    assert [step.kernel for step in ours.steps()] == [step.kernel for step in plain.steps()]


def test_the_scales_of_packed_weights_can_be_reloaded():
    codes = RNG.integers(0, 4, W.shape, np.uint8)
    graph = graphmill.compile(product(lambda b: b.constant(codes, bits=2).cast(np.float32) * b.reloadable("s", W[0])))
    context = graph.reload({"s": W[1]}).context()
    assert_close(context.run({"x": X})["y"], X @ (codes * W[1]))
    assert len(context.steps()) == 1
    assert len(bytes(graph)) < W.size / 4 + DESCRIPTION


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, np.uint64])
def test_sparse_elements_at_one_place_add_up(dtype):
    places, expected = np.int32([[1, 0, 2], [0, 1, 0], [1, 0, 2]]), np.zeros((2, 2, 3), dtype)
    np.add.at(expected, tuple(places.T), np.array([1, 2, 4], dtype))
    made = elements_of(lambda b: b.coo_constant(expected.shape, places, np.array([1, 2, 4], dtype)))
    np.testing.assert_array_equal(made, expected, strict=True)
    assert not elements_of(lambda b: b.coo_constant((2, 2, 3), places[:0], np.zeros(0, dtype))).any()


FILTERS, GATES = np.zeros((4, 3, 2), np.float32), np.zeros((8, 2), np.float32)
FAULTS = {
    "'b' is float64, but must be float32": lambda b, x: x + np.zeros(5),
    "int32 cannot hold 0.5": lambda b, x: x.cast(np.int32) * 0.5,
    "it takes floats, not int32": lambda b, x: x.cast(np.int32).exp(),
    "is 4, but must be 1 or 5|is 5, but must be 1 or 4": lambda b, x: x + x[..., :4],
    "reduce: a tensor of rank 3 has no axis 3": lambda b, x: x.sum(3),
    "axis -3 is listed twice": lambda b, x: x.sum((0, -3)),
    "belongs to another builder": lambda b, x: b.concatenate([x, Builder().input("x", x.shape)]),
    "an operand belongs to another builder": lambda b, x: x + Builder().input("x", ()),
    "the input 'x' cannot be written to unless it is in-out": lambda b, x: x[0].assign(1),
    "the axis with index -4 is 3": lambda b, x: x[:, -4],
    "a step is 0": lambda b, x: x[::0],
    "4 ranges are too many": lambda b, x: x[0, 0, 0, 0],
    "see gather and unsqueeze": lambda b, x: x[None],
    "named 'x' already": lambda b, x: b.reloadable("x", W),
    "two outputs are named 'y'": lambda b, x: [b.output("y", x), b.output("y", x)],
    "axis 2 of 'x' must be flexible": lambda b, x: [b.output("y", x), graphmill.compile(b, stream_axes={"x": 2})],
    "has no input 'z' to stream": lambda b, x: [b.output("y", x), graphmill.compile(b, stream_axes={"z": 2})],
    "a name must be a string": lambda b, x: b.output(0, x),
    "has no outputs": lambda b, x: graphmill.compile(b),
    "the options may not": lambda b, x: graphmill.compile(b, shapes={"x": [2, 3, 5]}),
    "two functions are named 'main'": lambda b, x: [b.output("y", x), graphmill.compile([b, b])],
    "cannot be complex64": lambda b, x: x.cast(np.complex64),
    "would have 9 axes": lambda b, x: x.unsqueeze(range(6)),
    "more than one -1": lambda b, x: x.reshape((-1, -1)),
    "the number of input channels is 3, but must be 6": lambda b, x: x.conv(FILTERS, groups=2),
    "a stride is -1": lambda b, x: x.conv(FILTERS, strides=-1),
    "the padding cannot be 'full'": lambda b, x: x.conv(FILTERS, padding="full"),
    "must have each letter": lambda b, x: x[..., :2].lstm(Direction(GATES, GATES, gate_order="iifo")),
    "axis 1 of 'input_weights' is 2, but must be 5": lambda b, x: x.lstm(Direction(GATES, GATES)),
    "neither a forward nor a backward": lambda b, x: x.gru(None),
    "axis 0 of the scale is 5, but must be 3": lambda b, x: x.instance_norm(W[0, :5]),
    "'indices' must hold integers": lambda b, x: x.gather(x),
    "hold only -8 to 7": lambda b, x: b.constant([8], bits=4),
    "integers from 0 to 2": lambda b, x: b.indexed_constant([3], W[0, :3]),
    "the coordinate 2 is outside": lambda b, x: b.coo_constant((2, 2), [[0, 2]], [1.0]),
    "'row_starts' must rise from 0": lambda b, x: b.csr_constant((2, 2), [0, 2, 1], [0], [1.0]),
    "the size 'n' is from 1 to 2": lambda b, x: b.input("z", (Size(1, 2, "n"), Size(3, 4, "n"))),
    "no value until the graph runs": lambda b, x: bool(x > 0),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_fault_is_named(words):
    builder = Builder()
    with pytest.raises((InvalidArgumentError, InvalidShapeError), match=words):
        FAULTS[words](builder, builder.input("x", (2, 3, 5)))


def test_a_failed_call_demands_nothing_of_the_sizes():
    builder = Builder()
    x = builder.input("x", (None, 200))
    with pytest.raises(InvalidShapeError):
        x[7, 200]
    builder.output("y", x * 2)
    assert_close(graphmill.compile(builder).context().run({"x": X})["y"], X * 2)


def test_a_built_function_streams_with_its_compact_weights():
    codes, palette, x = RNG.integers(0, 4, (64, 64, 3)), W[0, :4], W[:64, :50].reshape(1, 64, 50)
    builder = Builder()
    builder.output("y", builder.input("x", (1, 64, None)).conv(builder.indexed_constant(codes, palette)))
    graph = graphmill.compile(builder, stream_axes={"x": 2})
    assert len(bytes(graph)) < codes.size / 4 + 2 * DESCRIPTION
    stream = graph.stream()
    chunks = [stream.push({"x": chunk})["y"] for chunk in np.split(x, [7, 20], 2)]
    windows = np.lib.stride_tricks.sliding_window_view(x, 3, 2)
    assert_close(np.concatenate(chunks, 2), np.einsum("bctk,ock->bot", windows, palette[codes]))


def test_several_inputs_stream_together():
    builder = Builder()
    x, gain = builder.input("x", (None, (1, 9))), builder.input("gain", (None,))
    builder.output("y", (x[:, 1:] - x[:, :-1]).pad([(1, 0)]) * gain)
    stream = graphmill.compile(builder, stream_axes={"x": 1, "gain": 0}).stream()
    chunks = [stream.push({"x": X[:, at : at + 8], "gain": W[0, at : at + 8]})["y"] for at in range(0, 200, 8)]
    assert_close(np.hstack([*chunks, stream.flush()["y"]]), np.diff(X, prepend=X[:, :1]) * W[0, :200])
