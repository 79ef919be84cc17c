"""Races Graphmill against its peers on real models."""

import argparse
import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import graphmill

from tools.bench.method import timer
from tools.bench.runtimes import peers
from tools.bench.suites import chunks, coreml, lengths, models, operators, overhead, quantised, start_up
from tools.bench.suites.figures import Titled, is_chosen
from tools.dev import zoo
from tools.dev.environment import Environment
from tools.zoo.cases import STREAMING, WHOLE_INPUT, Case
from tools.zoo.workloads import QUANTISED, SCALE, UNSEEN


class Suite(NamedTuple):
    run: Callable[[str, list[Case], argparse.Namespace], Titled]
    about: str
    cases: Sequence[Case] = ()
    files: Sequence[str] = ()
    """What it needs from the zoo, beside the files of its cases."""


_SUITES = {
    "streaming": Suite(partial(models.run, evict=True), "one call of each streaming model", STREAMING),
    "whole-input": Suite(models.run, "vision, text and speech, with a batch of one", WHOLE_INPUT),
    "overhead": Suite(overhead.run, "what the C API itself costs", files=overhead.FILES),
    "scale": Suite(models.run, "a batch of 32, 512 tokens, and decoding with a cache", SCALE),
    "unseen": Suite(
        partial(models.run, with_interfaces=True),
        "ten models that nothing was tuned on, at two sizes, through each interface",
        UNSEEN,
    ),
    "start-up": Suite(start_up.run, "a cold process's time and memory", STREAMING + WHOLE_INPUT),
    "lengths": Suite(lengths.run, "another length on each call, against fixed shapes", files=lengths.FILES),
    "chunks": Suite(chunks.run, "streams at each length of chunk"),
    "hour": Suite(chunks.run_for_an_hour, "one stream for an hour of sound"),
    "operators": Suite(operators.run, "each core operator"),
    "quantised": Suite(quantised.run, "int8 models", QUANTISED),
    "coreml": Suite(coreml.run, "Core ML models against their ONNX twins", files=[*coreml.TWINS.values()]),
}
_DEFAULT = ["streaming", "whole-input", "overhead"]
_INSTRUCTION_SETS = ["sse4.2", "avx2", "avx512"]


def _parser() -> argparse.ArgumentParser:
    listing = "".join(f"  {name:<13}{suite.about}\n" for name, suite in _SUITES.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog=f"suites, of which the first {len(_DEFAULT)} are the default:\n{listing}\n"
        "./dev bench --kernels races oneDNN on single layers.\n"
        "./dev bench --report [RUN...] draws the docs from saved figures, after measuring any runs again, or `all`.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", help="suites, and any parts of the names of the models to run in them")
    add("--threads", type=int, default=1, metavar="N", help="for every contender (default: 1)")
    add("--rounds", type=int, default=11, metavar="N", help="turns of each contender (default: 11)")
    add("--seconds", type=float, default=2, metavar="S", help="a model's rounds end early after this (default: 2)")
    add(
        "--peers",
        nargs="*",
        choices=[*peers.FLOAT32, "all"],
        default=[*peers.THROUGH_C],
        help="none times Graphmill alone",
    )
    add("--precision", choices=["f32", "half"], default="f32", help="half is timed as well as f32")
    add("--cap", choices=_INSTRUCTION_SETS[:-1], help="also time Graphmill's kernels of this instruction set")
    add("--profile", action="store_true", help="print the time of each of Graphmill's steps")
    add("--json", type=Path, metavar="FILE", help="save every measurement")
    return parser


def _choose(names: list[str], parts: list[str]) -> dict[str, list[Case]]:
    chosen = {}
    for name in names or _DEFAULT:
        cases = [case for case in _SUITES[name].cases if is_chosen(case.name, parts)]
        if cases or not parts or (name in names and not _SUITES[name].cases):
            chosen[name] = cases
    return chosen


def _fetch(chosen: dict[str, list[Case]], runtimes: list[str]) -> None:
    environment = Environment(Path(sys.prefix))
    if peers.MOBILE.keys() & runtimes:
        environment.install("mobile")
    cases = [form for cases in chosen.values() for case in cases for form in (case, case.unquantised) if form]
    files = [file for name in chosen for file in _SUITES[name].files]
    zoo.fetch(environment, ["minilm-tokenizer.json", *files, *(case.file for case in cases if case.is_in_zoo)])


def _save(path: Path, setup: dict[str, Any], titled: Titled) -> None:
    def short(number: str) -> float:
        return float(f"{float(number):.4g}")

    tables = {
        title: {"table": each.table.rows, "results": each.results, "failures": each.failures}
        for title, each in titled.items()
    }
    command = shlex.join(["./dev", "bench", *(word for word in sys.argv[1:] if not word.startswith("--json="))])
    text = json.dumps({"command": command, "setup": setup, "suites": tables}, default=asdict)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(json.loads(text, parse_float=short), ensure_ascii=False) + "\n")


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    options.parts = [name for name in options.names if name not in _SUITES]
    options.peers = list(peers.FLOAT32) if "all" in options.peers else options.peers
    chosen = _choose([name for name in options.names if name in _SUITES], options.parts)
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    if not chosen:
        parser.error("no model matches; --help lists the suites")
    if "GRAPHMILL_MODELS" not in os.environ:
        parser.error("set GRAPHMILL_MODELS to the folder of real models and inputs that docs/models.md describes")
    widest = graphmill.instruction_set()
    if options.cap and widest not in _INSTRUCTION_SETS[_INSTRUCTION_SETS.index(options.cap) + 1 :]:
        print(f"The cap is left out: this CPU has {widest}, and nothing wider than {options.cap}.")
        options.cap = None
    _fetch(chosen, options.peers)

    setup = {
        "processor": "".join(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]),
        "instructions": widest,
        "peak GFLOP/s": round(timer.peak_flops_per_second() / 1e9),
        "threads": options.threads,
        **{name: version(peers.PACKAGES[name]) for name in options.peers},
    }
    print(", ".join(f"{key}: {value}" for key, value in setup.items()))
    titled: Titled = {}
    for name, cases in chosen.items():
        titled |= _SUITES[name].run(name, cases, options)
        if options.json:
            _save(options.json, setup, titled)
    failures = [f"FAILED: {title}, {name}: {why}" for title in titled for name, why in titled[title].failures.items()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
