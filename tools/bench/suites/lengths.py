"""What it costs to give a graph another shape on each call."""

from argparse import Namespace
from typing import Any

import graphmill

from tools.bench.method import timer
from tools.bench.method.contender import Job, Scratch
from tools.bench.method.tables import Table, error_text, time_text
from tools.bench.method.turns import OURS, Timing, take_turns
from tools.bench.runtimes import ours
from tools.bench.suites.figures import HALF_TOLERANCE, TOLERANCE, Figures, Titled
from tools.zoo import signals
from tools.zoo.cases import Case
from tools.zoo.catalogue import ZOO
from tools.zoo.reference import Reference

FILES = ["minilm.onnx"]
_LENGTHS = (16, 90, 9, 128, 37)


def _race(precision: Any, threads: int, rounds: int) -> tuple[Timing, float]:
    """One context takes a different length on each call. Against it stands a graph compiled for each length."""
    reference = Reference(model := ZOO / "minilm.onnx")
    with Scratch() as scratch:
        graphmill.compile(model, file := scratch.folder / "any.gmill", precision=precision)
        context = ours.Context(file, threads, scratch)
        runners, cycle, errors = {}, [], []
        for length in _LENGTHS:
            inputs = signals.tokens(1, length)
            job = Job(model, inputs, reference.run(inputs), threads, scratch)
            graphmill.compile(model, file := scratch.folder / f"{length}.gmill", shapes=job.shapes, precision=precision)
            runners[str(length)] = ours.call(file, job)
            cycle += [setting := context.setting_shapes(job), call := context.call(job)]
            setting.run()
            errors += [each.error(job.expected) for each in (call, runners[str(length)])]
        times = take_turns({OURS: timer.one_after_another(cycle), **runners}, rounds, threads).rounds
    timing = Timing({OURS: times.pop(OURS), "fixed": list(map(sum, zip(*times.values(), strict=True)))})
    return timing, max(errors)


def run(suite: str, _: list[Case], options: Namespace) -> Titled:
    figures = Figures(Table(suite, "changing", "fixed", "slower by", "error"))
    for precision in dict.fromkeys(["f32", options.precision]):
        timing, error = _race(precision, options.threads, options.rounds)
        cells = *map(time_text, timing.seconds.values()), f"{1 / (timing.ratio or 1) - 1:.1%}", error_text(error)
        figures.add(timing, f"minilm, {precision}", *cells)
        figures.judge(precision, error, HALF_TOLERANCE if precision == "half" else TOLERANCE)
    return {suite: figures}
