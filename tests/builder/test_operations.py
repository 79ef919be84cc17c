"""Each operation of the builder, against NumPy or ONNX Runtime, with fixed and with flexible sizes."""

import itertools
import math
import operator

import graphmill
import ml_dtypes
import numpy as np
import pytest
from graphmill import Direction

from tests.support.arrays import normal
from tests.support.one_node import by_onnx


def check(define, expected, *arrays, fixed=(), tolerance=1e-5):
    """`fixed` lists the axes that stay so when the others are flexible."""
    expected = list(expected) if isinstance(expected, list | tuple) else [expected]
    for flexible in (False, True):

        def build(builder, flexible=flexible):
            shapes = [[None if flexible and i not in fixed else n for i, n in enumerate(a.shape)] for a in arrays]
            return define(*(builder.input(f"x{i}", shapes[i], a.dtype) for i, a in enumerate(arrays)))

        results = graphmill.make_context(build, threads=1).run({f"x{i}": a for i, a in enumerate(arrays)})
        for actual, wanted in zip(results.values(), map(np.asarray, expected), strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(actual.astype(float), wanted.astype(float), tolerance, tolerance)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


erf = np.vectorize(math.erf)
X = normal(3, 4, 5) * 3
UNIT, POSITIVE = np.tanh(X / 3) * 0.9, abs(X) + 1
SAME_NAME = "abs sign ceil floor round reciprocal exp exp2 sin cos tan sinh cosh tanh".split()  # noqa: SIM905
UNARY = {
    **{name: (X, getattr(np, name)) for name in SAME_NAME},
    "__neg__": (X, np.negative),
    "sqrt": (POSITIVE, np.sqrt),
    "rsqrt": (POSITIVE, lambda x: x**-0.5),
    "log": (POSITIVE, np.log),
    "erf": (X, erf),
    "asin": (UNIT, np.arcsin),
    "acos": (UNIT, np.arccos),
    "atan": (X, np.arctan),
    "asinh": (X, np.arcsinh),
    "acosh": (POSITIVE, np.arccosh),
    "atanh": (UNIT, np.arctanh),
    "relu": (X, lambda x: np.maximum(x, 0)),
    "relu6": (X * 2, lambda x: np.clip(x, 0, 6)),
    "sigmoid": (X, sigmoid),
    "silu": (X, lambda x: x * sigmoid(x)),
    "hard_swish": (X, lambda x: x * np.clip(x + 3, 0, 6) / 6),
    "softplus": (X, lambda x: np.log1p(np.exp(x))),
    "softsign": (X, lambda x: x / (1 + abs(x))),
    "gelu": (X, lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    "gelu_tanh": (X, lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2),
    "gelu_sigmoid": (X, lambda x: x * sigmoid(1.702 * x)),
}
FLOATS = {np.float32: 1e-5, np.float64: 1e-9, np.float16: 2e-3, ml_dtypes.bfloat16: 2e-2}


@pytest.mark.parametrize("name", UNARY)
def test_a_unary_function_in_each_float_type(name):
    for dtype, tolerance in FLOATS.items():
        x = UNARY[name][0].astype(dtype)
        check(operator.methodcaller(name), UNARY[name][1](x.astype(float)).astype(dtype), x, tolerance=tolerance)


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("leaky_relu", (0.3,), np.where(X < 0, 0.3 * X, X)),
        ("clamped_relu", (0.3, 2), np.minimum(np.where(X < 0, 0.3 * X, X), 2)),
        ("thresholded_relu", (0.7,), np.where(X < 0.7, 0, X)),
        ("elu", (0.7,), np.where(X < 0, 0.7 * np.expm1(X), X)),
        ("hard_sigmoid", (0.3, 0.4), np.clip(0.3 * X + 0.4, 0, 1)),
        ("scaled_tanh", (1.7, 0.6), 1.7 * np.tanh(0.6 * X)),
        ("threshold", (0.5,), np.maximum(X, 0.5)),
        ("minimum", (X[0],), np.minimum(X, X[0])),
        ("maximum", (X[0],), np.maximum(X, X[0])),
        ("prelu", (X[0, 0],), np.where(X < 0, X * X[0, 0], X)),
        ("clip", (-1, POSITIVE[0]), np.clip(X, -1, POSITIVE[0])),
        ("fma", (X[0], 2), X * X[0] + 2),
        ("cast", (np.int16,), X.astype(np.int16)),
        ("softmax", (1,), np.exp(X) / np.exp(X).sum(1, keepdims=True)),
        ("log_softmax", (), X - np.log(np.exp(X).sum(-1, keepdims=True))),
        ("reshape", ((-1, 6),), X.reshape(-1, 6)),
        ("transpose", (), X.T),
        ("transpose", ((1, -1, 0),), X.transpose(1, 2, 0)),
        ("unsqueeze", ((-1, 0),), X[None, ..., None]),
        ("sizes", (), np.int32(X.shape)),
        ("arg_sort", (1,), np.int32(X.argsort(1))),
        ("cumulative_sum", (1,), X.cumsum(1)),
        ("pad", ([(1, 2), (3, 0)], "constant", 7), np.pad(X, [(0, 0), (1, 2), (3, 0)], constant_values=7)),
        ("pad", ([(1, 2), (3, 9)], "reflect"), np.pad(X, [(0, 0), (1, 2), (3, 9)], "reflect")),
        ("pad", ([(2, 0), (0, 0), (1, 1)], "replicate"), np.pad(X, [(2, 0), (0, 0), (1, 1)], "edge")),
    ],
)
def test_a_method(name, parameters, expected):
    check(operator.methodcaller(name, *parameters), expected, X)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow", "eq", "ne", "lt", "le", "gt", "ge"])
