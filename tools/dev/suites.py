"""The Catch2 suites and pytest, on any build that has both."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.dev import zoo
from tools.dev.build import JOBS
from tools.dev.environment import STATE, Environment
from tools.zoo import catalogue

_ONNX_DATA = STATE / "onnx-1.21/onnx/backend/test/data"


def download_during(environment: Environment, build: Callable[[], None]) -> None:
    with ThreadPoolExecutor() as pool:
        downloads = pool.submit(_download, environment)
        build()
        downloads.result()


def run(environment: Environment, folder: Path, pytest: list[object], variables: dict[str, str]) -> None:
    """`pytest` is the command that starts it."""
    options = ["--no-rebuild", "--print-errorlogs", "--no-suite=python", "--timeout-multiplier=5"]
    native = environment.run("meson", "test", "-C", folder, *options, extra=variables, check=False)
    variables = {**variables, "GRAPHMILL_BUILD": str(folder), "GRAPHMILL_ONNX_DATA": str(_ONNX_DATA)}
    environment.run(*pytest, "--quiet", f"--numprocesses={JOBS}", f"--junit-xml={folder}/pytest.xml", extra=variables)
    native.check_returncode()


def _download(environment: Environment) -> None:
    environment.install("test")
    # The last release of onnx with the models that it converted from PyTorch. Only its data are used.
    if not _ONNX_DATA.exists():
        pip = ["python", "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "--no-deps"]
        environment.run(*pip, "--upgrade", "--target", STATE / "onnx-1.21", "onnx==1.21.0")
    if "GRAPHMILL_MODELS" in os.environ:
        zoo.fetch(environment, catalogue.TESTED)
