"""How the command and the Python package choose oneDNN."""

import subprocess
import sys

import graphmill
import onnx
import pytest

from tests.support.arrays import assert_outputs_close, normal
from tools.bench.kernels import Layer
from tools.zoo.reference import OnnxRuntime

PADDED = Layer((4, 7, 7), 64, 64, 3)
PLAIN = Layer((14, 14), 64, 64, 3)


@pytest.fixture(autouse=True)
def _widest_kernels(monkeypatch):
    """The choice depends on them."""
    monkeypatch.delenv("GRAPHMILL_MAX_ISA", raising=False)


@pytest.fixture
def save(tmp_path):
    def save(layer, dynamic=False):
        model = layer.model()
        if dynamic:
            model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "frames"
        onnx.save(model, tmp_path / "layer.onnx")
        return tmp_path / "layer.onnx"

    return save


def uses_onednn(context, path, shape):
    """Also checks the result."""
    inputs = {"x": normal(*shape)}
    assert_outputs_close(context.run(inputs), OnnxRuntime(path).run(inputs), 1e-5)
    return "onednn" in {step.kernel for step in context.steps()}


@pytest.mark.parametrize(
    ("layer", "backend", "expected"),
    [
        (PADDED, "auto", True),
        (PADDED, "none", False),
        (PLAIN, "auto", False),
        (PLAIN, "onednn", True),
        (Layer((9, 11), 12, 20, 4, stride=2, transposed=True), "onednn", True),
    ],
)
def test_the_choice(save, layer, backend, expected):
    path = save(layer)
    assert uses_onednn(graphmill.compile(path).context(backend=backend), path, layer.shape) == expected


def test_the_choice_follows_the_shapes(save):
    path = save(Layer((4, 24, 24), 32, 32, 3), dynamic=True)
    context = graphmill.compile(path).context()
    choices = [uses_onednn(context, path, (1, frames, 24, 24, 32)) for frames in (4, 24, 2, 24)]
    assert choices == [True, False, True, False]


def test_a_single_thread_graph_keeps_to_our_kernels(save):
    path = save(PADDED)
    assert not uses_onednn(graphmill.compile(path, single_thread=True).context(), path, PADDED.shape)


@pytest.mark.parametrize(("layer", "loads"), [(PLAIN, False), (PADDED, True)])
def test_the_library_is_loaded_only_on_need(save, build, layer, loads):
    script = "import graphmill, sys; graphmill.compile(sys.argv[1]).context().steps(); print(*open('/proc/self/maps'))"
    maps = subprocess.check_output([sys.executable, "-c", script, save(layer)], cwd=build / "tools/python", text=True)
    assert ("libdnnl" in maps) == loads


def test_the_command_takes_a_back_end(save, command):
    line = ["bench", save(PLAIN), "--profile", "--seconds", "0.01"]
    assert "onednn" in command(*line, "--backend", "onednn").stdout
    assert "onednn" not in command(*line).stdout


def test_an_unknown_back_end_is_refused(save):
    with pytest.raises(graphmill.Error, match="'mkl'; the choices are auto, none and onednn"):
        graphmill.compile(save(PLAIN)).context(backend="mkl")
