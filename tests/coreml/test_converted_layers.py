"""NeuralNetwork layers as coremltools emits them, against its own evaluation of constants and ONNX Runtime."""

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, get_new_symbol

from tests.coreml.building import assert_near, compiled, convert, run
from tests.coreml.programs import listed
from tests.support.arrays import normal
from tests.support.one_node import by_onnx

X = normal(2, 4, 6, 8)
VOLUME = normal(2, 4, 5, 6, 7)
STEPS = normal(7, 2, 5)
PLACES = np.array([3, 0, 2], np.int32)


def check(function, x, expected, shape=None, **options):
    model = convert(lambda x: [mb.identity(x=y) for y in listed(function(x))], [shape or x.shape], **options)
    for actual, wanted in zip(run(compiled(model.get_spec()), x), listed(expected), strict=True):
        assert_near(actual, np.atleast_1d(wanted))


def each(names, **operands):
    return [getattr(mb, name)(**operands) for name in names.split()]


def unit(x):
    return mb.mul(x=mb.tanh(x=x), y=0.9)


def positive(x):
    return mb.add(x=mb.abs(x=x), y=1.5)


def is_positive(x):
    return mb.greater(x=x, y=0.0)


def turned(x):
    return mb.reverse(x=x, axes=[1, 3])


COMPARISONS = "equal not_equal less less_equal greater greater_equal"
REDUCTIONS = " ".join(
    f"reduce_{name}"
    for name in ["l1_norm", "l2_norm", "log_sum", "log_sum_exp", "max", "mean", "min", "sum", "sum_square"]
)

EVALUATED = {
    "functions": lambda x: [
        *each("abs atan ceil floor round sign cos cosh sin sinh erf exp exp2 square", x=x),
        *each("acos asin atanh tan", x=unit(x)),
        *each("sqrt rsqrt log inverse", x=positive(x)),
        mb.cast(x=mb.mul(x=x, y=3.0), dtype="int32"),
        mb.clip(x=x, alpha=-0.5, beta=0.25),
        mb.threshold(x=x, alpha=0.3),
    ],
    "activations": lambda x: [
        *each("relu relu6 sigmoid softplus softsign tanh", x=x),
        *each("elu leaky_relu", x=x, alpha=0.3),
        # Its evaluation overwrites its operand.
        mb.thresholded_relu(x=mb.add(x=x, y=0.1), alpha=0.3),
        *each("clamped_relu linear_activation scaled_tanh sigmoid_hard", x=x, alpha=0.3, beta=0.6),
        *(mb.gelu(x=x, mode=mode) for mode in ["EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"]),
        mb.prelu(x=x, alpha=normal(4)),
        mb.softplus_parametric(x=x, alpha=normal(4), beta=normal(4, seed=1)),
        mb.softmax(x=x, axis=1),
        mb.softmax(x=x, axis=-1),
    ],
    "arithmetic": lambda x: [
        *(
            result
            for y in (positive(turned(x)), np.float32(2), np.abs(normal(4, 1, 1)) + 1, np.abs(normal(2, 1, 1, 8)) + 1)
            for result in each("add sub mul real_div floor_div mod maximum minimum", x=positive(x), y=y)
        ),
        mb.pow(x=positive(x), y=turned(x)),
        mb.pow(x=positive(x), y=2.5),
    ],
    "logic": lambda x: [
        *each(COMPARISONS, x=mb.round(x=x), y=mb.round(x=turned(x))),
        *each(COMPARISONS, x=mb.round(x=x), y=1.0),
        *each("logical_and logical_or logical_xor", x=is_positive(x), y=is_positive(turned(x))),
        mb.logical_not(x=is_positive(x)),
        mb.select(cond=is_positive(x), a=turned(x), b=x),
    ],
    "reductions": lambda x: [
        *each(REDUCTIONS, x=positive(x), axes=[3, 1]),
        *each(REDUCTIONS, x=positive(x), axes=[-2, -1], keep_dims=True),
        *each("reduce_argmax reduce_argmin", x=x, axis=2),
        mb.reduce_prod(x=x, axes=[1]),
        mb.reduce_sum(x=x),
        mb.cumsum(x=x, axis=2),
        mb.cumsum(x=x, axis=-1, reverse=True),
        mb.argsort(x=x, axis=1),
        *mb.topk(x=x, k=3, axis=2),
        *mb.topk(x=x, k=2, ascending=True),
    ],
    "products": lambda x: [
        mb.linear(x=x, weight=normal(3, 8), bias=normal(3)),
        mb.linear(x=mb.reshape(x=x, shape=[8, 6, 8]), weight=normal(3, 8), bias=normal(3)),
        mb.matmul(x=x, y=normal(8, 5)),
        mb.matmul(x=x, y=turned(x), transpose_x=True),
        mb.matmul(x=x, y=turned(x), transpose_y=True),
        mb.layer_norm(x=x, axes=[2, 3], gamma=normal(6, 8), beta=normal(6, 8, seed=1)),
        mb.layer_norm(x=mb.reshape(x=x, shape=[8, 6, 8]), axes=[-1], gamma=normal(8), beta=normal(8, seed=1)),
        mb.l2_norm(x=x),
    ],
    "shapes": lambda x: [
        mb.reshape(x=x, shape=[8, -1]),
        mb.reshape(x=x, shape=[0, -1, 2, 4]),
        mb.transpose(x=x, perm=[3, 0, 2, 1]),
        mb.squeeze(x=mb.expand_dims(x=x, axes=[-2]), axes=[3]),
        mb.flatten2d(x=x, axis=2),
        mb.concat(values=[x, turned(x)], axis=-2),
        mb.stack(values=[x, turned(x)], axis=2),
        *mb.split(x=x, num_splits=2, axis=1),
        *mb.split(x=x, split_sizes=[5, 3], axis=3),
        mb.tile(x=x, reps=[1, 2, 1, 3]),
        mb.slice_by_index(x=x, begin=[0, 0, 1, 0], end=[2, 4, -1, 8], stride=[1, 1, 2, 1]),
        mb.slice_by_index(
            x=x,
            begin=[-1, 0, 4, 1],
            end=[0, 0, 0, 7],
            stride=[1, -1, -2, 3],
            begin_mask=[False, True, False, False],
            end_mask=[False, True, True, False],
            squeeze_mask=[True, False, False, False],
        ),
        mb.slice_by_size(x=x, begin=[1, 0, 2, 3], size=[1, -1, 3, 2]),
        *(mb.pad(x=x, pad=[1, 2, 3, 0], mode=mode) for mode in ["reflect", "replicate"]),
        mb.pad(x=x, pad=[1, 2, 3, 0], constant_val=2.0),
        mb.pad(x=x, pad=[1, 0, 0, 2, 0, 0, 1, 1], constant_val=-1.0),
        mb.gather(x=x, indices=PLACES, axis=2),
        mb.gather(x=normal(9, 3), indices=mb.reduce_argmax(x=x, axis=-1)),
        mb.gather_along_axis(x=x, indices=mb.argsort(x=x, axis=2), axis=2),
        mb.non_zero(x=mb.relu(x=x)),
    ],
}


