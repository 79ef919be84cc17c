"""Writes models in ONNX's text format, and compares their results with a reference's."""

import numpy as np
import onnx
import onnxruntime
from graphmill import onnx_backend
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int64, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)


def parse(graph, opset=21, functions="", **constants):
    """`graph` is "(inputs) => (outputs) { nodes }"."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    model = parser.parse_model(f"{header} main {graph} {functions}")
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    return model


def single(operator, inputs, outputs=1, opset=21, dynamic=(0,), **attributes):
    """A model of one node, and what to feed it. The inputs at the positions `dynamic` have no fixed sizes.

    The others are constants, or are skipped if they are None.
    """
    domain, _, name = operator.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    arrays = {name: np.asarray(x) for name, x in zip(names, inputs, strict=True) if name}
    feeds = {names[i]: arrays.pop(names[i]) for i in dynamic}
    results = [f"y{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), [1] if x.shape == (1,) else [None] * x.ndim
        )
        for name, x in feeds.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attributes)],
        "single",
        declared,
        [onnx.ValueInfoProto(name=name) for name in results if name],
        [numpy_helper.from_array(x, name) for name, x in arrays.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feeds


def run(model, **feeds):
    return onnx_backend.run_model(model, feeds)


def onnx_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def evaluator(model, feeds):
    return ReferenceEvaluator(model).run(None, feeds)


def assert_same(results, expected, tolerance=2e-5):
    """Floats may differ by `tolerance` of the largest. Integers may differ by its whole part."""
    assert len(results) == len(expected)
    for result, wanted in zip(results, expected, strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance * largest)
        else:
            assert np.abs(result.astype(np.int64) - wanted.astype(np.int64)).max(initial=0) <= int(tolerance)


def check(model, *runs, reference=onnx_runtime, tolerance=2e-5):
    """Feeds each of `runs` in turn to one context, with and without optimisation."""
    expected = [reference(model, feeds) for feeds in runs]
    for optimize in ("none", "speed"):
        prepared = onnx_backend.prepare(model, optimize=optimize)
        for feeds, wanted in zip(runs, expected, strict=True):
            assert_same(prepared.run(feeds), wanted, tolerance)
