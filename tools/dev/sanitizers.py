"""The whole project built with Clang, under ASan and UBSan or under ThreadSanitizer."""

from __future__ import annotations

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.dev import suites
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


def test(environment: Environment, sanitizer: Sanitizer) -> None:
    suites.download_during(environment, lambda: build(environment, sanitizer))
    reports = sanitizer.folder / "reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir()
    chosen = "not (emulated or large or no_sanitizer)"
    pytest = [sanitizer.folder / "tests/sanitizers/python", "-m", "pytest", "-m", chosen]
    try:
        suites.run(environment, sanitizer.folder, pytest, variables(sanitizer, f"log_path={reports}/process"))
    finally:
        # They go to files, since a test may expect a process to fail, and nothing checks how pytest's workers end.
        texts = [path.read_text(errors="replace") for path in sorted(reports.iterdir())]
        findings = [text for text in texts if "SUMMARY:" in text or "ERROR:" in text]
        print(*findings, sep="\n", end="", file=sys.stderr)
    if findings:
        sys.exit(f"dev: the sanitizer found faults in {len(findings)} processes")


def variables(sanitizer: Sanitizer, options: str) -> dict[str, str]:
    """What the build's programs need in their environment. `options` are further ones for the sanitizer."""
    clang = side_environment("lint")
    common = f"external_symbolizer_path={clang.prefix}/bin/llvm-symbolizer-22 allocator_may_return_null=1 {options}"
    lists = ROOT / "tests/sanitizers"
    # The sanitizer makes each call of dlopen itself, so the search path of the real caller does not count.
    folders = sorted({str(path.parent) for path in sanitizer.folder.rglob("libgraphmill*.so")})
    found = {"LD_LIBRARY_PATH": os.pathsep.join(folders), "PYTHONMALLOC": "malloc"}
    # For tests that build a host.
    runtime = next(_runtimes(clang).glob(f"libclang_rt.{sanitizer.runtime}*.so"))
    found["LDFLAGS"] = f"{runtime} -Wl,-rpath,{runtime.parent}"
    if sanitizer is THREAD:
        # It does not see accesses that are wider than 16 bytes.
        found["GRAPHMILL_MAX_ISA"] = "sse4.2"
        # Nor does it see how NumPy's threads wait for each other.
        found["OPENBLAS_NUM_THREADS"] = "1"
        return {**found, "TSAN_OPTIONS": f"{common} suppressions={lists}/races.txt die_after_fork=0"}
    # The headers of Protocol Buffers mark memory as unused, and its library then uses that without unmarking it.
    unmarked = "allow_user_poisoning=0 detect_container_overflow=0"
    return {
        **found,
        "ASAN_OPTIONS": f"{unmarked} quarantine_size_mb=64 {common}",
        "UBSAN_OPTIONS": f"{common} print_stacktrace=1 print_summary=1",
        "LSAN_OPTIONS": f"suppressions={lists}/leaks.txt print_suppressions=0",
    }


def _runtimes(clang: Environment) -> Path:
    return next(clang.prefix.glob("lib/clang/*/lib/**/libclang_rt.asan*.so")).parent


def _native_file(environment: Environment, clang: Environment) -> str:
    driver = [*clang_flags(environment), f"-B{environment.prefix}/x86_64-conda-linux-gnu/bin"]
    checks = ["-fno-sanitize-recover=all", "-gline-tables-only", "-D_GLIBCXX_ASSERTIONS"]
    # Abseil's containers would change their layout, and no longer match the library's.
    checks += ["-DNDEBUG_SANITIZER"]
    # The libraries, and hosts in C that load them, then all share one runtime.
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