@pytest.mark.parametrize("name", EVALUATED)
def test_against_the_evaluation_of_constants(name):
    with Function({}):
        expected = [result.val for result in EVALUATED[name](mb.const(val=X))]
    check(EVALUATED[name], X, expected)


def test_indexing():
    def function(x):
        rows = mb.slice_by_size(x=x, begin=[0, 0, 0, 0], size=[-1, 3, -1, -1])
        best = mb.reduce_argmax(x=x, axis=1, keep_dims=True)
        return [
            *(mb.scatter(data=x, indices=PLACES, updates=rows, axis=1, mode=mode) for mode in combinations),
            mb.scatter_along_axis(data=x, indices=best, updates=np.ones((2, 1, 6, 8), "f"), axis=1, mode="add"),
            mb.scatter_nd(data=x, indices=points, updates=normal(2, 6, 8), mode="update"),
            mb.gather_nd(x=x, indices=points),
            mb.one_hot(indices=mb.reduce_argmax(x=x, axis=1), one_hot_vector_size=4, on_value=2.0, off_value=0.5),
            mb.band_part(x=x, lower=1, upper=-1),
            mb.reverse_sequence(x=x, lengths=np.array([4, 6], np.int32), seq_axis=2),
            mb.sliding_windows(x=x, axis=3, size=4, stride=2),
            mb.cumsum(x=x, axis=1, exclusive=True),
            mb.concat(values=[x, mb.exp(x=x)], axis=1, interleave=True),
        ]

    points = np.array([[1, 2], [0, 3]], np.int32)
    combinations = {"update": lambda _, b: b, "add": np.add, "sub": np.subtract, "mul": np.multiply}
    combinations |= {"div": np.divide, "max": np.maximum, "min": np.minimum}
    expected = [X.copy() for _ in combinations]
    for result, combine in zip(expected, combinations.values(), strict=True):
        result[:, PLACES] = combine(X[:, PLACES], X[:, :3])
    is_best = X.max(1, keepdims=True) == X
    expected += [
        X + is_best,
        by_onnx("ScatterND", X, points.astype(np.int64), normal(2, 6, 8)),
        X[[1, 0], [2, 3]],
        np.where(is_best, 2, 0.5).transpose(0, 2, 3, 1),
        np.triu(X, -1),
        np.stack([X[0][:, [3, 2, 1, 0, 4, 5]], X[1, :, ::-1]]),
        np.lib.stride_tricks.sliding_window_view(X, 4, 3)[:, :, :, ::2],
        X.cumsum(1) - X,
        np.stack([X, np.exp(X)], 2).reshape(2, 8, 6, 8),
    ]
    check(function, X, expected)


