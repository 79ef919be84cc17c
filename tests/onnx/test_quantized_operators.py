"""Quantised operators. Where ONNX Runtime rounds to codes in its own way, they may differ by one."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.onnx.checks import assert_same, check, onnx_runtime, parse, run
from tests.support.arrays import integers, normal
from tests.support.one_node import single

SCALE, ZERO = np.float32(0.05), np.uint8(120)
UNIT = [SCALE, ZERO]
WIDE = [np.float32(0.9), np.uint8(131)]


def codes(*shape, seed=0):
    return integers(0, 256, *shape, dtype=np.uint8, seed=seed)


def scales(*shape):
    return np.abs(normal(*shape)) / 100 + np.float32(0.001)


@pytest.mark.parametrize("depth", [258, 259, 4386, 4387, 20000])
def test_integer_products_are_exact_at_any_depth(depth):
    a, b = 255 - codes(2, depth) % 4, (codes(depth, 3) % 4 - 128).astype(np.int8)
    model, feeds = single("MatMulInteger", [a, b, None, np.int8(127)])
    assert_same(run(model, **feeds), [a.astype(np.int32) @ (b.astype(np.int32) - 127)])


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        (
            "QLinearConv",
            [
                codes(1, 40, 6, 6),
                *UNIT,
                codes(4, 20, 3, 3),
                scales(4),
                np.full(4, ZERO),
                *WIDE,
                np.int32([9, -900, 0, 5000]),
            ],
            {"group": 2, "pads": [1] * 4},
        ),
        ("QLinearMatMul", [codes(2, 3, 40), *UNIT, codes(40, 5), scales(5), codes(5), *WIDE], {}),
        (
            "com.microsoft.QLinearConv",
            [codes(1, 6, 6, 3), *UNIT, codes(4, 3, 3, 3), scales(1), ZERO, *WIDE],
            {"channels_last": 1},
        ),
        (
            "com.microsoft.QGemm",
            [codes(3, 40), *UNIT, codes(5, 40), scales(5), codes(5), np.int32([1, 2, 3, 4, 5000]), *WIDE],
            {"transB": 1, "alpha": 0.5},
        ),
        ("com.microsoft.QLinearAdd", [codes(3, 4), *UNIT, codes(4), *UNIT, *UNIT], {}),
        ("com.microsoft.QLinearMul", [codes(3, 4), *UNIT, codes(4), *UNIT, *WIDE], {}),
        ("com.microsoft.QLinearSigmoid", [codes(50), *UNIT, np.float32(1 / 256), np.uint8(0)], {}),
        ("com.microsoft.QLinearLeakyRelu", [codes(50), *UNIT, *UNIT], {"alpha": 0.2}),
        ("com.microsoft.QLinearSoftmax", [codes(2, 3, 4), *UNIT, np.float32(1 / 256), np.uint8(0)], {"axis": 1}),
        (
            "com.microsoft.QLinearAveragePool",
            [codes(1, 6, 6, 3), *UNIT, *UNIT],
            {"kernel_shape": [3, 2], "channels_last": 1},
        ),
        ("com.microsoft.QLinearGlobalAveragePool", [codes(2, 3, 4, 4), *UNIT, *UNIT], {}),
        ("com.microsoft.QLinearConcat", [*UNIT, codes(2, 3), *UNIT, codes(2, 1), *WIDE], {"axis": -1}),
        ("com.microsoft.QLinearWhere", [codes(9) > 99, codes(9), *UNIT, codes(9, seed=1), *WIDE, *WIDE], {}),
    ],
)
def test_operators_on_codes(operator, inputs, attributes):
    model, feeds = single(operator, inputs, dynamic=(2 if "Concat" in operator else 0,), **attributes)
    if "Softmax" in operator:
        model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
    check(model, feeds, tolerance=1)


@pytest.mark.parametrize(
    ("operator", "inputs"),
    [
        ("DynamicQuantizeMatMul", [normal(2, 3, 40), codes(40, 5), scales(5), codes(5), normal(5)]),
        ("MatMulIntegerToFloat", [codes(2, 3, 40), codes(40, 5), SCALE, scales(5), ZERO, codes(5), normal(5)]),
        ("QGemm", [codes(3, 40), *UNIT, codes(40, 5), scales(5), codes(5)]),
    ],
)
def test_products_that_give_floats(operator, inputs):
    check(*single(f"com.microsoft.{operator}", inputs))


def test_quantized_attention():
    inputs = [codes(2, 5, 8), codes(8, 24), normal(24), SCALE, scales(24), np.int32([5, 3]), ZERO, codes(24)]
    check(*single("com.microsoft.QAttention", inputs, num_heads=2))


def test_quantized_embeddings():
    tables = [codes(20, 8), codes(9, 8), codes(2, 8), codes(8), codes(8, seed=1)]
    tokens = [integers(0, 20, 2, 5, dtype=np.int32), integers(0, 2, 2, 5, dtype=np.int32)]
    inputs = [*tokens, *tables, np.ones((2, 5), np.int32), *scales(5), *codes(5)]
    check(*single("com.microsoft.QEmbedLayerNormalization", inputs, 2))


def test_a_quantized_lstm_is_the_lstm_of_its_weights():
    x, w, r, scale, zero = normal(5, 2, 3), codes(2, 3, 16), codes(2, 4, 16), scales(2, 16), codes(2, 16)
    layout = {"hidden_size": 4, "direction": "bidirectional"}
    real = [((np.float32(c) - zero[:, None]) * scale[:, None]).swapaxes(1, 2) for c in (w, r)]
    plain, feeds = single("LSTM", [x, *real], 3, **layout)
    quantized, _ = single(
        "com.microsoft.DynamicQuantizeLSTM", [x, w, r, *[None] * 5, scale, zero, scale, zero], 3, **layout
    )
    check(quantized, feeds, reference=lambda *_: onnx_runtime(plain, feeds))


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", [False, True])
def test_weights_in_blocks(bits, zeros):
    inputs = [normal(2, 3, 80), codes(6, 3, 4 * bits), scales(6, 3), codes(6, -(-3 * bits // 8)) if zeros else None]
    check(*single("com.microsoft.MatMulNBits", [*inputs, None, normal(6)], K=80, N=6, bits=bits, block_size=32))


@pytest.mark.parametrize("kind", [0, 1], ids=["fp4", "nf4"])
def test_weights_from_bitsandbytes(kind):
    inputs = [normal(2, 3, 41), codes(144), scales(18)]
    check(*single("com.microsoft.MatMulBnb4", inputs, K=41, N=7, block_size=16, quant_type=kind), tolerance=2e-6)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_table_in_blocks(bits, zeros):
    inputs = [codes(7, 8 * bits), integers(-7, 7, 2, 3), scales(7, 4), codes(7, bits // 2) if zeros else None]
    check(*single("com.microsoft.GatherBlockQuantized", inputs, dynamic=(1,), bits=bits, block_size=16))


@pytest.mark.parametrize(("element", "low"), [(TensorProto.INT4, -8), (TensorProto.UINT4, 0)])
def test_four_bit_constants_and_activations(element, low):
    model = parse(
        """(float[N] x) => (float[] y, float[] z) {
            q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero)
            z = DequantizeLinear(w, scale, zero) }""",
        scale=np.float32(0.2),
    )
    model.graph.initializer.append(helper.make_tensor("zero", element, [], [3]))
    model.graph.initializer.append(helper.make_tensor("w", element, [15], range(low, low + 15)))
    check(model, {"x": normal(99) * 2})
