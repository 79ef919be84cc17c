"""Magika on its makers' published cases.

The model takes a variance as E[x^2] - E[x]^2, which cancels on inputs that are mostly padding. Its published float32
scores, like ONNX Runtime's, are therefore up to 1e-3 from the true ones, which come here from evaluating it in float64.
"""

import base64
import gzip
import json

import graphmill
import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from tools.zoo import signals
from tools.zoo.reference import relative_error


# Quick forms of two operators, for this model's shapes.
class Conv(OpRun):
    def _run(self, x, weights, **_):
        taps = weights.shape[2]
        length = x.shape[2] - taps + 1
        products = (weights[:, :, tap, 0].copy() @ x[:, :, tap : tap + length, 0] for tap in range(taps))
        return (sum(products)[..., None],)


class GlobalMaxPool(OpRun):
    def _run(self, x):
        return (x.max(axis=2, keepdims=True),)


def evaluate_in_float64(path, features):
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype(float), tensor.name))
    for node in model.graph.node:
        if node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.FLOAT:
            node.attribute[0].i = onnx.TensorProto.DOUBLE
    evaluator = ReferenceEvaluator(model, new_ops=[Conv, GlobalMaxPool])
    return np.concatenate([evaluator.run(None, {"bytes": row[None]})[0] for row in features]).astype(np.float32)


def test_labels_and_scores(models):
    folder = models / "magika"
    labels = json.loads((folder / "config.min.json").read_text())["target_labels_space"]
    packed = (folder / "standard_v3_3-inference_examples_by_content.json.gz").read_bytes()
    # The shortest files never reach the network.
    examples = [each for each in json.loads(gzip.decompress(packed)) if each["prediction"]["dl"] != "undefined"]
    assert len(examples) > 100
    features = np.concatenate([signals.magika_features(base64.b64decode(each["content_base64"])) for each in examples])

    scores = graphmill.compile(folder / "model.onnx").context().run({"bytes": features})["target_label"]
    assert [labels[best] for best in scores.argmax(axis=1)] == [each["prediction"]["dl"] for each in examples]
    exact = evaluate_in_float64(folder / "model.onnx", features)
    assert relative_error(scores, exact) <= 1e-4
    published = np.float32([each["prediction"]["score"] for each in examples])
    assert relative_error(exact.max(axis=1), published) <= 1e-3
