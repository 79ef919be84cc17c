"""Each rewrite leaves the steps that it should, and each near miss keeps its meaning."""

import math

import graphmill
import numpy as np
import pytest

from tests.support.nets import Net


@pytest.fixture
def net():
    return Net()


@pytest.fixture
def steps(net, tmp_path):
    """Checks the outputs against ONNX Runtime, and gives the steps that do more than copy."""
    return lambda *ys: [step for step in net.check(tmp_path / "net.onnx", ys) if not step.operation.startswith("Copy")]


@pytest.fixture
def operations(steps):
    return lambda *ys: [step.operation for step in steps(*ys)]


def batch_norm(net, x):
    scale, bias, mean, variance = net.normal(4, x.shape[1])
    return net("BatchNormalization", x, scale, bias, mean, np.abs(variance) + 0.5)


def layer_norm(net, x, axes, keep=True):
    centred = x - x.reduce("Mean", axes, keep)
    return centred / net("Sqrt", (centred**2.0).reduce("Mean", axes, keep) + 1e-5)


def test_dead_repeated_and_constant_work_leaves_no_step(net, operations):
    x = net.input(4, 8)
    net("Exp", x)
    y = net("Tanh", x * 1.0) + net("Tanh", x + 0.0) + net("Sqrt", np.abs(net.normal(8)))
    assert operations(y) == ["Map(Tanh Add Add)"]


def test_a_convolution_takes_its_padding_batch_norm_residual_and_activation(net, steps):
    x = net.input(1, 16, 9, 9)
    convolved = net("Conv", x.pad(2, 1, 1).pad(3, 1, 1), net.normal(16, 16, 3, 3), net.normal(16))
    (step,) = steps(net("Relu", batch_norm(net, convolved) + x))
    assert step.operation == "Conv(Add Add Max)"
    assert {node.name for node in net.nodes if node.op_type != "Pad"} <= set(step.sources)


@pytest.mark.parametrize("stride", [1, 2])
def test_batch_norm_scales_each_group_of_a_transposed_convolution(net, operations, stride):
    y = net("ConvTranspose", net.input(1, 6, 12, 12), net.normal(6, 2, 3, 3), group=2, strides=[stride] * 2)
    assert operations(net("Relu", batch_norm(net, y))) == ["Conv(Add Max)"]


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_a_pool_reads_zero_padding(net, steps, pool):
    x = net.input(value=-1 - np.abs(net.normal(1, 2, 7)))
    steps(net(pool, x.pad(2, 2, 2), kernel_shape=[3], pads=[1, 1]))


def test_an_output_inside_a_pattern_or_among_the_inputs_is_delivered(net, steps):
    x = net.input(1, 4, 6)
    convolved = net("Conv", x, net.normal(4, 4, 3))
    normalised = batch_norm(net, convolved)
    gate = net("Sigmoid", normalised)
    steps(x, convolved, gate, normalised * gate)


def test_lossy_casts_stay(net, steps):
    steps(net.input(value=np.float32([-0.1, 0.9, 1.5])).cast(np.int32).cast(np.bool_))


def test_a_quotient_that_is_rounded_stays_exact(net, steps):
    steps(net("Floor", net.input(value=np.arange(64, dtype=np.float32) * 41) / 41.0))


