"""The fuzz targets, built without libFuzzer, take all that fuzzing has found."""

import random
import subprocess
from pathlib import Path

import graphmill
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb

from tests.coreml.programs import program, specification
from tests.fuzz.seeds import MANIFEST, folder_of, tensor_files
from tools.dev.fuzz import TARGETS

TEXT = b"program(1.3) { func main<ios17>(tensor<fp32, [2]> x) { tensor<fp32, [2]> y = relu(x = x); } -> (y); }"


def sound_inputs(target, model, folder):
    if target == "package":
        whole = program(lambda x: mb.relu(x=x), {"x": np.ones(2, "f")})
        return [folder_of(specification(whole, folder).SerializeToString(), None, MANIFEST)]
    graph, dice = bytes(graphmill.compile(model)), random.Random(0)
    return {
        "graph": [graph],
        "onnx": [model.read_bytes()],
        "mil": [folder_of(TEXT)],
        "tensor": list(tensor_files()),
        "calls": [start + dice.randbytes(300) for start in (graph, b"") for _ in range(100)],
    }[target]


def replay(build, target, files):
    """Gives how often an input was taken all the way."""
    line = [build / f"tests/fuzz/replay-{target}", *files]
    done = subprocess.run(line, capture_output=True, text=True, errors="replace", timeout=300, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stderr.splitlines() == [str(file) for file in files], "the libraries must print nothing"
    return int(done.stdout)


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_takes_sound_inputs_all_the_way(build, target, affine, tmp_path):
    inputs = sound_inputs(target, affine, tmp_path)
    files = [tmp_path / str(i) for i in range(len(inputs))]
    for file, data in zip(files, inputs, strict=True):
        file.write_bytes(data)
    assert replay(build, target, files) > len(files) // 4


@pytest.mark.parametrize("folder", sorted(Path(__file__).parent.glob("findings/*/")), ids=lambda folder: folder.name)
def test_findings_do_no_harm(build, folder):
    replay(build, folder.name, sorted(folder.iterdir()))