def test_an_operator_takes_tensors_arrays_and_numbers_on_either_side(name):
    apply, a, b = getattr(operator, name), np.round(POSITIVE), np.round(POSITIVE[0, :, :1])

    def each(x, y):
        return [apply(x, y), apply(x, 2), apply(2, x), apply(x, b), apply(b, x)]

    check(each, each(a, b), a, b)


def test_comparisons_with_nan():
    def each(x):
        return [x == 1, x != 1, x < 1, x <= 1, x > 1, x >= 1]

    check(each, each(np.float32([np.nan, 1])), np.float32([np.nan, 1]))


@pytest.mark.parametrize("dtype", [bool, "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"])
def test_logic_in_each_integer_type(dtype):
    a, b = (np.round(abs(x)).astype(dtype) for x in (X, X[::-1]))
    check(
        lambda x, y: [x & y, x | y, x ^ y, ~x, (x == y).select(x, 1)],
        [a & b, a | b, a ^ b, ~a, np.where(a == b, a, np.ones_like(a))],
        a,
        b,
    )


def test_large_integers_stay_exact():
    context = graphmill.make_context(lambda b: b.input("x", (1,), np.int64) + (2**60 + 1))
    assert context.run({"x": np.int64([1])})["output0"].tolist() == [2**60 + 2]


