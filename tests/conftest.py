"""The fixtures that several folders use, and the rule that a skip fails CI."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from tests import BUILD
from tools.dev.environment import Environment
from tools.dev.zoo import fetch
from tools.zoo.authoring import parse
from tools.zoo.cases import CASES
from tools.zoo.catalogue import TESTED, ZOO

pytest.register_assert_rewrite("tests.support")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _fast_kernels_for_real_models(request, monkeypatch):
    """ThreadSanitizer makes the kernels that it watches far slower. It still watches the runtime."""
    is_real = "models" in request.fixturenames or "real_case" in request.fixturenames
    if "TSAN_OPTIONS" in os.environ and is_real and request.path.name != "test_threads.py":
        monkeypatch.delenv("GRAPHMILL_MAX_ISA", raising=False)


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def models():
    """The folder of real models."""
    if "GRAPHMILL_MODELS" not in os.environ:
        pytest.skip("GRAPHMILL_MODELS does not name a folder of real models")
    return Path(os.environ["GRAPHMILL_MODELS"])


@pytest.fixture(scope="session")
def zoo(models):
    """The folder of published models, which `./dev test` fills when it has the real inputs to run them on."""
    if missing := [file for file in TESTED if not (ZOO / file).exists()]:
        pytest.skip(f"{ZOO} lacks {', '.join(missing)}; ./dev test fetches them")
    return ZOO


@pytest.fixture(scope="session")
def fetched():
    """Gives the path of a file of the zoo, once it has fetched or exported it."""

    def path_of(file):
        fetch(Environment(Path(sys.prefix)), [file])
        return ZOO / file

    return path_of


@pytest.fixture(params=[name for name, case in CASES.items() if not case.is_in_zoo or case.file in TESTED])
def real_case(request):
    """Each real model that the quick tests can have."""
    case = CASES[request.param]
    request.getfixturevalue("zoo" if case.is_in_zoo else "models")
    return case


@pytest.fixture(params=["sse4.2", "avx2", ""] if platform.machine() == "x86_64" else [""])
def each_instruction_set(request, monkeypatch):
    monkeypatch.setenv("GRAPHMILL_MAX_ISA", request.param)


@pytest.fixture
def write_model(tmp_path):
    """Saves a graph in ONNX's text form as a model in the test's own folder."""

    def write(graph, name="model.onnx"):
        onnx.save(parse(graph), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def affine(write_model):
    """y = x @ [[1, 2], [3, 4], [5, 6]] + shift, for any number of rows."""
    return write_model("""affine (float[rows, 3] x, float shift) => (float[rows, 2] y)
        <float[3, 2] weights = {1, 2, 3, 4, 5, 6}> {
            product = MatMul(x, weights)
            y = Add(product, shift)
        }""")


@pytest.fixture
def command(tmp_path):
    """Runs the graphmill command in the test's own folder, and checks its exit code."""

    def run(*arguments, code=0):
        line = [BUILD / "tools/cli/graphmill", *map(str, arguments)]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run
