"""Faults that users have met in other runtimes. The expected values follow from ONNX's specification."""

import graphmill
import numpy as np
import pytest
from graphmill import onnx_backend
from numpy.testing import assert_allclose, assert_array_equal

from tests.onnx.checks import check, evaluator, parse, run
from tests.support.arrays import normal
from tests.support.one_node import single


def floats(values):
    return np.array(values, np.float32)


def test_zero_padding_before_a_max_pool_is_read():
    model = parse(
        "(float[1,1,3] x) => (y) { p = Pad(x, pads) y = MaxPool<kernel_shape=[2]>(p) }", pads=[0, 0, 1, 0, 0, 1]
    )
    assert_array_equal(run(model, x=floats([[[-3, -2, -1]]])).y, [[[0, -2, -1, 0]]])


def test_an_average_pool_counts_earlier_padding_but_not_its_own():
    model = parse(
        "(float[1,1,2] x) => (y) { p = Pad(x, pads) y = AveragePool<kernel_shape=[3], pads=[1,1]>(p) }",
        pads=[0, 0, 1, 0, 0, 1],
    )
    assert_allclose(run(model, x=floats([[[6, 12]]])).y, [[[3, 6, 6, 6]]], rtol=1e-6)


@pytest.mark.parametrize(("keep", "axis", "scale"), [(0, 1, (4,)), (1, 0, (4,)), (1, 1, (3, 1, 4)), (1, 1, (4,))])
def test_what_looks_like_a_layer_norm_keeps_its_meaning(keep, axis, scale):
    x, gain = normal(4, 4), normal(*scale)
    model = parse(
        f"""(float[4,4] x) => (y) {{
            mean = ReduceMean<keepdims={keep}>(x, axes) d = Sub(x, mean) square = Mul(d, d)
            variance = ReduceMean<keepdims={keep}>(square, axes) safe = Add(variance, epsilon) deviation = Sqrt(safe)
            unit = Div(d, deviation) y = Mul(unit, gain) }}""",
        axes=[axis],
        epsilon=np.float32(1e-5),
        gain=gain,
    )
    d = x - x.mean(axis, keepdims=keep)
    assert_allclose(run(model, x=x).y, d / np.sqrt((d * d).mean(axis, keepdims=keep) + 1e-5) * gain, atol=1e-5)


def test_a_chain_of_casts_loses_what_each_loses():
    model = parse("(float[3] x) => (y) { whole = Cast<to=6>(x) y = Cast<to=9>(whole) }")
    assert_array_equal(run(model, x=floats([-0.1, 0.9, -1])).y, [False, False, True])


def test_batch_norm_after_a_grouped_transposed_convolution():
    model = parse(
        """(float[1,4,5,5] x) => (y) {
            c = ConvTranspose<group=2, strides=[2,2]>(x, w) y = BatchNormalization(c, scale, bias, mean, variance) }""",
        w=normal(4, 3, 3, 3),
        **{name: normal(6, seed=seed) ** 2 for seed, name in enumerate(["scale", "bias", "mean", "variance"])},
    )
    check(model, {"x": normal(1, 4, 5, 5)})


def test_outputs_may_be_inputs_constants_or_the_insides_of_a_pattern():
    x, w = normal(2, 3), normal(3, 3)
    model = parse("(float[2,3] x) => (x, w, product, y) { product = MatMul(x, w) y = Relu(product) }", w=w)
    for result, expected in zip(run(model, x=x), [x, w, x @ w, np.maximum(x @ w, 0)], strict=True):
        assert_allclose(result, expected, atol=1e-6)


def test_labels_of_shapes_are_not_trusted():
    model = parse(
        "(float[None] a, float[None] b) => (float[None] y, float[7] z) { y = Concat<axis=0>(a, b) z = Neg(b) }"
    )
    y, z = run(model, a=floats([1]), b=floats([2, 3]))
    assert (y.tolist(), z.tolist()) == ([1, 2, 3], [-2, -3])


@pytest.mark.parametrize(("opset", "axes"), [(11, (1, 2)), (13, (1,))])
def test_softmax_follows_its_opset(opset, axes):
    x = normal(2, 3, 4)
    y = run(parse("(float[2,3,4] x) => (y) { y = Softmax<axis=1>(x) }", opset), x=x).y
    assert_allclose(y, np.exp(x) / np.exp(x).sum(axes, keepdims=True), rtol=1e-5)


@pytest.mark.parametrize(("pool", "expected"), [("MaxPool", [1, 3, 5]), ("AveragePool", [1, 2.5, 4.5])])
def test_ceil_mode_drops_a_window_that_starts_in_the_padding(pool, expected):
    model, feeds = single(pool, [floats([[[1, 2, 3, 4, 5]]])], kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)
    assert_array_equal(run(model, **feeds)[0], [[expected]])


@pytest.mark.parametrize(("side", "expected"), [("SAME_UPPER", [1, 2, 13, 20]), ("SAME_LOWER", [2, 13, 20, 30])])
def test_same_padding_of_a_transposed_convolution(side, expected):
    model, feeds = single("ConvTranspose", [floats([[[1, 10]]]), floats([[[1, 2, 3]]])], strides=[2], auto_pad=side)
    assert_array_equal(run(model, **feeds)[0], [[expected]])


