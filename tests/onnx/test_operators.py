"""What ONNX's own tests leave out: dynamic shapes, older opsets, larger sizes and combinations of attributes."""

import itertools
import math
import random

import numpy as np
import pytest
from graphmill import onnx_backend

from tests.onnx.checks import assert_same, check, evaluator, parse, run
from tests.support.arrays import integers, normal
from tests.support.one_node import single

SEEDS = range(40)


def random_windows(rng, rank):
    kernel = [rng.randint(1, 4) for _ in range(rank)]
    return {
        "kernel_shape": kernel,
        "strides": [rng.randint(1, 3) for _ in range(rank)],
        "dilations": [rng.randint(1, 2) for _ in range(rank)],
        "pads": [rng.randrange(size) for size in kernel * 2],
    }


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_convolutions(operator, seed):
    rng = random.Random(seed)
    rank, group, inputs, outputs = (
        rng.randint(1, 3),
        rng.choice([1, 1, 3]),
        rng.choice([1, 2, 9]),
        rng.choice([1, 5, 17]),
    )
    attributes = random_windows(rng, rank)
    if operator == "ConvTranspose":
        attributes["output_padding"] = [rng.randrange(stride) for stride in attributes["strides"]]
    leading = (outputs * group, inputs) if operator == "Conv" else (inputs * group, outputs)
    x = normal(2, inputs * group, *(rng.randint(7, 10) for _ in range(rank)))
    operands = [x, normal(*leading, *attributes["kernel_shape"]), normal(outputs * group)]
    check(*single(operator, operands, group=group, **attributes))