def onnx_padding(padding):
    if isinstance(padding, str):
        return {"auto_pad": {"same": "SAME_UPPER", "same_lower": "SAME_LOWER", "valid": "VALID"}[padding]}
    return {"pads": padding[::2] + padding[1::2]}


def mil_padding(padding):
    return {"pad_type": padding} if isinstance(padding, str) else {"pad_type": "custom", "pad": padding}


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("x", "padding", "options"),
    [
        (X[:, :, 0], [2, 1], {"strides": [2]}),
        (X, "same", {"strides": [2, 2]}),
        (X, "valid", {"dilations": [2, 1], "groups": 2}),
        (X, [1, 0, 2, 1], {"strides": [1, 3], "groups": 4}),
        (VOLUME, [0, 1, 1, 1, 2, 0], {"strides": [1, 2, 1]}),
        (VOLUME, "same", {"groups": 2}),
    ],
)
def test_convolution(x, padding, options, transposed):
    groups = options.get("groups", 1)
    weight = normal(*((4, 8 // groups) if transposed else (8, 4 // groups)), *[3] * (x.ndim - 2))
    attributes = {"group" if key == "groups" else key: value for key, value in options.items()} | onnx_padding(padding)
    expected = by_onnx("ConvTranspose" if transposed else "Conv", x, weight, normal(8), **attributes)
    operation = mb.conv_transpose if transposed else mb.conv
    check(lambda x: operation(x=x, weight=weight, bias=normal(8), **mil_padding(padding), **options), x, expected)


@pytest.mark.parametrize(
    ("x", "padding", "ceil"), [(X, "same", False), (X, [1, 1, 0, 0], True), (VOLUME, [1, 0, 1, 1, 0, 2], False)]
)
def test_pooling(x, padding, ceil):
    sizes, strides = [3] * (x.ndim - 2), [2] * (x.ndim - 2)
    options = {"kernel_sizes": sizes, "strides": strides, "ceil_mode": ceil} | mil_padding(padding)
    attributes = {"kernel_shape": sizes, "strides": strides, "ceil_mode": ceil} | onnx_padding(padding)
    expected = [by_onnx("MaxPool", x, **attributes), by_onnx("AveragePool", x, **attributes)]
    check(
        lambda x: [mb.max_pool(x=x, **options), mb.avg_pool(x=x, exclude_padding_from_average=True, **options)],
        x,
        expected,
    )


def test_images():
    scale, bias, mean, variance = normal(4), normal(4, seed=1), normal(4, seed=2), normal(4, seed=3) ** 2

    def function(x):
        factors = {"scale_factor_height": 2, "scale_factor_width": 3}
        sizes = {"target_size_height": 9, "target_size_width": 5}
        return [
            mb.batch_norm(x=x, mean=mean, variance=variance, gamma=scale, beta=bias),
            mb.instance_norm(x=x, gamma=scale, beta=bias),
            mb.local_response_norm(x=x, size=3, alpha=0.5, beta=0.75, k=2.0),
            mb.l2_pool(x=x, kernel_sizes=[2, 2], strides=[2, 2], pad_type="valid"),
            mb.avg_pool(x=x, kernel_sizes=[3, 3], strides=[1, 1], pad_type="same"),
            mb.depth_to_space(x=x, block_size=2),
            mb.space_to_depth(x=x, block_size=2),
            mb.pixel_shuffle(x=mb.concat(values=[x, x, x], axis=1), upscale_factor=2),
            mb.upsample_nearest_neighbor(x=x, **factors),
            mb.upsample_bilinear(x=x, align_corners=True, **factors),
            mb.upsample_bilinear(x=x, align_corners=False, scale_factor_height=1.5, scale_factor_width=0.5),
            mb.resize_bilinear(x=x, sampling_mode="DEFAULT", **sizes),
            mb.resize_bilinear(x=x, sampling_mode="STRICT_ALIGN_CORNERS", **sizes),
            mb.crop_resize(
                x=x,
                roi=np.array([1, 1, 2, 4, 6], "f").reshape(1, 1, 5, 1, 1),
                target_height=7,
                target_width=3,
                sampling_mode="ALIGN_CORNERS",
            ),
        ]

    def resized(x, sizes, sampling, mode="linear"):
        options = {"mode": mode, "coordinate_transformation_mode": sampling, "nearest_mode": "floor"}
        return by_onnx("Resize", x, None, None, np.array([*x.shape[:2], *sizes]), **options)

    expected = [
        by_onnx("BatchNormalization", X, scale, bias, mean, variance),
        by_onnx("InstanceNormalization", X, scale, bias),
        by_onnx("LRN", X, size=3, alpha=0.5, beta=0.75, bias=2.0),
        by_onnx("LpPool", X, kernel_shape=[2, 2], strides=[2, 2]),
        by_onnx("AveragePool", X, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        by_onnx("DepthToSpace", X, blocksize=2),
        by_onnx("SpaceToDepth", X, blocksize=2),
        by_onnx("DepthToSpace", np.tile(X, [1, 3, 1, 1]), blocksize=2, mode="CRD"),
        resized(X, [12, 24], "asymmetric", "nearest"),
        resized(X, [12, 24], "align_corners"),
        resized(X, [9, 4], "half_pixel"),
        resized(X, [9, 5], "asymmetric"),
        resized(X, [9, 5], "align_corners"),
        resized(X[1:, :, 1:5, 2:7], [7, 3], "align_corners")[None],
    ]
    check(function, X, expected)


def test_suppression():
    boxes = np.array([[[2, 2, 2, 2], [2.1, 2, 2, 2], [8, 8, 2, 2]]], "f")
    scores = np.array([[[0.5], [0.9], [0.7]]], "f")
    options = {"scores": scores, "iou_threshold": 0.5, "score_threshold": 0.1, "max_boxes": 3}
    expected = [np.pad(boxes[:, 1:], [(0, 0), (0, 1), (0, 0)]), [[[0.9], [0.7], [0]]], [[1, 2, -1]], [2]]
    check(lambda x: mb.non_maximum_suppression(boxes=x, **options), boxes, expected)


def reordered(gates, order):
    parts = np.split(gates, len(order))
    return np.concatenate([parts[i] for i in order])


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm(direction):
    count = 2 if direction == "bidirectional" else 1
    weights = {"weight_ih": normal(count, 12, 5), "weight_hh": normal(count, 12, 3), "bias": normal(count, 12)}
    hidden, memory = normal(count, 2, 3), normal(count, 2, 3, seed=1)
    w, r, b = (np.stack([reordered(one, [0, 2, 1, 3]) for one in both]) for both in weights.values())
    # A reversed layer gives its steps in the order that it computes them.
    steps = STEPS[::-1] if direction == "reverse" else STEPS
    attributes = {"hidden_size": 3, "direction": "forward" if count == 1 else direction}
    y, h, c = by_onnx("LSTM", steps, w, r, np.pad(b, [(0, 0), (0, 12)]), None, hidden, memory, outputs=3, **attributes)

    options = {name + end: both[i] for name, both in weights.items() for i, end in enumerate(["", "_back"][:count])}
    options |= {"initial_h": np.hstack(hidden), "initial_c": np.hstack(memory), "direction": direction}
    expected = [y.transpose(0, 2, 1, 3).reshape(7, 2, -1), np.hstack(h), np.hstack(c)]
    check(lambda x: mb.lstm(x=x, output_sequence=True, **options), STEPS, expected)


@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid"])
def test_simple_recurrence(activation):
    w, r, b, h = normal(3, 5), normal(3, 3) / 2, normal(3), normal(2, 3)
    operands = STEPS, w[None], r[None], np.pad(b, (0, 3))[None], None, h[None]
    _, last = by_onnx("RNN", *operands, outputs=2, hidden_size=3, activations=[activation.title()])
    options = {"weight_ih": w, "weight_hh": r, "bias": b, "initial_h": h, "activation": activation}
    check(lambda x: mb.rnn(x=x, **options), STEPS, [last, last[0]])


def test_gru():
    w, r, b, h = normal(9, 5), normal(9, 3), normal(9), normal(2, 3)
    operands = [reordered(gates, [2, 0, 1])[None] for gates in (w, r, b)]
    operands[2] = np.pad(operands[2], [(0, 0), (0, 9)])
    y, last = by_onnx("GRU", STEPS, *operands, None, h[None], outputs=2, hidden_size=3)
    options = {"weight_ih": w, "weight_hh": r, "bias": b, "initial_h": h, "output_sequence": True}
    check(lambda x: mb.gru(x=x, **options), STEPS, [y[:, 0], last[0]])


def test_arithmetic_on_sizes_costs_nothing():
    def function(x):
        rows = mb.slice_by_index(x=mb.shape(x=x), begin=[0], end=[1])
        half = mb.floor_div(x=mb.cast(x=mb.mul(x=mb.cast(x=rows, dtype="fp32"), y=3.0), dtype="int32"), y=2)
        return [
            mb.reshape(x=mb.relu(x=x), shape=mb.concat(values=[[2], rows, [-1]], axis=0)),
            mb.slice_by_size(x=x, begin=[0, 1], size=mb.concat(values=[mb.sub(x=rows, y=1), [-1]], axis=0)),
            mb.fill(shape=half, value=2.5),
            mb.range_1d(end=mb.squeeze(x=rows), start=1, step=2),
            mb.tile(x=x, reps=mb.concat(values=[[1], rows], axis=0)),
        ]

    model = convert(function, [(get_new_symbol(), 6)], inputs=[ct.TensorType("x", (ct.RangeDim(2, 9), 6))])
    graph = compiled(model.get_spec())
    for rows in (3, 8):
        x = normal(rows, 6)
        expected = [x.clip(0).reshape(2, rows, 3), x[:-1, 1:], np.full(rows * 3 // 2, 2.5), np.arange(1, rows, 2)]
        for actual, wanted in zip(run(graph, x), [*expected, np.tile(x, [1, rows])], strict=True):
            assert_near(actual, wanted)
    assert not any("BindDims" in step.operation for step in graph.context().profile({"x": x}))


@pytest.mark.parametrize("start", [-1, 0.5, 200])
def test_branches_and_loops(start):
    def function(x):
        total = mb.reduce_sum(x=x, keep_dims=True)
        x = mb.cond(
            pred=mb.less(x=total, y=0.0), _true_fn=lambda: mb.mul(x=x, y=-3.0), _false_fn=lambda: mb.add(x=x, y=1.0)
        )
        return mb.while_loop(
            _cond=lambda x, _: mb.less(x=mb.reduce_max(x=x, keep_dims=True), y=100.0),
            _body=lambda x, count: (mb.mul(x=x, y=2.0), mb.add(x=count, y=1.0)),
            loop_vars=(x, np.zeros(1, "f")),
        )

    x = np.array([1, 2], "f") * start
    y, count = x * -3 if start < 0 else x + 1, 0
    while y.max() < 100:
        y, count = y * 2, count + 1
    check(function, x, [y, [count]])


def test_a_list_that_grows_in_a_loop():
    """TensorFlow's recurrent layers are converted to this."""

    def function(x):
        def body(i, items):
            row = mb.squeeze(x=mb.gather(x=x, indices=i), axes=[0])
            return mb.add(x=i, y=1), mb.list_write(ls=items, index=mb.squeeze(x=i), value=mb.exp(x=row))

        empty = mb.make_list(init_length=1, elem_shape=(5,), dynamic_length=True)
        _, items = mb.while_loop(
            _cond=lambda i, _: mb.less(x=i, y=4), _body=body, loop_vars=(np.zeros(1, np.int32), empty)
        )
        return mb.list_gather(ls=items, indices=PLACES)

    check(function, normal(4, 5), np.exp(normal(4, 5))[PLACES])


def test_random_numbers():
    def function(x):
        shape = np.array([20000], np.int32)
        return [
            mb.random_normal(shape=shape, mean=2.0, stddev=3.0),
            mb.random_uniform(shape=shape, low=1.0, high=4.0),
            mb.random_bernoulli(shape=shape, prob=0.2),
            mb.random_categorical(x=x, mode="probs", size=20000),
        ]

    samples = run(compiled(convert(function, [(1, 2)]).get_spec()), np.array([[0.1, 0.9]], "f"))
    moments = [(2, 3), (2.5, 0.75**0.5), (0.2, 0.4), (0.9, 0.3)]
    np.testing.assert_allclose([(x.mean(), x.std()) for x in samples], moments, rtol=0.05)
