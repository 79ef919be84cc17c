"""The kernel and runtime suites in other builds: on emulated CPUs, and on a GPU."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

from tools.dev.build import BUILD, JOBS, build, configure
from tools.dev.environment import ROOT, Environment, side_environment

_TRIPLE = "aarch64-conda-linux-gnu"


def test_aarch64(environment: Environment) -> None:
    cross = side_environment("aarch64")
    description = cross.prefix / "cross.ini"
    write_if_changed(description, _cross_file(cross.prefix, environment.prefix))
    _forward_catch2(cross.prefix)
    folder = ROOT / "build-aarch64"
    _test(environment, folder, f"--cross-file={description}")
    if "GRAPHMILL_MODELS" not in os.environ:
        return
    environment.install("test")
    build(environment, "python")
    environment.run("python", "-m", "tests.stored.real_models", folder / "real-models")
    options = ["--suite=stored", "--logbase=real-models", "--print-errorlogs"]
    environment.run(
        "meson", "test", "-C", folder, *options, extra={"GRAPHMILL_RECORDINGS": str(folder / "real-models")}
    )


def test_old_x86(environment: Environment) -> None:
    if not shutil.which("qemu-x86_64"):
        sys.exit("dev: this needs qemu-x86_64, which conda-forge lacks; on Debian, install qemu-user")
    environment.install("test")
    suites = ["tests/kernels/kernel-tests", "tests/runtime/runtime-tests", "tests/stored/stored-tests"]
    build(environment, "python", "tools/cli/graphmill", *suites)
    options = ["--quiet", f"--numprocesses={JOBS}", f"--junit-xml={BUILD}/old-x86.xml", "-m", "emulated"]
    environment.run("python", "-m", "pytest", *options, "tests/host/test_old_x86.py")


def test_gpu() -> None:
    """Tests every shader on the first real GPU. It needs nothing of the main environment, so that a Mac can run it."""
    environment, folder = side_environment("gpu"), ROOT / "build-gpu"
    libraries = environment.prefix / "lib"
    paths = [
        f"-Dcpp_args=-isystem{environment.prefix}/include",
        f"-Dcpp_link_args=-L{libraries} -Wl,-rpath,{libraries}",
    ]
    configure(environment, folder, "-Dcompiler=disabled", "-Dtests=enabled", "-Dgpu=enabled", *paths)
    variables = {"GRAPHMILL_TEST_DEVICE": "gpu", "GRAPHMILL_TEST_ALL_SEEDS": "1"}
    environment.run("ninja", "-C", folder, f"-j{JOBS}", "tests/backends/gpu-tests")
    options = ["--no-rebuild", "--suite=gpu", "--verbose", "--timeout-multiplier=5"]
    environment.run("meson", "test", "-C", folder, *options, extra=variables)


def _test(environment: Environment, folder: Path, *options: str) -> None:
    configure(
        environment, folder, "-Dcompiler=disabled", "-Dtools=disabled", "-Dtests=enabled", "-Dgpu=disabled", *options
    )
    environment.run("ninja", "-C", folder, f"-j{JOBS}")
    environment.run("meson", "test", "-C", folder, "--print-errorlogs", "--timeout-multiplier=20")


def write_if_changed(path: Path, text: str) -> None:
    """Leaves a file alone if it is right already, so that nothing is rebuilt."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def _cross_file(cross: Path, native: Path) -> str:
    tools = cross / "bin" / _TRIPLE
    return f"""\
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'

[binaries]
c = ['ccache', '{tools}-gcc']
cpp = ['ccache', '{tools}-g++']
ar = '{tools}-ar'
strip = '{tools}-strip'
pkg-config = 'pkg-config'
exe_wrapper = ['{cross}/bin/qemu-execve-aarch64', '-L', '{cross / _TRIPLE}/sysroot']

[properties]
pkg_config_libdir = ['{native}/lib/pkgconfig', '{native}/share/pkgconfig']

[built-in options]
cpp_args = ['-Wno-psabi', '-isystem{cross}/forward', '-idirafter{cross}/include']
cpp_link_args = ['-static-libstdc++', '-static-libgcc']
"""


def _forward_catch2(cross: Path) -> None:
    """Catch2 3 is a compiled library, which a cross build lacks. Each of its headers leads to Catch2 2's single one."""
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.[ch]pp"))
    for header in set(re.findall(r"#include <(catch2/[\w/]*catch_\w+\.hpp)>", sources)):
        write_if_changed(cross / "forward" / header, '#include "tests/cross/catch.hpp"\n')
