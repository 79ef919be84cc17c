"""Eight threads with a context each, under ThreadSanitizer. Its build is slow, so `./dev test --threads` runs this."""

import subprocess

import graphmill
import pytest

from tests.support.small_models import LAYERS

pytestmark = pytest.mark.thread_sanitizer

MODELS = {
    "gtcrn/gtcrn.onnx": {},
    "silero-vad/silero_vad.onnx": {"input": [2, 288], "state": [2, 2, 128]},
    "yunet/yunet_n_dynamic.onnx": {"input": [2, 3, 96, 96]},
}


def run_threads(build, *arguments):
    return subprocess.run([build / "tests/api/threads", *arguments], capture_output=True, text=True, check=False)


@pytest.mark.parametrize("file", MODELS)
def test_threads_share_a_graph(build, models, tmp_path, file):
    graphmill.compile(models / file, tmp_path / "graph", shapes=MODELS[file])
    done = run_threads(build, tmp_path / "graph")
    assert (done.returncode, done.stderr) == (0, "")


def test_threads_that_share_a_context_are_caught(build, tmp_path):
    graphmill.compile(LAYERS, tmp_path / "graph", shapes={"x": [2, 24]})
    assert "data race" in run_threads(build, "--plant-race", tmp_path / "graph").stderr
