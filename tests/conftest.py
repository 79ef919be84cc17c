"""Makes the package importable from the build folder, and turns skips into failures in CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("GRAPHMILL_BUILD", ROOT / "build")).resolve()
sys.path[:0] = [str(BUILD / "tools/python"), str(ROOT)]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skip. {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def models():
    """The folder of real models."""
    if "GRAPHMILL_MODELS" not in os.environ:
        pytest.skip("GRAPHMILL_MODELS does not name a folder of real models")
    return Path(os.environ["GRAPHMILL_MODELS"])


@pytest.fixture
def command(tmp_path):
    """Runs the graphmill command in the test's own folder, and checks its exit code."""

    def run(*arguments, code=0):
        line = [BUILD / "tools/cli/graphmill", *map(str, arguments)]
        result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return run
