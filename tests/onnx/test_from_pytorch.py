"""The models that ONNX converted from PyTorch, with their published results."""

import os
from pathlib import Path

import onnx
import pytest
from graphmill import onnx_backend
from onnx.backend.test.runner import Runner


def tensors(folder, kind):
    return [onnx.numpy_helper.to_array(onnx.load_tensor(path)) for path in sorted(folder.glob(f"{kind}_*.pb"))]


@pytest.mark.parametrize(("kind", "count"), [("pytorch-converted", 82), ("pytorch-operator", 35)])
def test_converted_models(kind, count):
    if "GRAPHMILL_ONNX_DATA" not in os.environ:
        pytest.skip("GRAPHMILL_ONNX_DATA does not name the folder backend/test/data of onnx 1.21")
    folders = sorted(Path(os.environ["GRAPHMILL_ONNX_DATA"], kind).glob("*/test_data_set_0"))
    assert len(folders) == count
    for folder in folders:
        results = onnx_backend.run_model(onnx.load(folder.parent / "model.onnx"), tensors(folder, "input"))
        Runner.assert_similar_outputs(tensors(folder, "output"), results, 1e-3, 1e-7, str(folder))
