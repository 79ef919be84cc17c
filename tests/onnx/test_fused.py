"""The com.microsoft operators that ONNX Runtime's optimiser leaves in models."""

import numpy as np
import pytest

from tests.onnx.checks import check, onnx_runtime
from tests.support.arrays import integers, normal
from tests.support.one_node import single

X = normal(2, 5, 16)
PADDING = np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
ANGLES = [np.cos(normal(12, 8)), np.sin(normal(12, 8))]


def fused(operator, inputs, *arguments, **attributes):
    return single(f"com.microsoft.{operator}", inputs, *arguments, **attributes)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes"),
    [
        ("Gelu", [X], {}),
        ("BiasGelu", [X, normal(16)], {}),
        ("FastGelu", [X, normal(16)], {}),
        ("QuickGelu", [X], {}),
        ("FusedMatMul", [X, normal(2, 3, 16)], {"transB": 1, "alpha": 0.5}),
        ("FusedMatMul", [normal(5, 2, 16), normal(2, 5, 3)], {"transA": 1, "transBatchA": 1}),
        ("FusedGemm", [X[0], normal(16, 3), normal(3)], {"activation": "LeakyRelu", "activation_alpha": 0.3}),
        ("FusedConv", [X, normal(4, 5, 3), normal(4), normal(2, 4, 14)], {"activation": "Relu"}),
        ("FusedConv", [X, normal(4, 5, 3)], {"activation": "Clip", "activation_params": [-1.0, 2.0]}),
        ("Range", [np.int64(2), np.int64(9)], {}),
        ("GridSample", [normal(1, 2, 4, 4), normal(1, 3, 3, 2)], {"mode": "bilinear"}),
        ("RotaryEmbedding", [normal(2, 5, 32), integers(0, 12, 2, 5), *ANGLES], {}),
        ("RotaryEmbedding", [normal(2, 2, 5, 16), [3], *ANGLES], {"interleaved": 1}),
        ("RotaryEmbedding", [normal(2, 5, 48), [0], *ANGLES], {"rotary_embedding_dim": 16, "num_heads": 2}),
    ],
)
def test_simple_fusions(operator, inputs, attributes):
    check(*fused(operator, inputs, **attributes))


@pytest.mark.parametrize(
    ("operator", "vectors"), [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
)
def test_norms_of_sums(operator, vectors):
    inputs = [X, normal(2, 5, 16, seed=1), *(normal(16, seed=seed) for seed in range(vectors))]
    check(*fused(operator, inputs, ["y", "", "", "sum"], dynamic=(0, 1)))


def test_simplified_layer_norm():
    check(*single("SimplifiedLayerNormalization", [X, normal(16)]))


@pytest.mark.parametrize("places", [None, integers(0, 9, 2, 5, dtype=np.int32)])
def test_embeddings(places):
    tokens = [integers(0, 20, 2, 5, dtype=np.int32), PADDING]
    tables = [normal(20, 8), normal(9, 8), normal(2, 8), normal(8), normal(8, seed=1)]
    check(*fused("EmbedLayerNormalization", [*tokens, *tables, PADDING, places], 3, dynamic=(0, 1, 7)))


@pytest.mark.parametrize(
    "mask", [None, PADDING, np.int32([5, 3]), np.int32([5, 4, 0, 1]), PADDING[:, None].repeat(5, 1)]
)
def test_attention_masks(mask):
    inputs = [X, normal(16, 40) / 4, normal(40), mask, None, normal(1, 2, 5, 5)]
    dynamic = (0,) if mask is None else (0, 3)
    check(*fused("Attention", inputs, dynamic=dynamic, num_heads=2, qkv_hidden_sizes=[16, 16, 8]))


def test_causal_attention_with_a_past():
    inputs = [X, normal(16, 48) / 4, normal(48), None, normal(2, 2, 2, 3, 8)]
    check(*fused("Attention", inputs, 2, dynamic=(0, 4), num_heads=2, unidirectional=1))


@pytest.mark.parametrize(
    ("inputs", "outputs", "attributes"),
    [
        ([X, normal(2, 5, 16, seed=1), normal(2, 5, 8), normal(40), PADDING, normal(2, 1, 5, 5)], 1, {"scale": 0.2}),
        ([X, normal(2, 2, 7, 8), normal(2, 2, 7, 8, seed=1), normal(48)], 1, {}),
        ([X, X, -X, normal(48), None, None, normal(2, 2, 3, 8), normal(2, 2, 3, 8, seed=1)], 3, {"unidirectional": 1}),
    ],
)
def test_multi_head_attention(inputs, outputs, attributes):
    check(*fused("MultiHeadAttention", inputs, outputs, num_heads=2, **attributes))


def test_packed_heads_act_as_separate_ones():
    packed = normal(2, 5, 2, 3, 8)
    q, k, v = (packed[:, :, :, i].reshape(2, 5, 16) for i in range(3))
    expected = onnx_runtime(*fused("MultiHeadAttention", [q, k, v], num_heads=2))
    for inputs in ([packed], [q, packed[:, :, :, 1:]]):
        check(*fused("MultiHeadAttention", inputs, num_heads=2), reference=lambda *_: expected)


@pytest.mark.parametrize(("batch", "length", "past"), [(2, 5, 0), (2, 1, 6), (1, 3, 4)])
@pytest.mark.parametrize("attributes", [{}, {"do_rotary": 1}, {"local_window_size": 2, "softcap": 2.0}])
@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention(batch, length, past, attributes, packed):
    fresh = [normal(batch, length, 64), normal(batch, length, 32), normal(batch, length, 32, seed=1)]
    cache = [normal(batch, 2, past, 16), normal(batch, 2, past, 16, seed=1)]
    lengths = [np.full(batch, past + length - 1, np.int32), np.int32(past + length)]
    inputs = [*([np.concatenate(fresh, 2), None, None] if packed else fresh), *cache, *lengths]
    inputs += ANGLES if "do_rotary" in attributes else []
    dynamic = [i for i, x in enumerate(inputs[:7]) if x is not None]
    check(*fused("GroupQueryAttention", inputs, 3, dynamic=dynamic, num_heads=4, kv_num_heads=2, **attributes))


def test_group_norm_with_channels_last():
    x, scale, bias = normal(2, 3, 5, 6), normal(6), normal(6, seed=1)
    groups = x.reshape(2, 15, 2, 3)
    unit = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = unit.reshape(x.shape) * scale + bias
    check(*fused("GroupNorm", [x, scale, bias], groups=2, activation=1), reference=lambda *_: [y / (1 + np.exp(-y))])
