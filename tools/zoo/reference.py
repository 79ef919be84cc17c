"""What a model's outputs should be, and how far off others are."""

import copy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from tools.zoo.signals import Array, Arrays


def _spell_out_final_sigmoids(graph: onnx.GraphProto) -> None:
    """ONNX Runtime's Sigmoid is good to an absolute 1e-7, which is too coarse to judge an output that is all near 0."""
    outputs = {output.name for output in graph.output}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Sigmoid" and node.output[0] in outputs:
            x, y = node.input[0], node.output[0]
            steps = [
                onnx.helper.make_node("Constant", [], [f"{y}.1"], value=onnx.numpy_helper.from_array(np.ones((), "f"))),
                onnx.helper.make_node("Neg", [x], [f"{y}.neg"]),
                onnx.helper.make_node("Exp", [f"{y}.neg"], [f"{y}.exp"]),
                onnx.helper.make_node("Add", [f"{y}.exp", f"{y}.1"], [f"{y}.sum"]),
            ]
            node.CopyFrom(onnx.helper.make_node("Reciprocal", [f"{y}.sum"], [y]))
            for step in reversed(steps):
                graph.node.insert(index, step)


class OnnxRuntime:
    """With its optimiser off, which also keeps it from fused integer kernels that saturate on AVX2."""

    def __init__(self, source: Path | bytes | onnx.ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        model = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
        self._session = onnxruntime.InferenceSession(model, options)

    def run(self, inputs: Arrays) -> Arrays:
        names = [output.name for output in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, inputs), strict=True))


class Reference(OnnxRuntime):
    """For whole models, whose outputs may be faint scores."""

    def __init__(self, source: Path | onnx.ModelProto) -> None:
        model = copy.deepcopy(source) if isinstance(source, onnx.ModelProto) else onnx.load(source)
        _spell_out_final_sigmoids(model.graph)
        super().__init__(model)


def relative_error(actual: Array, expected: Array) -> float:
    """In the L2 norm. It is infinite for a wrong shape or type, or a NaN."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    difference = np.linalg.norm(actual.astype(np.float64) - expected)
    error = difference / max(np.linalg.norm(expected.astype(np.float64)), np.float64(1e-30))
    return float(np.nan_to_num(error, nan=np.inf))
