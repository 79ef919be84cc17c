"""The whole project built with Clang, under ASan and UBSan or under ThreadSanitizer."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from tools.dev.build import JOBS, configure
from tools.dev.environment import ROOT, Environment, side_environment
from tools.dev.lint import clang_flags
from tools.dev.variants import write_if_changed


@dataclass(frozen=True)
class Sanitizer:
    folder: Path
    runtime: str
    options: tuple[str, ...]


# The fuzz targets share this build, so that the project is instrumented once.
ADDRESS = Sanitizer(ROOT / "build-sanitize", "asan", ("-Db_sanitize=address,undefined", "-Dfuzzers=true"))
THREAD = Sanitizer(ROOT / "build-threads", "tsan", ("-Db_sanitize=thread",))


def build(environment: Environment, sanitizer: Sanitizer, *targets: str) -> None:
    description = sanitizer.folder / "clang.ini"
    write_if_changed(description, _native_file(environment, side_environment("lint")))
    options = [f"--native-file={description}", "-Db_lundef=false", "-Doptimization=1", *sanitizer.options]
    configure(environment, sanitizer.folder, *options)
    environment.run("ninja", "-C", sanitizer.folder, f"-j{JOBS}", *targets)


def _runtimes(clang: Environment) -> Path:
    return next(clang.prefix.glob("lib/clang/*/lib/**/libclang_rt.asan*.so")).parent


def _native_file(environment: Environment, clang: Environment) -> str:
    driver = [*clang_flags(environment), f"-B{environment.prefix}/x86_64-conda-linux-gnu/bin"]
    checks = ["-fno-sanitize-recover=all", "-gline-tables-only", "-D_GLIBCXX_ASSERTIONS"]
    # Abseil's containers would change their layout, and no longer match the library's.
    checks += ["-DNDEBUG_SANITIZER"]
    # Python is not instrumented, so it can only preload a runtime that is shared.
    linking = ["-shared-libsan", f"-Wl,-rpath,{_runtimes(clang)}"]
    linking += [f"-Wl,-rpath,{environment.prefix}/lib", f"-L{environment.prefix}/lib"]
    return f"""\
[binaries]
c = {["ccache", str(clang.prefix / "bin/clang-22"), *driver]}
cpp = {["ccache", str(clang.prefix / "bin/clang++-22"), *driver]}
ar = 'x86_64-conda-linux-gnu-ar'

[built-in options]
c_args = {checks}
cpp_args = {checks}
c_link_args = {linking}
cpp_link_args = {linking}
"""
