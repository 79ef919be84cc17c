"""Writes models in ONNX's text format, and compares their results with a reference's."""

import numpy as np
from graphmill import onnx_backend
from onnx.reference import ReferenceEvaluator

from tools.zoo import authoring
from tools.zoo.reference import OnnxRuntime


def parse(graph, opset=21, functions="", **constants):
    """`graph` is "(inputs) => (outputs) { nodes }"."""
    return authoring.parse(f"main {graph} {functions}", opset, **constants)


def run(model, **feeds):
    return onnx_backend.run_model(model, feeds)


def onnx_runtime(model, feeds):
    return list(OnnxRuntime(model).run(feeds).values())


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