@pytest.mark.parametrize("seed", SEEDS)
def test_pools(seed):
    rng = random.Random(seed)
    rank = rng.randint(1, 3)
    attributes = random_windows(rng, rank) | {"ceil_mode": rng.randint(0, 1)}
    x = normal(2, 3, *(rng.randint(7, 10) for _ in range(rank)))
    check(*single("MaxPool", [x], 2, storage_order=rng.randint(0, 1), **attributes))
    check(*single("AveragePool", [x], count_include_pad=rng.randint(0, 1), **attributes))
    check(*single("LpPool", [x], p=rng.randint(1, 3), **attributes))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("sampling", ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
@pytest.mark.parametrize("target", [[np.float32([1, 1, 2, 0.6])], [None, [2, 3, 4, 16]]], ids=["scales", "sizes"])
def test_resize(mode, sampling, target):
    model, feeds = single(
        "Resize", [normal(2, 3, 7, 11), None, *target], mode=mode, coordinate_transformation_mode=sampling
    )
    check(model, feeds, {"x0": normal(2, 3, 5, 13)})


def test_slices_of_every_kind_as_constants_and_as_inputs():
    x = normal(5)
    bounds = [-(2**63), -6, -5, -1, 0, 2, 5, 2**63 - 1]
    live = onnx_backend.prepare(single("Slice", [x, [0], [0], [0], [1]], dynamic=(0, 1, 2, 4))[0])
    for start, end, step in itertools.product(bounds, bounds, [1, 2, -1, -3]):
        # Unlike NumPy, ONNX starts a backward slice no earlier than the first element.
        expected = [x[max(start, -5) : end : step]]
        assert_same(live.run([x, *np.array([[start], [end], [step]])]), expected)
        assert_same(run(single("Slice", [x, [start], [end], [0], [step]])[0], x0=x), expected)


@pytest.mark.parametrize(
    ("operator", "opset", "inputs", "attributes"),
    [
        ("Clip", 7, [], {"min": -0.5}),
        ("Pad", 7, [], {"pads": [0, 1, 2, 0, 0, 0, -1, 3], "value": 2.0}),
        ("Pad", 7, [], {"pads": [0, 0, 2, 1, 0, 0, 1, 3], "mode": "reflect"}),
        ("Slice", 9, [], {"starts": [1, -3], "ends": [99, -1], "axes": [1, 3]}),
        ("Upsample", 7, [], {"scales": [1.0, 1.0, 2.0, 1.5], "mode": "linear"}),
        ("Upsample", 9, [np.float32([1, 1, 2.5, 3])], {}),
        ("Resize", 10, [np.float32([1, 1, 0.6, 0.7])], {}),
        ("Unsqueeze", 11, [], {"axes": [-1, 1]}),
        ("ReduceL2", 11, [], {"axes": [3, 1], "keepdims": 0}),
        ("LogSoftmax", 11, [], {"axis": 2}),
        ("Hardmax", 11, [], {}),
        ("GroupNormalization", 21, [normal(4), normal(4, seed=1)], {"num_groups": 2}),
        ("BatchNormalization", 7, [normal(4, 5, 6, seed=i) ** 2 for i in range(4)], {"spatial": 0}),
        ("LRN", 13, [], {"size": 3, "alpha": 0.5}),
    ],
)
def test_older_opsets(operator, opset, inputs, attributes):
    check(*single(operator, [normal(2, 4, 5, 6), *inputs], opset=opset, **attributes))


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("operator", "attributes"),
    [
        ("LSTM", {}),
        ("LSTM", {"peepholes": True}),
        ("LSTM", {"clip": 0.5, "input_forget": 1}),
        ("GRU", {}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "activations": ["HardSigmoid", "Softsign"]}),
        ("GRU", {"clip": 0.5}),
        ("RNN", {"activations": ["Relu"]}),
        ("RNN", {"activations": ["Softsign"]}),
    ],
)
def test_recurrent_layers_on_sequences_of_unequal_lengths(operator, attributes, direction):
    sides, gates, attributes = (
        2 if direction == "bidirectional" else 1,
        {"LSTM": 4, "GRU": 3, "RNN": 1}[operator],
        dict(attributes),
    )
    if "activations" in attributes:
        attributes |= {"activations": attributes["activations"] * sides}
    if "HardSigmoid" in attributes.get("activations", ()):
        attributes |= {"activation_alpha": [0.3] * sides, "activation_beta": [0.4] * sides}
    weights = [normal(sides, gates * 5, 3), normal(sides, gates * 5, 5) / 2, normal(sides, gates * 10)]
    states = [normal(sides, 3, 5, seed=seed) for seed in range(2 if operator == "LSTM" else 1)]
    peepholes = [normal(sides, 15)] if attributes.pop("peepholes", False) else []
    inputs = [normal(6, 3, 3), *weights, np.int32([6, 2, 4]), *states, *peepholes]
    check(*single(operator, inputs, 1 + len(states), dynamic=(0, 4), direction=direction, hidden_size=5, **attributes))


@pytest.mark.parametrize("length", [1, 2, 7, 12, 64, 97, 400, 512, 960])
@pytest.mark.parametrize("lines", [1, 19])
def test_fourier_transforms(length, lines):
    def transform(x, *size, **attributes):
        model, feeds = single("DFT", [x, *size], **attributes)
        return run(model, **feeds)

    def parts(z):
        return np.stack([z.real, z.imag], -1).astype(np.float32)

    x = normal(lines, length, 2)
    real, z = x[..., :1], x[..., 0].astype(np.float64) + 1j * x[..., 1]
    assert_same(transform(x), [parts(np.fft.fft(z))], 2e-6)
    assert_same(transform(x, inverse=1), [parts(np.fft.ifft(z))], 2e-6)
    assert_same(transform(real, length + 3, onesided=1), [parts(np.fft.rfft(z.real, length + 3))], 2e-6)
    assert_same(transform(parts(np.fft.rfft(z.real)), length, inverse=1, onesided=1), [real], 2e-6)


