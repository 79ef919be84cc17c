"""The commands of ./dev. It runs on the system's Python, from 3.9 on, with nothing but the standard library."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from tools.dev import sanitizers, suites, variants, zig
from tools.dev.build import BUILD, build
from tools.dev.environment import ROOT, Environment, announce, main_environment
from tools.dev.fuzz import TARGETS, fuzz
from tools.dev.lint import lint
from tools.dev.wheel import build_wheel

_COMMAND = "tools/cli/graphmill"


def run(environment: Environment, options: argparse.Namespace) -> None:
    build(environment, _COMMAND)
    folder = BUILD / "run"
    folder.mkdir(exist_ok=True)
    model, inputs = options.model, options.input
    if model is None:
        environment.install("example")
        environment.run("python", "-m", "tools.examples.touch_tones", folder)
        model, inputs = folder / "touch_tones.onnx", inputs or [f"audio={folder / 'audio.npy'}"]
    graph = folder / f"{model.stem}.gmill"
    source = [f"--{name}={value}" for name in ("shape", "pin") for value in getattr(options, name)]
    call = [f"--input={value}" for value in inputs]
    for arguments in (
        ["compile", model, "-o", graph, *source],
        ["run", graph, "--random", *call],
        ["bench", graph, *call],
    ):
        announce(f"graphmill {arguments[0]}")
        environment.run(BUILD / _COMMAND, *arguments, cwd=None)


def test(environment: Environment, options: argparse.Namespace) -> None:
    if options.sanitize or options.threads:
        return sanitizers.test(environment, sanitizers.ADDRESS if options.sanitize else sanitizers.THREAD)
    if options.aarch64:
        return variants.test_aarch64(environment)
    if options.old_x86:
        return variants.test_old_x86(environment)
    if options.macos:
        return zig.build_for_macos(environment)
    if options.windows:
        return zig.build_for_windows(environment)
    suites.download_during(environment, lambda: build(environment))
    suites.run(environment, BUILD, ["python", "-m", "pytest"], {})


def bench(environment: Environment, arguments: list[str]) -> None:
    tool = next((name for name in ("kernels", "report") if f"--{name}" in arguments), "race")
    arguments = [argument for argument in arguments if argument != f"--{tool}"]
    if tool == "report":
        environment.install("chart")
    if tool != "report" or arguments:
        environment.install("bench")
        build(environment, "python", "timer", _COMMAND)
    path = f"{ROOT}{os.pathsep}{BUILD / 'tools/python'}"
    environment.run("python", "-m", f"tools.bench.{tool}", *arguments, cwd=None, extra={"PYTHONPATH": path})


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./dev",
        description="Each command first installs what it needs in .dev/, without root, and builds in build/.",
        epilog="GRAPHMILL_ENV names a conda environment to use instead. GRAPHMILL_MODELS, a folder of real models.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    command = commands.add_parser("run", help="compile a model, run it, and print its outputs and timing")
    command.add_argument("model", nargs="?", type=Path, help="an ONNX model; the default decodes a telephone's tones")
    command.add_argument("--shape", action="append", default=[], metavar="NAME=1x3x224x224", help="an input's sizes")
    command.add_argument("--pin", action="append", default=[], metavar="NAME=VALUE", help="make an input a constant")
    command.add_argument("--input", action="append", default=[], metavar="NAME=FILE.npy", help="the default is random")

    variant = commands.add_parser("test", help="run the tests").add_mutually_exclusive_group()
    variant.add_argument("--sanitize", action="store_true", help="under ASan, UBSan and LeakSanitizer")
    variant.add_argument("--threads", action="store_true", help="under ThreadSanitizer")
    variant.add_argument("--aarch64", action="store_true", help="the kernels and runtime, on emulated NEON")
    variant.add_argument("--old-x86", action="store_true", help="the ordinary build, on emulated SSE4.2 and AVX2")
    variant.add_argument("--windows", action="store_true", help="only build the runtime for Windows")
    variant.add_argument("--macos", action="store_true", help="only build the runtime and the GPU back end for macOS")
    variant.add_argument("--gpu", action="store_true", help="the shaders, on this machine's GPU; a Mac can run it too")

    command = commands.add_parser("fuzz", help="run the libFuzzer targets under ASan and UBSan")
    command.add_argument("target", nargs="?", choices=TARGETS, help="the default is each in turn")
    command.add_argument("--seconds", type=int, default=900, help="for each target (default: 900)")

    command = commands.add_parser("wheel", help="leave an installable wheel in dist/")
    command.add_argument("--python", default=sys.executable, help="the interpreter that it is for (default: this one)")
    command.add_argument("--dist", type=Path, default=ROOT / "dist", metavar="DIR", help="another folder for it")

    commands.add_parser("bench", help="race ONNX Runtime and OpenVINO, or with --kernels oneDNN", add_help=False)

    command = commands.add_parser("lint", help="check formatting, lint and types")
    command.add_argument("--fix", action="store_true", help="reformat the files")
    command.add_argument("paths", nargs="*", help="confine clang-tidy to these files or folders")
    return parser


def main() -> None:
    parser = _parser()
    options, others = parser.parse_known_args()
    if others and options.command != "bench":
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    try:
        if options.command == "test" and options.gpu:
            return variants.test_gpu()
        environment = main_environment()
        if options.command == "run":
            run(environment, options)
        elif options.command == "test":
            test(environment, options)
        elif options.command == "fuzz":
            fuzz(environment, [options.target] if options.target else TARGETS, options.seconds)
        elif options.command == "wheel":
            build_wheel(environment, options.python, options.dist.resolve())
        elif options.command == "bench":
            bench(environment, others)
        elif not lint(environment, options.fix, options.paths):
            sys.exit("dev: lint failed")
    except subprocess.CalledProcessError as error:
        sys.exit(f"dev: {Path(error.cmd[0]).name} failed with status {error.returncode}")
    except KeyboardInterrupt:
        sys.exit(130)
