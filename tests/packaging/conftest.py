"""The build, installed away from the checkout."""

import os
import subprocess

import pytest


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.no_sanitizer("It installs or builds a package."))


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    """Finds an installed file by name."""
    root = tmp_path_factory.mktemp("installed")
    subprocess.run(
        ["meson", "install", "-C", build, "--no-rebuild", "--strip", "--quiet", "--destdir", root], check=True
    )

    def find(pattern):
        return next(root.rglob(pattern))

    find.root = root
    return find


@pytest.fixture(scope="session")
def shell(build, installed):
    """Runs a script as a user who has installed Graphmill, and returns what it prints."""
    variables = {
        **os.environ,
        "CMAKE_PREFIX_PATH": str(installed("cmake/graphmill")),
        "LD_LIBRARY_PATH": str(installed("libgraphmill.so").parent),
        "PATH": f"{installed('bin/graphmill').parent}{os.pathsep}{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(installed("graphmill.pc").parent),
        "PYTHONPATH": str(build / "tools/python"),
    }
    prefix = installed("bin/graphmill").parents[1]
    preamble = f'pkg-config() {{ command pkg-config --dont-define-prefix --define-variable=prefix={prefix} "$@"; }}\n'

    def run(script, folder):
        line = ["bash", "-euo", "pipefail", "-c", preamble + script]
        return subprocess.check_output(line, cwd=folder, env=variables, text=True)

    return run
