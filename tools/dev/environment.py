"""Conda environments inside the checkout, each made on first use and again whenever its file changes."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
STATE = ROOT / ".dev"


def announce(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def is_current(stamp: Path, contents: str) -> bool:
    return stamp.exists() and stamp.read_text() == contents


@dataclass(frozen=True)
class Environment:
    prefix: Path

    def run(
        self, *command: object, extra: dict[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command with the environment's programs first on PATH.

        `extra` adds variables, and `options` go to subprocess.run.
        """
        variables = {
            "CCACHE_BASEDIR": str(ROOT),
            "CCACHE_NOHASHDIR": "1",
            **os.environ,
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "PYTHONNOUSERSITE": "1",
            "PYTHONPATH": str(ROOT),
            **(extra or {}),
        }
        options = {"cwd": ROOT, "check": True, "env": variables, **options}
        return subprocess.run([str(part) for part in command], text=True, **options)

    def install(self, group: str) -> None:
        """Installs one of pyproject.toml's dependency groups."""
        stamp = self.prefix / f".graphmill-{group}"
        groups = (ROOT / "pyproject.toml").read_text().partition("[dependency-groups]")[2].partition("\n[")[0]
        if not is_current(stamp, groups):
            announce(f"Installing the Python packages for '{group}'")
            self.run("python", "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "--group", group)
            stamp.write_text(groups)


def main_environment() -> Environment:
    if "GRAPHMILL_ENV" in os.environ:
        return Environment(Path(os.environ["GRAPHMILL_ENV"]).resolve())
    return _provide(STATE / "env", ROOT / "environment.yml")


def side_environment(name: str) -> Environment:
    return _provide(STATE / name, ROOT / f"tools/dev/environments/{name}.yml")


def _provide(prefix: Path, specification: Path) -> Environment:
    stamp = prefix / ".graphmill"
    # An environment holds its own path, so it does not survive a move of the checkout.
    contents = f"{prefix}\n{specification.read_text()}"
    if not is_current(stamp, contents):
        announce(f"Installing {specification.relative_to(ROOT)} in {prefix.relative_to(ROOT)}")
        shutil.rmtree(prefix, ignore_errors=True)
        STATE.mkdir(exist_ok=True)
        _create(prefix, _packages(specification))
        stamp.write_text(contents)
    return Environment(prefix)


def _packages(specification: Path) -> list[str]:
    lines = specification.read_text().partition("dependencies:")[2].splitlines()
    return [line.removeprefix("  - ") for line in lines if line.startswith("  - ")]


def _create(prefix: Path, packages: list[str]) -> None:
    tool = next(filter(shutil.which, ["micromamba", "mamba", "conda"]), None)
    if tool:
        options = shlex.split("create --yes --quiet --override-channels --channel conda-forge --prefix")
        subprocess.run([tool, *options, prefix, *packages], check=True)
        return
    library = STATE / "rattler"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(library)]
    subprocess.run([*pip, "py-rattler >=0.20"], check=True)
    script = Path(__file__).with_name("create_with_rattler.py")
    subprocess.run(
        [sys.executable, script, prefix, *packages], check=True, env={**os.environ, "PYTHONPATH": str(library)}
    )