@pytest.mark.parametrize(("side", "expected"), [("SAME_UPPER", [30, 41, 2, 3]), ("SAME_LOWER", [20, 30, 41, 2])])
def test_same_padding_of_a_dilated_convolution(side, expected):
    model, feeds = single("Conv", [floats([[[1, 2, 3, 4]]]), floats([[[1, 10]]])], dilations=[3], auto_pad=side)
    assert_array_equal(run(model, **feeds)[0], [[expected]])


def test_nearest_resize_rounds_an_exact_half_as_asked():
    model, feeds = single(
        "Resize", [np.arange(20, dtype=np.float32), None, None, [6]], nearest_mode="round_prefer_ceil"
    )
    assert_array_equal(run(model, **feeds)[0], [1, 5, 8, 11, 15, 18])


def test_nearest_resize_stays_in_bounds():
    model, feeds = single("Resize", [floats([1, 2]), None, None, [6]], nearest_mode="floor")
    assert_array_equal(run(model, **feeds)[0], [1, 1, 1, 1, 2, 2])


def test_a_wholly_masked_row_is_zero_in_attention_but_nan_in_a_softmax():
    q, mask = normal(1, 1, 2, 4), np.array([[True, True], [False, False]])
    model, feeds = single("Attention", [q, q, q, mask], opset=23, dynamic=(0, 1, 2, 3))
    check(model, feeds, reference=evaluator)
    assert_array_equal(run(model, **feeds)[0][0, 0, 1], 0)
    spelled = parse(
        """(float[1,1,2,4] q, float[2,2] mask) => (y) {
            k = Transpose<perm=[0,1,3,2]>(q) s = MatMul(q, k) m = Add(s, mask) p = Softmax(m) y = MatMul(p, q) }"""
    )
    y = run(spelled, q=q, mask=floats(np.where(mask, 0, -np.inf))).y
    assert_array_equal(np.isnan(y[0, 0]).all(1), [False, True])


def test_empty_products_and_sums_are_zero_in_a_used_workspace():
    model = parse(
        """(float[4,K] a, float[K,4] b) => (y, total) {
            product = MatMul(a, b) y = Softmax(product) total = ReduceSum<keepdims=0>(a) }"""
    )
    prepared = onnx_backend.prepare(model)
    prepared.run([normal(4, 9), normal(9, 4)])
    y, total = prepared.run([normal(4, 0), normal(0, 4)])
    assert_array_equal(y, np.full((4, 4), 0.25))
    assert total == 0


def test_layer_norm_centres_before_it_squares():
    model, feeds = single("LayerNormalization", [floats([[40000, 40001, 40002, 40003]]), np.ones(4, np.float32)])
    assert_allclose(run(model, **feeds)[0], [np.array([-1.5, -0.5, 0.5, 1.5]) / np.sqrt(1.25 + 1e-5)], rtol=1e-5)


def test_sigmoid_is_accurate_far_from_zero():
    x = floats([-18, -90, -1e30, 18, 90, 1e30, -np.inf, np.inf])
    model, feeds = single("Sigmoid", [x])
    y = run(model, **feeds)[0]
    assert ((y >= 0) & (y <= 1)).all()
    assert_allclose(y, [1.523e-8, 0, 0, 1, 1, 1, 0, 1], rtol=1e-3, atol=1e-37)


def test_every_thread_flushes_denormals():
    graph = graphmill.compile(parse("(float[N] x) => (y) { y = Mul(x, x) }").SerializeToString())
    context, tiny = graph.context(threads=2), np.full(1 << 20, 1e-20, np.float32)
    assert not any(context.run({"x": tiny})["y"].any() for _ in range(20))
    assert (tiny * tiny).all()


def test_precision_is_never_lowered_silently():
    # The running sum passes the largest float16.
    halves = np.float16([[300] * 512 + [-300] * 511])
    model, feeds = single("MatMul", [halves, np.ones((1023, 64), np.float16)])
    assert_array_equal(run(model, **feeds)[0], np.full((1, 64), 300))
    # No type of 16 bits holds these.
    x = np.full((64, 256), 1 + 2**-20, np.float32)
    model, feeds = single("MatMul", [x, np.eye(256, dtype=np.float32)])
    assert_array_equal(run(model, **feeds)[0], x)


def test_dynamic_quantisation_takes_one_scale_for_the_whole_batch():
    model = parse(
        """(float[N,2] x) => (y) {
            codes, scale, zero = DynamicQuantizeLinear(x) sums = MatMulInteger(codes, w, zero)
            real = Cast<to=1>(sums) y = Mul(real, scale) }""",
        w=np.eye(2, dtype=np.int8),
    )
    assert_allclose(run(model, x=floats([[0.4, 2.55]])).y, [[0.4, 2.55]], rtol=1e-6)
    assert_allclose(run(model, x=floats([[0.4, 2.55], [0, 255]])).y, [[0, 3], [0, 255]], rtol=1e-6)
