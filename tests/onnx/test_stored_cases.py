"""The tests that onnx 1.21 ships as files: its node tests, and the models that it converted from PyTorch."""

import os
import re

import graphmill
import pytest
from graphmill import onnx_backend

from tests.onnx.checks import evaluator
from tests.onnx.conformance import CORRECTED, REFUSED, StoredCase, stored_results

pytestmark = pytest.mark.skipif(
    "GRAPHMILL_ONNX_DATA" not in os.environ,
    reason="GRAPHMILL_ONNX_DATA does not name the folder backend/test/data of onnx 1.21",
)


@pytest.mark.parametrize(("kind", "count"), [("pytorch-converted", 82), ("pytorch-operator", 35)])
def test_converted_models(kind, count):
    cases = StoredCase.all_of(kind)
    assert len(cases) == count
    for case in cases:
        case.run(onnx_backend)


def test_each_node_test_passes_or_is_refused_or_has_been_corrected():
    cases = StoredCase.all_of("node")
    passed = stored_results(onnx_backend, cases)
    assert (len(passed), len(cases)) == (1409, 1440)
    for case in cases:
        # test_conformance.py shows the fault in the data of the inverse transforms.
        if case.name in passed or case.name in ("test_dft_inverse", "test_dft_inverse_opset19"):
            continue
        if cause := next((cause for prefix, cause in REFUSED.items() if case.name.startswith(prefix)), None):
            with pytest.raises(graphmill.UnsupportedError, match=cause):
                case.run(onnx_backend)
        else:
            assert any(re.fullmatch(pattern, case.name) for pattern in CORRECTED), case.name
            feeds = {port.name: x for port, x in zip(case.model.graph.input, case.tensors("input"), strict=True)}
            case.compare(evaluator(case.model, feeds), onnx_backend.run_model(case.model, feeds))
