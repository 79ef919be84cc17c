"""Draws the chart and the tables of the docs from the figures in docs/performance/*.json.

A page marks the place of each table with a pair of comments, of which the first holds its title.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import matplotlib.pyplot as plt

from tools.bench.method.tables import ratio_text
from tools.dev.environment import ROOT

_EVERY_WAY = "--peers all --precision half"
_RUNS = {
    "whole-input": f"whole-input {_EVERY_WAY} --cap avx2",
    "two-threads": "whole-input --peers all --threads 2",
    "streaming": f"streaming {_EVERY_WAY} --cap avx2",
    "scale": f"scale {_EVERY_WAY} --rounds 3",
    "lengths": "lengths --precision half",
    "start-up": "start-up --rounds 7 --seconds 12",
    "unseen": "unseen --peers onnxruntime openvino ncnn --seconds 1",
    "quantised": "quantised",
    "coreml": "coreml",
    "operators": "operators --rounds 7",
    "overhead": "overhead",
    "chunks": "chunks --rounds 5",
}
_FOLDER = ROOT / "docs/performance"
_PLACE = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
_BARS = {"whole-input": "f32", "whole-input, 2 threads": "f32, two threads", "whole-input half": "half"}
_LEAST_SHARE = 0.03

Suite = dict[str, Any]


def _suites() -> Iterator[tuple[str, Suite]]:
    for path in filter(Path.exists, (_FOLDER / f"{name}.json" for name in _RUNS)):
        run = json.loads(path.read_text())
        threads = run["setup"]["threads"]
        for title, suite in run["suites"].items():
            yield title + (f", {threads} threads" if threads > 1 else ""), suite | {"run": run}


def _markdown(rows: list[list[str]], alignment: str) -> str:
    header, *body = rows
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---", *[alignment] * (len(header) - 1)], *body])


def _shares(suite: Suite) -> str:
    rows = [["Model", "Share of the time, by kernel"]]
    for result in suite["results"]:
        shares = [f"{kernel} {share:.0%}" for kernel, share in result["shares"].items() if share >= _LEAST_SHARE]
        rows.append([result["model"], "; ".join(shares)])
    return _markdown(rows, "---")


def _setup(suite: Suite) -> str:
    return _markdown(
        [["Setting", "Value"], *([key, str(value)] for key, value in suite["run"]["setup"].items())], "---"
    )


def _summary(suites: dict[str, Suite]) -> str:
    rows = [["Suite", "Geometric mean", "Least", "Most"]]
    for title, suite in suites.items():
        for kind, label in ("warm", title), ("timing", title), ("memory", f"{title} memory"):
            ratios = {each["model"]: each[kind]["ratio"] for each in suite["results"] if kind in each}
            if ratios and all(ratios.values()):
                ends = (pick(ratios, key=ratios.__getitem__) for pick in (min, max))
                cells = [f"{ratio_text(ratios[model])} ({model})" for model in ends]
                rows.append([label, ratio_text(geometric_mean(ratios.values())), *cells])
    return _markdown(rows, "---")


def _tables(suites: dict[str, Suite]) -> dict[str, str]:
    tables = {"summary": _summary(suites)}
    for title, suite in suites.items():
        tables[title] = f"```sh\n{suite['run']['command']}\n```\n\n{_markdown(suite['table'], '--:')}"
        tables[f"setup of {title}"] = _setup(suite)
        if all("shares" in result for result in suite["results"]):
            tables[f"shares of {title}"] = _shares(suite)
    return tables


def _draw(suites: dict[str, Suite]) -> None:
    series = {
        label: {result["model"]: result["warm"]["ratio"] for result in suites[title]["results"]}
        for title, label in _BARS.items()
        if title in suites
    }
    for ratios in series.values():
        ratios["geometric mean"] = geometric_mean(ratios.values())
    models = list(dict.fromkeys(model for ratios in series.values() for model in ratios))
    # The same figures then give the same file, with its text as text.
    plt.rcParams.update({"svg.hashsalt": "graphmill", "svg.fonttype": "none", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 1 + 0.17 * len(models) * len(series)), layout="constrained")
    height = 0.84 / len(series)
    for index, (label, ratios) in enumerate(series.items()):
        places = [models.index(model) + (index - (len(series) - 1) / 2) * height for model in ratios]
        axes.bar_label(axes.barh(places, list(ratios.values()), height, label=label), fmt="%.2f", padding=3, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(models)), models)
    axes.set(xlabel="Graphmill's speed over that of the fastest peer", ylim=(len(models) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    figure.savefig(_FOLDER / "chart.svg", metadata={"Date": None, "Creator": None})


def _measure(run: str) -> bool:
    command = [sys.executable, "-m", "tools.bench.race", *_RUNS[run].split(), f"--json={_FOLDER / run}.json"]
    return subprocess.run(command, check=False).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench --report", description=__doc__)
    parser.add_argument("runs", nargs="*", choices=[*_RUNS, "all"], help="to measure again first")
    runs = parser.parse_args().runs
    faults = [f"the run '{run}' failed" for run in (_RUNS if "all" in runs else runs) if not _measure(run)]
    suites = dict(_suites())
    tables = _tables(suites)

    def fill(place: re.Match[str]) -> str:
        if place[2] in tables:
            return f"{place[1]}\n{tables[place[2]]}\n{place[3]}"
        faults.append(f"there are no figures for '{place[2]}'")
        return place[0]

    for page in ROOT.glob("docs/*.md"):
        page.write_text(_PLACE.sub(fill, page.read_text()))
    if _BARS.keys() & suites:
        _draw(suites)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
