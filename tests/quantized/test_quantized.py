"""Quantised products run on their own kernels, keep their weights small, and agree with NumPy or ONNX Runtime."""

import graphmill
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper


def save(path, nodes, inputs, constants):
    described = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    weights = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "graph", described, [helper.make_empty_tensor_value_info("y")], weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def reference(path, inputs):
    """Unoptimised, since its fused integer kernels saturate on AVX2."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options).run(None, inputs)[0]


def run(path, inputs, threads=1):
    context = graphmill.compile(path).context(threads)
    return context.run(inputs)["y"], {step.kernel for step in context.steps()}


def codes(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture(params=["sse4.2", "avx2", ""] if graphmill.instruction_set() != "neon" else [""], autouse=True)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("GRAPHMILL_MAX_ISA", request.param)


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


@pytest.mark.parametrize("weight", [127, -128])
def test_neighbouring_products_do_not_saturate(tmp_path, weight):
    inputs = {"a": np.full((7, 4096), 255, np.uint8)}
    node = helper.make_node("MatMulInteger", ["a", "b"], ["y"])
    found, _ = run(save(tmp_path / "m.onnx", [node], inputs, {"b": np.full((4096, 20), weight, np.int8)}), inputs)
    assert (found == 255 * weight * 4096).all()


@pytest.mark.parametrize("seed", range(8))
def test_integer_conv_is_exact(tmp_path, seed):
    rng = np.random.default_rng(seed)
    axes, groups = 1 + seed % 3, 1 + seed % 2
    taps, strides, dilations = (rng.integers(1, 4, axes).tolist() for _ in range(3))
    window = {
        "strides": strides,
        "dilations": dilations,
        "pads": rng.integers(0, 3, 2 * axes).tolist(),
        "group": groups,
    }
    inputs = {"x": codes(rng, np.uint8, (2, 20 * groups, *rng.integers(7, 12, axes)))}
    constants = {"w": codes(rng, np.int8, (9 * groups, 20, *taps)), "x_zero": np.uint8(77), "w_zero": np.int8(seed)}
    node = helper.make_node("ConvInteger", ["x", "w", "x_zero", "w_zero"], ["y"], **window)
    found, kernels = run(save(tmp_path / "m.onnx", [node], inputs, constants), inputs)
    assert "integer gemm" in kernels
    # The sums stay far below 2^24, so float32 is exact.
    centred = {"x": inputs["x"] - np.float32(77)}
    node = helper.make_node("Conv", ["x", "w"], ["y"], **window)
    expected = reference(save(tmp_path / "f.onnx", [node], centred, {"w": constants["w"] - np.float32(seed)}), centred)
    np.testing.assert_array_equal(found, expected)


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
    assert "integer gemm" in kernels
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
