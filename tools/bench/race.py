"""Races Graphmill against its peers on real models, in float32 and through each one's C API."""

import argparse
import json
import os
import re
import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import graphmill

from tools.bench import chunks, measure, overhead, timer
from tools.bench.contenders import PEERS, RefusedError
from tools.bench.measure import OURS, TOLERANCE, Result, Timing
from tools.dev import zoo
from tools.dev.environment import Environment
from tools.zoo.cases import SUITES, Case

_ROW = "{:<22}{:>11}{:>11}{:>13}{:>11}{:>8}{:>9}{:>9}"


def _time_text(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 1e-6:
        return f"{seconds * 1e9:.0f} ns"
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _ratio_text(timing: Timing | None) -> str:
    return f"{timing.ratio:.2f}x" if timing and timing.ratio else "-"


def _print_result(result: Result) -> None:
    seconds = result.warm.seconds
    peers = ["refused" if name in result.refusals else _time_text(seconds.get(name)) for name in PEERS]
    ratios = map(_ratio_text, [result.warm, result.evicted])
    error = result.errors[OURS]
    row = _ROW.format(
        result.model, _time_text(seconds[OURS]), _time_text(result.floor), *peers, *ratios, f"{error:.1e}"
    )
    print(row + ("" if error <= TOLERANCE else "  WRONG"), flush=True)
    for number, step in enumerate(result.steps):
        rate = step.flops / max(step.seconds, 1e-9) / 1e9
        figures = f"{number:>6} {step.seconds * 1e6:>10.2f} µs {rate:>6.1f} GFLOP/s"
        print(figures, step.operation, step.kernel, step.result, sep="  ")


def _mean_ratio(timings: list[Timing | None]) -> float | None:
    ratios = [timing.ratio for timing in timings if timing and timing.ratio]
    return geometric_mean(ratios) if ratios else None


def _run_suite(suite: str, cases: list[Case], options: argparse.Namespace) -> dict[str, Any]:
    print("\n" + _ROW.format(suite, OURS, "floor", *PEERS, "ratio", "evicted", "error"))
    results, failures = [], {}
    for case in cases:
        try:
            evict = suite == "streaming"
            result = measure.race(case, options.peers, options.threads, options.rounds, evict, options.profile)
        except (graphmill.Error, RefusedError) as error:
            print(f"{case.name:<22}FAILED: {error}", flush=True)
            failures[case.name] = str(error)
            continue
        _print_result(result)
        results.append(result)
        if result.errors[OURS] > TOLERANCE:
            failures[case.name] = f"the error is {result.errors[OURS]:.1e}"
    means = {
        "warm": _mean_ratio([result.warm for result in results]),
        "evicted": _mean_ratio([result.evicted for result in results]),
    }
    if means["warm"] and len(cases) > 1:
        texts = [f"{mean:.2f}x" if mean else "-" for mean in means.values()]
        print(_ROW.format(f"geometric mean of {len(results)}", "", "", "", "", *texts, "").rstrip())
    return {"geometric_mean": means, "failures": failures, "results": [asdict(result) for result in results]}


def _run_overhead() -> dict[str, Any]:
    print("\noverhead")
    seconds = overhead.measure()
    for name, each in seconds.items():
        print(f"{name:<33}{_time_text(each):>11}")
    return {"failures": {}, "seconds": seconds}


def _run_chunks(options: argparse.Namespace) -> dict[str, Any]:
    """The peer is tract, or for a batch its streams one by one."""
    print("\n" + _ROW.format("chunks", "frames", "median", "99.9%", "peer", "ratio", "", "error"))
    rows = []
    for row in chunks.rows(options.rounds, with_tract=bool(options.peers)):
        times = [_time_text(row[key]) for key in ("median", "99.9%", "peer")]
        ratio = "refused" if "refusal" in row else f"{row['ratio']:.2f}x" if row["ratio"] else "-"
        print(_ROW.format(row["model"], row["chunk"], *times, ratio, "", f"{row['error']:.1e}"), flush=True)
        rows.append(row)
    return {"failures": {row["model"]: "the result is wrong" for row in rows if row["error"] > TOLERANCE}, "rows": rows}


def _run_hour() -> dict[str, Any]:
    print("\nhour")
    rows = []
    for row in chunks.hour():
        print(f"{row['minutes']:>3} minutes{_time_text(row['median']):>11}{row['resident pages']:>9} pages", flush=True)
        rows.append(row)
    return {"failures": {}, "rows": rows}


def _parser() -> argparse.ArgumentParser:
    listing = " ".join(f"{suite}: {', '.join(case.name for case in cases)}." for suite, cases in SUITES.items())
    listing += " overhead: what the C API itself costs."
    listing += " Only when named, chunks: streams at each length of chunk, and hour: one stream for an hour of sound."
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__, epilog=listing)
    parser.add_argument("names", nargs="*", help="a suite, or any part of a model's name; the default is all")
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="for every contender (default: 1)")
    parser.add_argument("--rounds", type=int, default=11, metavar="N", help="turns of each contender (default: 11)")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="none times Graphmill alone")
    parser.add_argument("--profile", action="store_true", help="print the time of each of Graphmill's steps")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every measurement")
    return parser


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if min(options.threads, options.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    chosen = {
        suite: [case for case in cases if any(name == suite or name in case.name for name in options.names or [""])]
        for suite, cases in SUITES.items()
    }
    files = [case.file for cases in chosen.values() for case in cases]
    times_overhead = "overhead" in (options.names or ["overhead"])
    if not files and not times_overhead and not {"chunks", "hour"} & set(options.names):
        parser.error(f"no model matches. {parser.epilog}")
    if "GRAPHMILL_MODELS" not in os.environ:
        parser.error("set GRAPHMILL_MODELS to the folder of real models and inputs that docs/models.md describes")
    files += ["minilm-tokenizer.json"] * ("minilm.onnx" in files) + overhead.FILES * times_overhead
    zoo.fetch(Environment(Path(sys.prefix)), (file for file in files if "/" not in file))

    setup = {
        "processor": "".join(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]),
        "instructions": graphmill.instruction_set(),
        "peak GFLOP/s": round(timer.peak_flops_per_second() / 1e9),
        "threads": options.threads,
        **{name: version(name) for name in options.peers},
    }
    print(", ".join(f"{key}: {value}" for key, value in setup.items()))
    suites = {suite: _run_suite(suite, cases, options) for suite, cases in chosen.items() if cases}
    if times_overhead:
        suites["overhead"] = _run_overhead()
    if "chunks" in options.names:
        suites["chunks"] = _run_chunks(options)
    if "hour" in options.names:
        suites["hour"] = _run_hour()
    if options.json:
        options.json.write_text(json.dumps({"setup": setup, "suites": suites}, indent=1))
    sys.exit(any(suite["failures"] for suite in suites.values()))


if __name__ == "__main__":
    main()