def test_short_time_fourier_transform():
    model, feeds = single("STFT", [normal(2, 1000, 1), 160, np.hanning(400).astype(np.float32), 400])
    check(model, feeds, {"x0": normal(1, 400, 1)}, tolerance=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(("axis", "count"), [(1, 1), (1, 5), (1, 300), (0, 2), (1, 0)])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_breaks_ties_by_position(dtype, axis, count, largest):
    check(
        *single(
            "TopK", [integers(-20, 20, 3, 300, dtype=dtype), [count]], 2, dynamic=(0, 1), axis=axis, largest=largest
        )
    )


@pytest.mark.parametrize("attributes", [{}, {"sorted": 0}, {"axis": 0}, {"axis": 1, "sorted": 0}])
def test_unique(attributes):
    check(*single("Unique", [integers(0, 2, 30, 3, dtype=np.float32)], 4, **attributes))


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("least", [0.5, 99.0])
def test_non_max_suppression(centred, least):
    inputs = [np.abs(normal(2, 200, 4)), normal(2, 3, 200), [20], np.float32([0.3]), np.float32([least])]
    check(*single("NonMaxSuppression", inputs, dynamic=range(5), center_point_box=centred))


def test_sizes_that_depend_on_data_feed_further_work():
    model = parse(
        """(float[N,3] x) => (y, z) {
            positive = Greater(x, zero) places = NonZero(positive) rows = Transpose(places) picked = GatherND(x, rows)
            y = Softmax(picked) z = CumSum(picked, axis) }""",
        zero=np.float32(0),
        axis=0,
    )
    check(model, {"x": normal(4, 3)}, {"x": -np.ones((2, 3), np.float32)}, {"x": normal(50, 3)})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("outside", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(mode, outside, corners):
    inputs = [normal(2, 3, 6, 9), normal(2, 4, 5, 2)]
    attributes = {"mode": mode, "padding_mode": outside, "align_corners": corners}
    check(*single("GridSample", inputs, dynamic=(0, 1), **attributes))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2])
def test_regions(mode, samples):
    x, images = normal(2, 3, 12, 10), np.array([1, 0, 1])
    regions = np.float32([[0, 1, 15, 20], [-4, 3, 5, 30], [6, 6, 7, 6.5]])
    attributes = {"output_height": 2, "output_width": 3, "sampling_ratio": samples, "mode": mode, "spatial_scale": 0.5}
    check(*single("RoiAlign", [x, regions, images], dynamic=(0, 1, 2), **attributes))
    boxes = np.float32(np.c_[images, regions])
    check(*single("MaxRoiPool", [x, boxes], dynamic=(0, 1), pooled_shape=[2, 3], spatial_scale=0.5))


def test_deformable_convolution():
    inputs = [normal(2, 4, 7, 6), normal(6, 2, 3, 2), normal(2, 24, 4, 5), normal(6), normal(2, 12, 4, 5)]
    attributes = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 1, 1], "dilations": [1, 2]}
    check(*single("DeformConv", inputs, opset=22, dynamic=(0, 2, 4), **attributes))


def test_determinants():
    x = normal(4, 6, 6)
    x[1, 0, 0], x[2, :, 3] = 0, 0
    model, feeds = single("Det", [x])
    assert_same(run(model, **feeds), [np.linalg.det(x)])


@pytest.mark.parametrize(
    ("name", "size"),
    [("q4_0", 18), ("q4_1", 20), ("q5_0", 22), ("q5_1", 24), ("q8_0", 34), ("iq4_nl", 18), ("mxfp4", 17)],
)
def test_packed_blocks(name, size):
    blocks = integers(0, 256, 4, size, dtype=np.uint8)
    blocks[:, :4] &= 0xBB  # Keeps the scales finite.
    model, feeds = single("DequantizePacked", [blocks.ravel()], opset=29, format=f"gguf:{name}", shape=[2, 64])
    check(model, feeds, reference=evaluator, tolerance=0)