REDUCTIONS = {
    "sum": np.sum,
    "product": np.prod,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "sum_of_squares": lambda x, **how: np.sum(x * x, **how),
    "l1_norm": lambda x, **how: np.sum(abs(x), **how),
    "l2_norm": lambda x, **how: np.sum(x * x, **how) ** 0.5,
    "log_sum": lambda x, **how: np.log(np.sum(x, **how)),
    "log_sum_exp": lambda x, **how: np.log(np.sum(np.exp(x), **how)),
    "arg_min": lambda x, **how: np.int32(np.argmin(x, **how)),
    "arg_max": lambda x, **how: np.int32(np.argmax(x, **how)),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_reduction(name):
    x = POSITIVE if name == "log_sum" else X / 2
    for axis, keep in itertools.product([None, -2, *([] if "arg" in name else [(2, 0), ()])], [False, True]):
        check(operator.methodcaller(name, axis, keepdims=keep), REDUCTIONS[name](x, axis=axis, keepdims=keep), x)


def test_ranking_and_running_sums():
    ties = np.round(X)
    down, up = np.int32(np.argsort(-ties, 1, "stable")), np.int32(np.argsort(ties, 1, "stable"))
    check(lambda x: x.top_k(2, 1), [np.take_along_axis(ties, down[:, :2], 1), down[:, :2]], ties)
    check(lambda x: x.top_k(3, 1, largest=False), [np.sort(ties, 1)[:, :3], up[:, :3]], ties)
    check(lambda x: x.arg_sort(1, descending=True), down, ties)
    check(lambda x: x.arg_max((0, 2)), np.int32(ties.transpose(1, 0, 2).reshape(4, -1).argmax(1)), ties)
    check(lambda x: x.cumulative_sum(0, exclusive=True, reverse=True), X[::-1].cumsum(0)[::-1] - X, X)


def test_normalisations():
    def standard(axes):
        return (X - X.mean(axes, keepdims=True)) / np.sqrt(X.var(axes, keepdims=True) + 0.1)

    scale, bias, mean, variance = (abs(normal(4, seed=seed)) for seed in range(4))
    check(lambda x: x.layer_norm((1, 2), X[0], X[1], epsilon=0.1), standard((1, 2)) * X[0] + X[1], X)
    check(lambda x: x.rms_norm(-1, X[0, 0], epsilon=0.1), X / np.sqrt((X * X).mean(2)[..., None] + 0.1) * X[0, 0], X)
    check(lambda x: x.l2_normalize(0, epsilon=0.1), X / np.sqrt((X * X).sum(0) + 0.1), X)
    check(lambda x: x.channel_norm(scale, bias, epsilon=0.1), standard(1) * scale[:, None] + bias[:, None], X)
    check(lambda x: x.instance_norm(scale, bias), by_onnx("InstanceNormalization", X, scale, bias), X)
    expected = by_onnx("BatchNormalization", X, scale, bias, mean, variance)
    check(lambda x: x.batch_norm(mean, variance, scale, bias), expected, X)


def test_products():
    w, bias = normal(7, 5), normal(7)
    check(lambda x: [x.linear(w, bias), x @ w.T, w[:, :4] @ x], [X @ w.T + bias, X @ w.T, w[:, :4] @ X], X)
    check(lambda x, y: x.matmul(y, transpose=True), X.swapaxes(1, 2) @ X[0], X, X[0])
    check(lambda x, y: x @ y, X @ w[0], X, w[0])
    whole = np.int32(X)
    check(lambda x: x.matmul(x, 3, transpose_other=True), whole @ whole.swapaxes(1, 2) + 3, whole)


PADDINGS = {"valid": "VALID", "same": "SAME_UPPER", "same_lower": "SAME_LOWER", "explicit": None}


def padding_for(name, rank):
    """As we take it, and as ONNX does."""
    pairs = [(1, 0), (2, 1), (0, 1)][:rank]
    if name == "explicit":
        return pairs, {"pads": [pair[end] for end in (0, 1) for pair in pairs]}
    return name, {"auto_pad": PADDINGS[name]}


@pytest.mark.parametrize(("rank", "padding", "groups"), list(itertools.product((1, 2, 3), PADDINGS, (1, 2))))
def test_convolutions(rank, padding, groups):
    x, w, strides = normal(2, 4, *(8, 7, 6)[:rank]), normal(4, 4 // groups, *(3, 4, 2)[:rank]), (2, 1, 2)[:rank]
    ours, theirs = padding_for(padding, rank)
    dilations = [2 if padding in ("valid", "explicit") else 1] * rank  # ONNX Runtime pads no dilated filter itself.
    shared, bias = {"strides": strides, "dilations": dilations}, normal(4)
    expected = by_onnx("Conv", x, w, bias, group=groups, **shared, **theirs)
    check(lambda x: x.conv(w, bias, groups=groups, padding=ours, **shared), expected, x, fixed=[1])
    shared["output_padding"] = [int(padding == "explicit"), 0, 0][:rank]
    expected = by_onnx("ConvTranspose", x, w, bias, group=groups, **shared, **theirs)
    check(lambda x: x.conv_transpose(w, bias, groups=groups, padding=ours, **shared), expected, x, fixed=[1])


def test_a_short_transposed_filter_still_multiplies_the_length():
    expected = np.zeros((3, 1, 15), np.float32)
    expected[..., ::3] = X[:, :1] * 2
    check(lambda x: x.conv_transpose([[[2]]], [1], strides=3, padding="same"), expected + 1, X[:, :1], fixed=[1])


@pytest.mark.parametrize(("rank", "padding"), list(itertools.product((1, 2, 3), PADDINGS)))
def test_pools(rank, padding):
    x, sizes, strides = normal(2, 3, *(8, 7, 5)[:rank]), (3, 4, 2)[:rank], (2, 3, 2)[:rank]
    ours, theirs = padding_for(padding, rank)
    for ceil in (False, True) if padding == "explicit" else (False,):
        how = {"strides": strides, "padding": ours, "ceil": ceil}
        attributes = {"kernel_shape": sizes, "strides": strides, "ceil_mode": int(ceil), **theirs}
        for name, extra, kind, more in [
            ("max_pool", {}, "MaxPool", {}),
            ("average_pool", {}, "AveragePool", {}),
            ("average_pool", {"count_padding": True}, "AveragePool", {"count_include_pad": 1}),
            ("l2_pool", {}, "LpPool", {}),
        ]:
            check(operator.methodcaller(name, sizes, **how, **extra), by_onnx(kind, x, **attributes, **more), x)


@pytest.mark.parametrize(
    ("method", "options", "order", "theirs", "attributes"),
    [
        ("rnn", {}, None, "h", {}),
        ("rnn", {"activation": "relu"}, None, "h", {"activations": ["Relu"] * 2}),
        ("gru", {}, None, "zrn", {"linear_before_reset": 1}),
        ("gru", {"reset_before": True}, "rzn", "zrn", {}),
        ("lstm", {}, None, "iofg", {}),
        ("lstm", {}, "ifgo", "iofg", {}),
    ],
)
def test_recurrent_layers(method, options, order, theirs, attributes):
    width, rows, ours = 6, 6 * len(theirs), order or {"rnn": "h", "gru": "rnz", "lstm": "ifog"}[method]
    weights = [normal(2, rows, *shape, seed=seed) / 3 for seed, shape in enumerate([(5,), (width,), (), ()])]
    states = [normal(2, 4, width, seed=seed) for seed in range(2 if method == "lstm" else 1)]
    operands = X, *weights[:2], np.hstack(weights[2:]), None, *states
    how = {"hidden_size": width, "direction": "bidirectional", **attributes}
    expected = by_onnx(method.upper(), *operands, outputs=1 + len(states), **how)
    places = np.concatenate([np.arange(width) + width * theirs.index(gate) for gate in ours])
    both = [Direction(*(w[i, places] for w in weights), *(s[i] for s in states), gate_order=order) for i in (0, 1)]
    for used in ([0], [1], [0, 1]):
        define = operator.methodcaller(method, *(both[i] if i in used else None for i in (0, 1)), **options)
        check(define, [np.concatenate([y[..., i, :, :] for i in used], -1) for y in expected], X)


def test_a_recurrent_layer_starts_from_zeros():
    w, r = normal(1, 24, 5), normal(1, 24, 6)
    expected = by_onnx("LSTM", X, w, r, hidden_size=6)[:, 0]
    check(lambda x: x.lstm(Direction(w[0], r[0], gate_order="iofg"))[0], expected, X)


def test_shapes():
    check(lambda x: x[:, :1].squeeze(-2), X[:, 0], X)
    check(lambda x: x.reshape([x.sizes()[0] * 2, -1]), X.reshape(6, -1), X)
    check(lambda x, y: x.builder.concatenate([x, y, X], -2), np.hstack([X, X[:, :1], X]), X, X[:, :1])
    context = graphmill.make_context(lambda b: b.input("x", X.shape).reshape(b.input("to", (2,), np.int32)))
    for shape in [(6, 10), (-1, 3)]:
        np.testing.assert_array_equal(context.run({"x": X, "to": np.int32(shape)})["output0"], X.reshape(shape))


def random_key(rng, shape):
    def bound():
        return None if rng.random() < 0.3 else int(rng.integers(-7, 8))

    steps = [None, 1, -1, 2, -2, 3]
    keys = [rng.integers(-n, n) if rng.random() < 0.3 else slice(bound(), bound(), rng.choice(steps)) for n in shape]
    return (..., keys[-1]) if rng.random() < 0.2 else tuple(keys[: rng.integers(1, 4)])


@pytest.mark.parametrize("seed", range(60))
def test_slices_are_read_and_written_as_in_numpy(seed):
    key = random_key(np.random.default_rng(seed), X.shape)

    def program(x):
        y = x * 2
        before, view = y + 1, y[key]
        y[key] = x[key] - 5
        y[..., 1:][0] += 100
        return [x[key], before, y, view if view.ndim else y[key]]

    check(program, program(X), X)


def test_gathers():
    indices, along, points = np.int32([[3, -1], [0, 0]]), np.argsort(X, 1)[:, :3], np.uint8([[2, 1], [0, 3]])
    check(lambda x, i: x.gather(i, 1), X.take(indices, 1), X, indices)
    check(lambda x, i: x.gather_along_axis(i, -2), np.take_along_axis(X, along, 1), X, along)
    check(lambda x: x.gather_nd(points), X[tuple(points.T)], X)
    with pytest.raises(graphmill.InvalidDataError):
        check(lambda x, i: x.gather(i), X, X, indices)


@pytest.mark.parametrize("mode", ["update", "add", "subtract", "multiply", "divide", "min", "max"])
def test_scatters(mode):
    def scattered(key):
        y, updates = X.copy(), abs(normal(*X[key].shape)) + 1
        if mode == "update":
            y[key] = updates
        else:
            getattr(np, {"min": "minimum", "max": "maximum"}.get(mode, mode)).at(y, key, updates)
        return y, updates

    indices, points = np.int32([[3, -1], [0, 1]]), np.int64([[2, 1], [0, 3], [2, 1]])
    along = np.random.default_rng(0).integers(0, 4, (3, 6, 5))
    expected, updates = scattered((slice(None), indices))
    check(lambda x, i, u: x.scatter(i, u, 1, mode), expected, X, indices, updates)
    expected, updates = scattered((np.arange(3)[:, None, None], along, np.arange(5)))
    check(lambda x, i, u: x.scatter_along_axis(i, u, 1, mode), expected, X, along, updates)
    expected, updates = scattered(tuple(points.T))
    check(lambda x, u: x.scatter_nd(points, u, mode), expected, X, updates)
