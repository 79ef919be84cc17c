"""Races each core operator against ONNX Runtime's, on a small input and a large one."""

from argparse import Namespace
from dataclasses import dataclass

import graphmill
import onnx

from tools.bench.method.contender import Job, Scratch, check_peer
from tools.bench.method.tables import Table
from tools.bench.method.turns import OURS, Timing, take_turns
from tools.bench.runtimes import onnx_runtime, ours
from tools.bench.suites.figures import Figures, Titled, is_chosen, mean_ratio, timing_cells
from tools.bench.suites.operator_forms import Form, Forms
from tools.zoo.cases import Case
from tools.zoo.reference import Reference

_PEER = "onnxruntime"


@dataclass
class Outcome:
    timing: Timing
    error: float


def _race(form: Form, threads: int, rounds: int) -> Outcome:
    with Scratch() as scratch:
        onnx.save(form.model(), model := scratch.folder / "model.onnx")
        graphmill.compile(model, file := scratch.folder / "graph.gmill")
        job = Job(model, form.inputs, Reference(model).run(form.inputs), threads, scratch)
        peer = onnx_runtime.contender(job)
        check_peer(peer.error(job.expected))
        runners = {OURS: ours.call(file, job), _PEER: peer}
        timing = take_turns(runners, rounds, threads, turn_seconds=0.004)
        return Outcome(timing, runners[OURS].error(form.expected or job.expected))


def run(suite: str, _: list[Case], options: Namespace) -> Titled:
    figures = Figures(Table(suite, "small", _PEER, "ratio", "large", _PEER, "ratio", name_width=28))
    for forms in zip(Forms(large=False), Forms(large=True), strict=True):
        if is_chosen(name := forms[0].name, options.parts):
            small, large = sizes = [_race(form, options.threads, options.rounds) for form in forms]
            figures.add({"form": name, "sizes": sizes}, name, *timing_cells(small.timing), *timing_cells(large.timing))
            figures.judge(name, max(small.error, large.error))
    means = (mean_ratio(each["sizes"][size].timing for each in figures.results) for size in (0, 1))
    figures.table.add_means(len(figures.results), *means)
    return {suite: figures}