def test_random_numbers_have_their_distribution_and_never_repeat():
    model = parse(
        """(float[N] x, float[1,3] logits) => (u, v, n, b, m) {
            u = RandomUniformLike<low=-1.0, high=3.0>(x) v = RandomUniformLike<low=-1.0, high=3.0>(x)
            n = RandomNormal<shape=[40000], mean=2.0, scale=3.0>() b = Bernoulli(x)
            m = Multinomial<sample_size=40000>(logits) }"""
    )
    prepared = onnx_backend.prepare(model)
    feeds = [np.full(40000, 0.2, np.float32), np.log(np.float32([[1, 2, 7]]))]
    first, second = prepared.run(feeds), prepared.run(feeds)
    assert -1 <= first.u.min() < first.u.max() <= 3
    moments = [first.u.mean(), first.u.std(), first.n.mean(), first.n.std()]
    np.testing.assert_allclose(moments, [1, 4 / math.sqrt(12), 2, 3], atol=0.06)
    shares = [first.b.mean(), (first.n < -1).mean(), *np.bincount(first.m[0]) / 40000]
    np.testing.assert_allclose(shares, [0.2, 0.1587, 0.1, 0.2, 0.7], atol=0.01)
    assert np.abs(np.corrcoef([first.u, first.v, second.u, first.n, second.n]) - np.eye(5)).max() < 0.03


def test_half_floats_are_rounded_only_by_casts_and_at_outputs():
    model = parse(
        """(float16[N] x, float[N] w) => (y, z) {
            square = Mul(x, x) mean = ReduceMean(square) root = Sqrt(mean) y = Div(x, root)
            narrow = Cast<to=10>(w) z = Cast<to=1>(narrow) }"""
    )
    y, z = run(model, x=np.float16([300, -300]), w=np.float32([1.0001, 1e6]))
    assert (y.dtype, y.tolist(), z.tolist()) == (np.float16, [1, -1], [1, np.inf])


def test_pytorchs_atan2_is_zero_at_the_origin_but_a_plain_quotient_is_not():
    model = parse(
        """(float[N] y, float[N] x) => (phase, angle) {
            ratio = Div(y, x) angle = Atan(ratio) up = Add(angle, pi) down = Sub(angle, pi)
            above = Greater(y, zero) behind = Less(x, zero)
            turned = Where(above, up, down) phase = Where(behind, turned, angle) }""",
        zero=np.float32(0),
        pi=np.float32(np.pi),
    )
    y, x = np.float32([[0, 1, -1, 2, np.nan], [0, -2, -1, 0, 0]])
    phase, angle = run(model, y=y, x=x)
    assert_same([phase], [np.arctan2(y, x)])
    assert np.isnan(angle[0])


@pytest.mark.parametrize(
    "layer",
    [
        "@ = Slice(#, starts, ends, axes)",
        "@ = Slice(#, last, first, axes, backward)",
        "@n = Shape<start=2>(#) @f = Cast<to=1>(@n) @p = Mod<fmod=1>(@f, three) @i = Cast<to=7>(@p)"
        " @pads = Concat<axis=0>(@i, @i) @x = Pad(#, @pads, zero, axes) @ = MaxPool<kernel_shape=[3,3]>(@x)",
    ],
)
def test_sizes_stay_manageable_along_a_deep_chain(layer):
    layers = (f"{layer.replace('@', f't{i}').replace('#', f'x{i}')} x{i + 1} = Sin(t{i})" for i in range(20))
    bounds = {"starts": [1, -50], "ends": [-1, 2**62], "last": [-2, 70], "first": [0, -60], "backward": [-1, -1]}
    model = parse(
        f"(float[1,2,H,W] x0) => (x20) {{ {' '.join(layers)} }}",
        axes=[2, 3],
        three=np.float32(3),
        zero=np.float32(0),
        **bounds,
    )
    check(model, {"x0": normal(1, 2, 64, 91)}, {"x0": normal(1, 2, 77, 50)})
