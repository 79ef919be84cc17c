"""Quantised products run on their own kernels, keep their weights small, and agree with NumPy or ONNX Runtime."""

from itertools import starmap

import graphmill
import numpy as np
import onnx
import pytest
from onnx import helper

from tools.zoo.authoring import Nodes, assemble, port
from tools.zoo.reference import OnnxRuntime, relative_error

pytestmark = pytest.mark.usefixtures("each_instruction_set")


def save(path, nodes, inputs, constants):
    onnx.save(assemble(nodes, starmap(port, inputs.items()), ["y"], constants, opset=21), path)
    return path


def reference(path, inputs):
    return OnnxRuntime(path).run(inputs)["y"]


def run(path, inputs, threads=1):
    context = graphmill.compile(path).context(threads)
    return context.run(inputs)["y"], {step.kernel for step in context.steps()}


def codes(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("seed", range(12))
def test_integer_matmul_is_exact(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.integers(1, [120, 1500, 300])
    a_type, b_type = [np.uint8, np.int8][seed % 2], [np.uint8, np.int8][seed // 2 % 2]
    inputs = {"a": codes(rng, a_type, (2, rows, depth)), "a_zero": codes(rng, a_type, ())}
    constants = {"b": codes(rng, b_type, (depth, columns)), "b_zero": codes(rng, b_type, [(), columns][seed % 3 == 0])}
    values = {name: np.asarray(array, np.int64) for name, array in (inputs | constants).items()}
    if seed >= 8:
        inputs, constants = inputs | constants, {}
    inputs = {name: np.asarray(array) for name, array in inputs.items()}
    node = helper.make_node("MatMulInteger", ["a", "b", "a_zero", "b_zero"], ["y"])
    found, kernels = run(save(tmp_path / "m.onnx", [node], inputs, constants), inputs, 1 + seed % 3)
    assert "integer gemm" in kernels
    np.testing.assert_array_equal(found, (values["a"] - values["a_zero"]) @ (values["b"] - values["b_zero"]))


@pytest.mark.parametrize("pair", [(127, 127), (-128, -128), (64, 64), (-64, -64), (65, 64), (-128, -1), (-128, 0)])
def test_neighbouring_products_do_not_saturate(tmp_path, pair):
    inputs, b = {"a": np.full((7, 4096), 255, np.uint8)}, np.ones((4096, 20), np.int8)
    b[-2:, -1] = pair
    node = helper.make_node("MatMulInteger", ["a", "b"], ["y"])
    found, _ = run(save(tmp_path / "m.onnx", [node], inputs, {"b": b}), inputs)
    assert (found == 255 * b.sum(0)).all()


def check_integer_conv(tmp_path, rng, x_shape, w_shape, kernel, **window):
    x_type, w_type = rng.choice([np.uint8, np.int8], 2)
    inputs = {"x": codes(rng, x_type, x_shape)}
    w = codes(rng, w_type, w_shape) // rng.choice([1, 2]).astype(w_type)
    w_zero = [np.zeros((), w_type), codes(rng, w_type, ()), codes(rng, w_type, w_shape[0])][rng.integers(3)]
    constants = {"w": w, "x_zero": codes(rng, x_type, ()), "w_zero": w_zero}
    node = helper.make_node("ConvInteger", ["x", "w", "x_zero", "w_zero"], ["y"], **window)
    found, kernels = run(save(tmp_path / "m.onnx", [node], inputs, constants), inputs, rng.choice([1, 3]))
    assert kernel in kernels
    centred = {"x": inputs["x"] - np.float32(constants["x_zero"])}
    node = helper.make_node("Conv", ["x", "w"], ["y"], **window)
    # By one hexadecimal digit of the weights at a time, the sums stay below 2^24, so float32 is exact.
    high, low = (
        reference(save(tmp_path / "f.onnx", [node], centred, {"w": digits}), centred).astype(np.int64)
        for digits in np.divmod((w.T - w_zero.astype(np.float32)).T, 16)
    )
    np.testing.assert_array_equal(found, 16 * high + low)


def random_window(rng, axes):
    strides, dilations = (rng.choice([1, 1, 2, 3], axes).tolist() for _ in range(2))
    return {
        "strides": strides,
        "dilations": dilations,
        "pads": (rng.integers(0, 3, 2 * axes) * rng.integers(2)).tolist(),
    }


@pytest.mark.parametrize("seed", range(24))
def test_integer_conv_is_exact(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes, groups, channels = 1 + seed % 3, rng.choice([1, 1, 3]), rng.choice([1, 3, 6, 16, 20])
    taps = rng.integers(1, 4, axes)
    taps[0] = max(taps[0], -(-8 // channels))
    x_shape = (2, channels * groups, *(3 * taps - 2 + rng.integers(0, [900, 30, 6][axes - 1], axes)))
    w_shape = (rng.choice([4, 9, 32, 70]) * groups, channels, *taps)
    check_integer_conv(tmp_path, rng, x_shape, w_shape, "integer conv", group=groups, **random_window(rng, axes))


@pytest.mark.parametrize(("x_shape", "w_shape"), [((1, 96, 17, 19), (200, 96, 3, 3)), ((1, 64, 3, 3), (600, 64, 3, 3))])
def test_integer_conv_of_many_weights_is_exact(tmp_path, x_shape, w_shape):
    for seed in range(3):
        check_integer_conv(tmp_path, np.random.default_rng(seed), x_shape, w_shape, "integer conv")


@pytest.mark.parametrize("seed", range(16))
def test_integer_depthwise_conv_is_exact(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes, channels = 2 + (seed % 4 == 0), rng.choice([8, 21, 32, 80])
    taps = [*rng.integers(2, 6, axes - 1), [3, 5, 7, 1, 9][seed % 5]]
    x_shape = (2, channels, *(3 * np.array(taps) - 2 + rng.integers(0, 40 // axes**2, axes)))
    window = random_window(rng, axes)
    check_integer_conv(tmp_path, rng, x_shape, (channels, 1, *taps), "integer depthwise", group=channels, **window)


class Layers(Nodes):
    """Builds a model as quantisers write it. Its scales are powers of two, so that every runtime rounds alike."""

    def __init__(self, rng, dtype):
        super().__init__()
        self.rng, self.dtype = rng, dtype

    def quantisation(self, scale):
        return np.float32(scale), self.dtype(np.iinfo(self.dtype).min + self.rng.integers(40, 200))

    def rounded(self, x, quantisation):
        return self("DequantizeLinear", self("QuantizeLinear", x, *quantisation), *quantisation)

    def conv(self, x, shape, **attributes):
        scales = np.float32(2) ** self.rng.integers(-10, -7, shape[0]).astype(np.float32)
        weights = self("DequantizeLinear", codes(self.rng, np.int8, shape), scales, axis=0)
        bias = self.rng.integers(-64, 64, shape[0]).astype(np.float32) / 64
        return self("Conv", x, weights, bias, pads=[shape[2] // 2] * 4, **attributes)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("channels", [24, 83])
def test_activations_stay_bytes_from_layer_to_layer(tmp_path, dtype, channels):
    net = Layers(np.random.default_rng(channels), dtype)
    x = net.rounded("x", net.quantisation(1 / 32))
    pooled = net.quantisation(1 / 64)
    x = net.rounded(net("Relu", net.conv(x, (channels, 3, 3, 3))), pooled)
    skip = x = net.rounded(net("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), pooled)
    x = net("Clip", net.conv(x, (channels, 1, 3, 3), group=channels), np.float32(0), np.float32(1.3))
    x = net.conv(net.rounded(x, net.quantisation(1 / 64)), (channels, channels, 1, 1))
    x = net("Relu", net("Add", skip, net.rounded(x, net.quantisation(1 / 32))))
    x = net.conv(net.rounded(x, net.quantisation(1 / 16)), (10, channels, 3, 3))
    net("Abs", net.rounded(x, net.quantisation(1 / 8)), result="y")
    inputs = {"x": net.rng.standard_normal((2, 3, 21, 30), np.float32)}
    path = save(tmp_path / "m.onnx", net.nodes, inputs, net.constants)
    found, kernels = run(path, inputs)
    assert kernels <= {"integer conv", "integer depthwise", "map", "copy"}
    np.testing.assert_array_equal(found, reference(path, inputs))


def test_a_quantised_conv_streams(tmp_path):
    rng = np.random.default_rng(0)
    inputs = {"x": codes(rng, np.uint8, (1, 6, 50))}
    constants = {"w": codes(rng, np.int8, (20, 6, 5)) // 2, "zero": np.uint8(77)}
    node = helper.make_node("ConvInteger", ["x", "w", "zero"], ["y"], pads=[3, 2], strides=[2])
    path = save(tmp_path / "m.onnx", [node], inputs, constants)
    stream = graphmill.compile(path, shapes={"x": (1, 6, None)}, stream_axes={"x": 2}).stream()
    pieces = [*(stream.push({"x": chunk}) for chunk in np.split(inputs["x"], [1, 2, 9, 30], 2)), stream.flush()]
    np.testing.assert_array_equal(np.concatenate([piece["y"] for piece in pieces], 2), reference(path, inputs))


@pytest.mark.parametrize("by_channel", [False, True])
@pytest.mark.parametrize(
    ("operator", "x_shape", "w_shape", "axis", "attributes"),
    [("MatMul", (3, 17, 96), (96, 40), 1, {}), ("Conv", (2, 32, 9, 11), (24, 32, 3, 3), 0, {"pads": [1, 1, 1, 1]})],
)
def test_a_product_of_dequantised_operands(tmp_path, operator, x_shape, w_shape, axis, attributes, by_channel):
    rng = np.random.default_rng(0)
    shape = w_shape[axis] if by_channel else ()
    inputs = {"x": rng.standard_normal(x_shape, np.float32)}
    constants = {
        "x_scale": np.float32(0.03),
        "x_zero": np.uint8(120),
        "w": codes(rng, np.int8, w_shape),
        "w_scale": rng.uniform(0.01, 0.02, shape).astype(np.float32),
        "w_zero": rng.integers(-3, 3, shape, np.int8),
    }
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "x_scale", "x_zero"], ["codes"]),
        helper.make_node("DequantizeLinear", ["codes", "x_scale", "x_zero"], ["left"]),
        helper.make_node("DequantizeLinear", ["w", "w_scale", "w_zero"], ["right"], axis=axis),
        helper.make_node(operator, ["left", "right"], ["product"], **attributes),
        helper.make_node("Relu", ["product"], ["y"]),
    ]
    path = save(tmp_path / "m.onnx", nodes, inputs, constants)
    found, kernels = run(path, inputs)
    assert {"MatMul": "integer gemm", "Conv": "integer conv"}[operator] in kernels
    assert relative_error(found, reference(path, inputs)) < 1e-6


def check_coded(path, inputs, count, bits_for_each):
    found, kernels = run(path, inputs, threads=2)
    assert "coded gemm" in kernels
    assert relative_error(found, reference(path, inputs)) < 1e-6
    graphmill.compile(path, path.with_suffix(".gmill"))
    assert path.with_suffix(".gmill").stat().st_size * 8 < count * bits_for_each


@pytest.mark.parametrize("rows", [1, 70])
@pytest.mark.parametrize(("bits", "block", "has_zeros"), [(4, 32, False), (4, 128, True), (8, 64, True)])
def test_block_quantised_weights_stay_small(tmp_path, rows, bits, block, has_zeros):
    rng = np.random.default_rng(0)
    depth, columns = 760, 300
    blocks = -(-depth // block)
    inputs = {"a": rng.standard_normal((rows, depth), np.float32)}
    constants = {
        "b": codes(rng, np.uint8, (columns, blocks, block * bits // 8)),
        "scales": rng.uniform(0.01, 0.02, (columns, blocks)).astype(np.float32),
    }
    if has_zeros:
        constants["zeros"] = codes(rng, np.uint8, (columns, blocks * bits // 8))
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    node = helper.make_node("MatMulNBits", ["a", *constants], ["y"], domain="com.microsoft", **sizes)
    check_coded(save(tmp_path / "m.onnx", [node], inputs, constants), inputs, depth * columns, bits + 1.5)


@pytest.mark.parametrize("scale", [1, 1e-6])
def test_float16_weights_stay_small_and_keep_their_denormals(tmp_path, scale):
    rng = np.random.default_rng(0)
    inputs = {"a": rng.standard_normal((5, 333), np.float32)}
    constants = {"b": (rng.standard_normal((333, 250)) * scale).astype(np.float16)}
    nodes = [
        helper.make_node("Cast", ["b"], ["wide"], to=onnx.TensorProto.FLOAT),
        helper.make_node("MatMul", ["a", "wide"], ["y"]),
    ]
    check_coded(save(tmp_path / "m.onnx", nodes, inputs, constants), inputs, 333 * 250, 17.5)
