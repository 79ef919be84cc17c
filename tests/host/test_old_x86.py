"""The ordinary build, on CPUs that fault at any instruction wider than SSE4.2 or AVX2."""

import os
import subprocess

import numpy as np
import pytest

from tests.stored import real_models
from tests.support.arrays import assert_close, normal
from tools.zoo.authoring import parse
from tools.zoo.reference import OnnxRuntime

pytestmark = pytest.mark.emulated
CPUS = {"sse4.2": "Nehalem", "avx2": "Haswell,check=off"}
# Unlike any CPU, qemu flushes float16 denormals in the conversions of F16C. These tests see that.
FLOAT16_DENORMALS = ["Operations on floats are accurate*", "Casts round to even*", "Every float16 survives*"]


@pytest.fixture(params=CPUS)
def instruction_set(request):
    return request.param


@pytest.fixture
def emulate(build, instruction_set, tmp_path):
    """Runs a program of the build, and gives what it printed."""

    def run(program, *arguments, **variables):
        if instruction_set == "avx2":
            variables["GRAPHMILL_TEST_READABLE_FENCES"] = "1"
        line = ["qemu-x86_64", "-cpu", CPUS[instruction_set], build / program, *arguments]
        result = subprocess.run(line, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.mark.parametrize("suite", ["kernels/kernel", "runtime/runtime", "stored/stored"])
def test_suite(emulate, instruction_set, suite):
    emulate(f"tests/{suite}-tests", *(f"~{name}" for name in FLOAT16_DENORMALS if instruction_set == "avx2"))


def test_real_models(emulate, models, tmp_path):
    real_models.main(tmp_path / "real")
    emulate("tests/stored/stored-tests", "[replay]", GRAPHMILL_RECORDINGS="real")


@pytest.mark.parametrize("precision", ["f32", "half"])
def test_the_command_writes_the_same_file_and_runs_it(emulate, instruction_set, command, tmp_path, precision):
    """The weights are folded through kernels and through the C library, which both vary with the CPU."""
    text = """main (float[1, 32, 16, 16] x) => (float[1, 32, 14, 14] y) {
        a = Exp(w)  b = Sin(w)  c = Pow(a, b)  d = Softmax(c)  e = MatMul(d, m)  filters = Tanh(e)
        convolved = Conv(x, filters)  y = Erf(convolved) }"""
    model = parse(text, w=normal(32, 32, 3, 20), m=normal(20, 3) / 10).SerializeToString()
    x = normal(1, 32, 16, 16)
    (tmp_path / "model.onnx").write_bytes(model)
    np.save(tmp_path / "x.npy", x)

    command("compile", "model.onnx", "-o", "native.gmill", "--precision", precision)
    emulate("tools/cli/graphmill", "compile", "model.onnx", "-o", "emulated.gmill", "--precision", precision)
    assert (tmp_path / "emulated.gmill").read_bytes() == (tmp_path / "native.gmill").read_bytes()

    assert instruction_set in emulate("tools/cli/graphmill", "devices")
    emulate("tools/cli/graphmill", "run", "emulated.gmill", "--input", "x=x.npy", "-o", "results")
    expected = OnnxRuntime(model).run({"x": x})["y"]
    assert_close(np.load(tmp_path / "results/y.npy"), expected, 1e-5 if precision == "f32" else 5e-3)
