"""Eight threads with a context each get the same results. See threads.cpp."""

import subprocess

import graphmill
import pytest

MODELS = {
    "gtcrn/gtcrn.onnx": {},
    "silero-vad/silero_vad.onnx": {"input": [2, 288], "state": [2, 2, 128]},
    "yunet/yunet_n_dynamic.onnx": {"input": [2, 3, 96, 96]},
}


@pytest.mark.parametrize("file", MODELS)
def test_threads_share_a_graph(build, models, tmp_path, file):
    graphmill.compile(models / file, tmp_path / "graph", shapes=MODELS[file])
    done = subprocess.run(
        [build / "tests/api/threads", tmp_path / "graph"], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stderr) == (0, "")
