"""NeuralNetwork files: the rank-5 convention, the layers of older converters, narrow weights and refusals."""

import copy

import graphmill
import numpy as np
import pytest
from coremltools.models.neural_network import quantization_utils as quantization
from coremltools.proto import Model_pb2, NeuralNetwork_pb2

from tests.coreml.building import assert_near, compiled, new_network, run
from tests.support.arrays import assert_close, normal
from tests.support.one_node import by_onnx

X = normal(4, 6, 8)
ENDS = {"name": "layer", "input_name": "x", "output_name": "y"}
PAIR = {"name": "layer", "input_names": ["x", "z"], "output_name": "y"}
LAST = X.transpose(1, 2, 0)


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


RANK_5 = {
    "flatten": (lambda b: b.add_flatten(mode=0, **ENDS), X.reshape(-1, 1, 1)),
    "flatten last": (lambda b: b.add_flatten(mode=1, **ENDS), LAST.reshape(-1, 1, 1)),
    "reshape": (lambda b: b.add_reshape(target_shape=(1, 3, 2, 32), mode=0, **ENDS), X.reshape(3, 2, 32)),
    "reshape last": (
        lambda b: b.add_reshape(target_shape=(1, 3, 2, 32), mode=1, **ENDS),
        LAST.reshape(2, 32, 3).transpose(2, 0, 1),
    ),
    "permute": (lambda b: b.add_permute(dim=(0, 3, 1, 2), **ENDS), X.transpose(2, 0, 1)),
    "permute to a sequence": (
        lambda b: b.add_permute(dim=(3, 1, 2, 0), **ENDS),
        X.transpose(2, 0, 1)[:, None, ..., None],
    ),
    "repeat": (lambda b: b.add_sequence_repeat(nrep=2, **ENDS), np.stack([X, X])[:, None]),
    "split": (lambda b: b.add_split("layer", "x", ["first", "y"]), X[2:]),
    "crop": (lambda b: b.add_crop("layer", 1, 2, 3, 0, [0, 0], ["x"], "y"), X[:, 3:, 1:-2]),
    "slice": (lambda b: b.add_slice(axis="height", start_index=1, end_index=-1, stride=2, **ENDS), X[:, 1:-1:2]),
    "softmax": (lambda b: b.add_softmax(**ENDS), np.exp(X) / np.exp(X).sum(0)),
    "bias": (lambda b: b.add_bias(b=normal(4), shape_bias=[4], **ENDS), X + normal(4)[:, None, None]),
    "scale": (
        lambda b: b.add_scale(
            W=normal(6, 8), b=normal(1), has_bias=True, shape_scale=[1, 6, 8], shape_bias=[1], **ENDS
        ),
        X * normal(6, 8) + normal(1),
    ),
    "unary": (lambda b: b.add_unary(mode="exp", shift=1, scale=0.5, **ENDS), np.exp(X / 2 + 1)),
    "mvn": (lambda b: b.add_mvn(**ENDS), normalized(X, (0, 1, 2))),
    "centring": (
        lambda b: b.add_mvn(across_channels=False, normalize_variance=False, **ENDS),
        X - X.mean((1, 2), keepdims=True),
    ),
    "inner product": (
        lambda b: b.add_inner_product(
            W=normal(3, 192), b=normal(3), input_channels=192, output_channels=3, has_bias=True, **ENDS
        ),
        (normal(3, 192) @ X.ravel() + normal(3)).reshape(3, 1, 1),
    ),
    "argmax": (lambda b: b.add_reduce(axis="C", mode="argmax", **ENDS), X.argmax(0)[None]),
    "l1": (lambda b: b.add_reduce(axis="HW", mode="L1", **ENDS), np.abs(X).sum((1, 2), keepdims=True)),
    "sum of logs": (
        lambda b: b.add_reduce(axis="W", mode="logsum", epsilon=9, **ENDS),
        np.log(X + 9).sum(2, keepdims=True),
    ),
    "constant": (lambda b: b.add_load_constant("layer", "y", normal(2, 3, 4), (2, 3, 4)), normal(2, 3, 4)),
    "same, heavy first": (
        lambda b: b.add_pooling(
            height=3,
            width=3,
            stride_height=2,
            stride_width=2,
            layer_type="MAX",
            padding_type="SAME",
            same_padding_asymmetry_mode="TOP_LEFT_HEAVY",
            **ENDS,
        ),
        by_onnx("MaxPool", X[None], kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_LOWER")[0],
    ),
}


@pytest.mark.parametrize("name", RANK_5)
def test_rank_5(name):
    add, expected = RANK_5[name]
    network = new_network({"x": X.shape}, exact=False)
    add(network)
    assert_near(*run(compiled(network.spec), X), expected)


A, B = normal(5), normal(5, seed=1)
EXACT = {
    "average": (lambda b: b.add_elementwise(mode="AVE", **PAIR), A, B, (A + B) / 2),
    "cosine": (
        lambda b: b.add_elementwise(mode="COS", **PAIR),
        A.reshape(5, 1, 1),
        B.reshape(5, 1, 1),
        [[[A @ B / np.linalg.norm(A) / np.linalg.norm(B)]]],
    ),
    "crop like": (lambda b: b.add_crop("layer", 0, 0, 0, 0, [1, 2], ["x", "z"], "y"), X, X[:, :3, :4], X[:, 1:4, 2:6]),
    "broadcast like": (lambda b: b.add_broadcast_to_like(**PAIR), A, normal(2, 5), [A, A]),
    "reshape like": (lambda b: b.add_reshape_like(**PAIR), X, normal(24, 8), X.reshape(24, 8)),
    "slice by size": (lambda b: b.add_slice_by_size(axis=1, size=2, **PAIR), X, np.array([3], "f"), X[:, 3:5]),
    "triangle": (lambda b: b.add_lower_triangular(k=1, **ENDS), X, A, np.tril(X, 1)),
    "pad to a size": (
        lambda b: b.add_constant_pad("layer", ["x"], "y", 1.0, True, [0, 0, 9, 0, 0, 4]),
        X,
        A,
        np.pad(X, [(0, 0), (3, 0), (0, 0)], constant_values=1),
    ),
    "layer norm": (
        lambda b: b.add_layer_normalization(normalized_shape=[8], gamma=normal(8), beta=X[0, 0], **ENDS),
        X,
        A,
        normalized(X, 2) * normal(8) + X[0, 0],
    ),
    "embedding": (
        lambda b: b.add_embedding(W=normal(3, 5), b=A[:3], input_dim=5, output_channels=3, has_bias=True, **ENDS),
        np.array([4, 1], "f").reshape(2, 1, 1, 1),
        A,
        (normal(3, 5).T[[4, 1]] + A[:3]).reshape(2, 3, 1, 1),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_layers_that_only_the_builder_writes(name):
    add, x, z, expected = EXACT[name]
    network = new_network({"x": x.shape, "z": z.shape})
    add(network)
    assert_near(*run(compiled(network.spec), x, z), expected)


def test_a_counted_loop():
    network = new_network({"x": (5,)})
    network.add_copy("start", "x", "y")
    body = type(network)(nn_spec=network.add_loop("loop", max_iterations=3).loop.bodyNetwork)
    body.add_add_broadcastable("add", ["y", "x"], "sum")
    body.add_copy("keep", "sum", "y")
    assert_near(*run(compiled(network.spec), A), A * 4)


def test_a_rank_5_lstm_takes_one_step_or_a_sequence():
    w, r, b, peep, steps = normal(4, 3, 5), normal(4, 3, 3), normal(4, 3), normal(3, 3), normal(6, 2, 5)
    network = new_network({"x": (5,)}, exact=False)
    network.spec.description.output[0].type.multiArrayType.shape.append(3)
    options = {"inner_activation": "SIGMOID_HARD", "output_all": True, "forget_bias": True, "cell_clip_threshold": 0.6}
    network.add_unilstm("layer", list(r), list(w), list(b), 3, 5, ["x"], ["y"], peep=list(peep), **options)

    def gate(index, x, h, c, shift=0):
        return np.clip((x @ w[index].T + h @ r[index].T + b[index] + peep[index] * c + shift) * 0.2 + 0.5, 0, 1)

    h = c = np.zeros((2, 3))
    expected = []
    for x in steps:
        c = (gate(1, x, h, c, 1) * c + gate(0, x, h, c) * np.tanh(x @ w[3].T + h @ r[3].T + b[3])).clip(-0.6, 0.6)
        expected.append(h := gate(2, x, h, c) * np.tanh(c))
    assert_near(*run(compiled(network.spec), steps[0, 0]), expected[0][0])
    graph = compiled(network.spec, shapes={"x": (None, None, 5, 1, 1)})
    assert_near(*run(graph, steps[..., None, None]), np.array(expected)[..., None, None])


MODES = {
    "linear": "_linear_quantization",
    "linear_symmetric": "_linear_quantization_symmetric",
    "linear_lut": "_lookup_table_quantization_linear",
}


def layered():
    network = new_network({"x": (4, 6, 8)}, exact=False)
    common = {"stride_height": 1, "stride_width": 1, "border_mode": "valid", "groups": 1, "has_bias": True}
    network.add_convolution(
        "conv", 4, 16, 3, 3, W=normal(3, 3, 4, 16), b=normal(16), input_name="x", output_name="a", **common
    )
    network.add_convolution(
        "up", 16, 5, 2, 2, W=normal(2, 2, 16, 5), b=normal(5), is_deconv=True, input_name="a", output_name="b", **common
    )
    network.add_inner_product("dense", normal(200, 175), normal(200), 175, 200, True, "b", "y")
    return network.spec


@pytest.mark.parametrize(
    ("bits", "mode"),
    [(16, "linear"), (8, "linear"), (8, "linear_symmetric"), (5, "linear"), (4, "linear_lut"), (1, "linear")],
)
def test_narrow_weights(bits, mode):
    spec = quantization._quantize_spec_weights(layered(), bits, MODES[mode])
    plain = copy.deepcopy(spec)
    if bits < 16:
        quantization._dequantize_nn_spec(plain.neuralNetwork)

    def values(stored, *shape):
        return np.array(stored.floatValue or np.frombuffer(stored.float16Value, np.float16), "f").reshape(shape)

    conv, up, dense = (getattr(layer, layer.WhichOneof("layer")) for layer in plain.neuralNetwork.layers)
    x = by_onnx("Conv", X[None], values(conv.weights, 16, 4, 3, 3), values(conv.bias, 16))
    x = by_onnx("ConvTranspose", x, values(up.weights, 16, 5, 2, 2), values(up.bias, 5))
    expected = values(dense.weights, 200, 175) @ x.ravel() + values(dense.bias, 200)
    graph = compiled(spec)
    np.testing.assert_allclose(run(graph, X)[0].ravel(), expected, atol=1e-5 * np.abs(expected).max())
    assert len(bytes(graph)) < 200 * 175 * bits / 8 + 20000


def test_signed_weights():
    codes = (normal(3, 5) * 40).astype(np.int8)
    network = new_network({"x": (5,)})
    options = {"int_8_dynamic_quantize": True, "is_quantized_weight": True, "quant_scale": np.array([0.25])}
    network.add_inner_product("layer", codes.tobytes(), None, 5, 3, False, "x", "y", **options)
    assert_near(*run(compiled(network.spec), A), codes @ A / 4)


def test_a_regressor():
    spec = Model_pb2.Model(specificationVersion=1)
    network = new_network({"x": (5,)}, exact=False)
    network.add_activation(non_linearity="TANH", **ENDS)
    spec.description.CopyFrom(network.spec.description)
    spec.neuralNetworkRegressor.layers.extend(network.spec.neuralNetwork.layers)
    assert_near(*run(compiled(spec), A), np.tanh(A).reshape(5, 1, 1))


def test_every_layer_of_the_schema_is_known_by_its_own_name():
    refused = {"custom": "custom layer", "loopBreak": "loopBreak", "loopContinue": "loopContinue"}
    for field in NeuralNetwork_pb2.NeuralNetworkLayer.DESCRIPTOR.oneofs_by_name["layer"].fields:
        spec = new_network({"x": (5,)}).spec
        getattr(spec.neuralNetwork.layers.add(name="layer", input=["absent"], output=["y"]), field.name).SetInParent()
        with pytest.raises(graphmill.Error, match=refused.get(field.name, rf"\({field.name}\): .* 'absent'")):
            compiled(spec)


def test_other_kinds_of_model_are_refused_by_name():
    for field in Model_pb2.Model.DESCRIPTOR.oneofs_by_name["Type"].fields:
        if not field.name.startswith(("neuralNetwork", "mlProgram")):
            spec = Model_pb2.Model(specificationVersion=1)
            getattr(spec, field.name).SetInParent()
            with pytest.raises(graphmill.UnsupportedError, match=f"(?i)of the kind {field.name},"):
                compiled(spec)


def test_a_network_can_be_cut_before_a_custom_layer():
    network = new_network({"x": (5,)})
    network.add_activation("first", "RELU", "x", "middle")
    network.add_custom("second", ["middle"], ["y"], NeuralNetwork_pb2.CustomLayerParams(className="Mystery"))
    with pytest.raises(graphmill.UnsupportedError, match="the custom layer Mystery at node 'second'"):
        compiled(network.spec)
    assert_near(*run(compiled(network.spec, outputs=["middle"]), A), A.clip(0))


def test_short_weights_name_their_layer():
    spec = layered()
    spec.neuralNetwork.layers[0].convolution.weights.floatValue.pop()
    with pytest.raises(graphmill.Error, match=r"layer 'conv' \(convolution\): .* shape \[16, 4, 3, 3\]"):
        compiled(spec)


def test_a_truncated_or_empty_file_is_named(tmp_path):
    whole, path = layered().SerializeToString(), tmp_path / "model.mlmodel"
    for size in (1, 9, 60, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(graphmill.Error, match=r"model\.mlmodel' is not a valid Core ML model: it is truncated"):
            graphmill.compile(path)
    for content, cause in [(b"", "it is empty"), (b"version https://git-lfs", "Git LFS pointer")]:
        path.write_bytes(content)
        with pytest.raises(graphmill.Error, match=cause):
            graphmill.compile(path)


def test_damage_gives_a_graph_or_an_error():
    generator, refusals = np.random.default_rng(0), 0
    for add, _ in RANK_5.values():
        network = new_network({"x": X.shape}, exact=False)
        add(network)
        for _ in range(30):
            data = bytearray(network.spec.SerializeToString())
            data[generator.integers(min(len(data), 120))] = generator.integers(256)
            try:
                graphmill.compile(bytes(data))
            except graphmill.Error:
                refusals += 1
    assert refusals > 200


@pytest.mark.parametrize(("size", "channels"), [(1, 600), (2, 96)])
def test_large_products_with_float16_weights(size, channels):
    """They are decoded a block at a time, whether or not the CPU then multiplies in pairs."""
    x, w = normal(1, channels, 20, 17), normal(300, channels, size, size).astype(np.float16).astype("f")
    network = new_network({"x": x.shape, "z": (150, channels * size * size)}, ["y", "product"])
    network.add_convolution(
        "conv", channels, 300, size, size, 1, 1, "valid", 1, w.transpose(2, 3, 1, 0), None, False, False, None, "x", "y"
    )
    network.add_inner_product("dense", w.reshape(300, -1), None, w[0].size, 300, False, "z", "product")
    z = normal(150, w[0].size)
    results = run(compiled(quantization._quantize_spec_weights(network.spec, 16, MODES["linear"])), x, z)
    for actual, expected in zip(results, [by_onnx("Conv", x, w), z @ w.reshape(300, -1).T], strict=True):
        assert_close(actual, expected)