ACTIVATIONS = {
    "Gelu": lambda net, x: x * (net("Erf", x / math.sqrt(2)) + 1.0) * 0.5,
    "GeluTanh": lambda net, x: 0.5 * x * (1.0 + net("Tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x**3.0))),
    "Silu": lambda net, x: net("Sigmoid", x) * x,
    "HardSwish": lambda net, x: x * net("Clip", x + 3.0, 0.0, 6.0) / 6.0,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_is_one_instruction_of_an_epilogue(net, operations, name):
    x = net.input(5, 8) @ net.normal(8, 8) + net.normal(8)
    assert operations(ACTIVATIONS[name](net, x)) == [f"MatMul(Add {name})"]


def test_a_norm_takes_its_scale_and_bias(net, operations):
    assert operations(layer_norm(net, net.input(3, 5, 8), [2]) * net.normal(8) + net.normal(8)) == ["Norm"]


def test_statistics_that_broadcast_along_other_axes_are_no_norm(net, operations):
    assert "Norm" not in operations(layer_norm(net, net.input(6, 6), [1], keep=False))


def test_a_scale_that_enlarges_the_shape_stays_outside_a_norm(net, operations):
    assert operations(layer_norm(net, net.input(1, 8), [1]) * net.normal(3, 8)) == ["Norm", "Map(Mul)"]


def test_a_softmax_is_recognised(net, operations):
    x = net.input(3, 9)
    powers = net("Exp", x - x.reduce("Max", [1]))
    assert operations(powers / powers.reduce("Sum", [1])) == ["Softmax"]


@pytest.mark.parametrize("guarded", [False, True])
def test_attention_treats_a_wholly_masked_row_as_the_model_does(net, operations, guarded):
    x = net.input(2, 5, 16)
    q, k, v = ((x @ net.normal(16, 16, scale=0.2)).reshape(2, 5, 2, 8).permute(0, 2, 1, 3) for _ in range(3))
    mask = net.input(value=np.triu(np.full([5, 5], -np.inf, np.float32)))
    weights = net("Softmax", q @ k.permute(0, 1, 3, 2) / 3.0 + mask)
    if guarded:
        weights = net("Where", net("IsNaN", weights), 0.0, weights)
    assert operations(weights @ v) == ["MatMul", "Attention"]


def test_one_hot_times_a_matrix_is_a_lookup(net, operations):
    values = net.input(value=np.arange(-3, 9).reshape(-1, 1))
    rows = net("Equal", values, np.arange(6)).cast(np.float32) @ net.normal(6, 16)
    assert operations(net("Tanh", rows + net.normal(16))) == ["Map(Clamp)", "Gather"]


def test_only_what_a_slice_keeps_is_computed(net, steps):
    y = net("Relu", net("Conv", net.input(1, 4, 100), net.normal(4, 4, 3)))
    y = net("Conv", y, net.normal(8, 4, 3)).slice(2, 50, 60).slice(1, 0, 2)
    assert [step.flops for step in steps(y)] == [2 * 12 * 4 * 12, 2 * 12 * 2 * 10]


def test_taps_that_are_zero_or_meet_only_padding_are_dropped(net, steps):
    weights = np.pad(net.normal(4, 2, 3, 10), [(0, 0), (0, 0), (0, 0), (4, 6)])
    (step,) = steps(net("Conv", net.input(1, 2, 1, 24), weights, pads=[1, 0, 1, 0]))
    assert step.flops == 2 * (2 * 10) * 4 * 5


def test_assignments_to_slices_need_no_scatter(net, operations):
    x = net.input(4, 6, 3)
    for start in (0, 2):
        indices = np.stack(np.meshgrid(range(4), range(start, start + 2), indexing="ij"), axis=-1)
        x = net("ScatterND", x, indices, net("Tanh", net.input(4, 2, 3)))
    assert operations(x) == ["Map(Tanh)", "Map(Tanh)"]


def test_a_convolution_reads_unfolded_channels_in_place(net, steps):
    indices = np.add.outer(range(3), range(20))
    unfolded = net("Gather", net.input(1, 8, 20).pad(2, 1, 1), indices, axis=2).reshape(1, 24, 20)
    (step,) = steps(net("Conv", unfolded, net.normal(16, 24, 1)))
    assert step.activation_bytes == 4 * 20 * (8 + 16)


def test_narrow_recurrent_layers_share_one_loop(net, operations):
    w, r, b = net.normal(2, 12, 5), net.normal(2, 12, 4), net.normal(2, 24)
    results = net("GRU", net.input(20, 1, 5), w, r, b, results=2, hidden_size=4, direction="bidirectional")
    assert operations(*results).count("Recurrent") == 1


def test_a_dilated_window_over_a_short_chunk_computes_only_its_taps(net, steps):
    x = net("Tanh", net("Conv", net.input(1, 4, 2 + 400 + 8), net.normal(4, 4, 3)))
    first, _ = steps(net("Conv", x, net.normal(4, 4, 3), dilations=[200]))
    assert first.flops == 2 * 12 * 4 * (3 * 8)


@pytest.mark.parametrize(
    ("shape", "weights", "pads"),
    [
        ([1, 128, 400], [128, 128, 5], [0, 0]),
        ([2, 128, 301, 1], [192, 128, 6, 1], [5, 0, 0, 0]),
        ([1, 8, 30, 203], [8, 8, 3, 41], [1, 20, 1, 20]),
        ([2, 10, 150, 33], [12, 10, 48, 3], [7, 0, 50, 2]),
        ([1, 16, 3000], [16, 16, 64], [63, 0]),
    ],
)
def test_a_long_filter_needs_fewer_multiplications(net, steps, shape, weights, pads):
    y = net("Conv", net.input(*shape), net.normal(*weights), net.normal(weights[0]), pads=pads)
    direct = 2 * math.prod(y.shape) * math.prod(weights[1:])
    assert sum(step.flops for step in steps(net("Relu", y))) < 0.7 * direct


@pytest.mark.parametrize(("shape", "taps"), [([1, 32, 32, 32], [3, 3]), ([1, 16, 3000], [64])])
def test_a_partial_convolution_counts_its_mask_exactly(net, tmp_path, shape, taps):
    mask = np.ones(shape, np.float32)
    mask[(..., *(slice(size // 4 + 1, size * 2 // 3) for size in shape[2:]))] = 0
    count = net("Conv", net.input(value=mask), np.ones([shape[1], shape[1], *taps]))
    given = graphmill.compile(net.save(tmp_path / "net.onnx", [count])).context().run(net.feeds)[count.name]
    windows = np.lib.stride_tricks.sliding_window_view(mask.sum(1, keepdims=True), taps, range(2, len(shape)))
    np.testing.assert_array_equal(given, np.broadcast_to(windows.sum(tuple(range(-len(taps), 0))), given.shape))


@pytest.mark.parametrize(("error", "taps"), [(0, 64), (1e-5, 127)])
def test_a_fourier_basis_needs_half_the_multiplications(net, steps, error, taps):
    angles = np.outer(range(65), range(128)) * 2 * np.pi / 128
    basis = np.concatenate([np.cos(angles), -np.sin(angles)]) * np.hanning(129)[:-1]
    basis[70, 9] += error
    y = net("Conv", net.input(2, 1, 256), basis[:, None], strides=[64], pads=[64, 3])
    assert sum(step.flops for step in steps(y)) == 2 * taps * math.prod(y.shape)


@pytest.mark.parametrize(("kind", "pads"), [("MaxPool", [1, 0, 0, 1]), ("AveragePool", [0, 0, 0, 0])])
def test_a_pool_of_few_channels_is_elementwise(net, operations, kind, pads):
    y = net(kind, net.input(2, 3, 20, 41) - 5.0, kernel_shape=[2, 3], strides=[1, 2], pads=pads)
    assert "Pool" not in operations(y)


def test_a_pool_of_a_whole_image_is_a_reduction(net, operations):
    assert operations(net("AveragePool", net.input(1, 3, 20, 30), kernel_shape=[20, 30])) == ["Reduce"]
