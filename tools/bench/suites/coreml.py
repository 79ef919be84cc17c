"""Races Core ML models against the ONNX files of the same networks, with Graphmill running both."""

from argparse import Namespace

import graphmill
import numpy as np

from tools.bench.method.contender import Job, Scratch
from tools.bench.method.tables import Table, error_text
from tools.bench.method.turns import OURS, Timing, take_turns
from tools.bench.runtimes import ours
from tools.bench.suites.figures import HALF_TOLERANCE, TOLERANCE, Figures, Titled, is_chosen, timing_cells
from tools.zoo.cases import Case
from tools.zoo.catalogue import COREML, COREML_FORMS, NETWORKS, ZOO

TWINS = {name: f"{name}-torchscript.onnx" for name in COREML if name in NETWORKS}


def _race(name: str, threads: int, rounds: int) -> tuple[dict[str, Timing], dict[str, float]]:
    """Each form against the ONNX twin, and its error against PyTorch."""
    if not (ZOO / f"{name}.npz").exists():
        raise SystemExit(f"{ZOO} lacks {name}.npz, which tools.zoo.export_coreml makes")
    arrays = np.load(ZOO / f"{name}.npz")
    files = {OURS: TWINS[name]} | {form: f"{name}-{form}" for form in COREML_FORMS}
    given = {key: arrays[key] for key in arrays if key not in ("output", "rounded")}
    runners, errors = {}, {}
    with Scratch() as scratch:
        for form, file in files.items():
            graph = graphmill.compile(
                ZOO / file, scratch.folder / form, shapes={key: x.shape for key, x in given.items()}
            )
            inputs = {each.name: given[each.name].astype(each.dtype) for each in graph.inputs}
            answer = arrays["rounded" if "float16" in form else "output"]
            expected = {each.name: answer.astype(each.dtype) for each in graph.outputs}
            runners[form] = ours.call(scratch.folder / form, Job(ZOO / file, inputs, expected, threads, scratch))
            errors[form] = runners[form].error(expected)
        times = take_turns(runners, rounds, threads).rounds
    return {form: Timing({OURS: times[form], "onnx": times[OURS]}) for form in COREML_FORMS}, errors


def run(suite: str, _: list[Case], options: Namespace) -> Titled:
    figures = Figures(Table(suite, "Core ML", "ONNX", "ratio", "error", name_width=32))
    for name in (name for name in TWINS if is_chosen(name, options.parts)):
        timings, errors = _race(name, options.threads, options.rounds)
        for form, timing in timings.items():
            figures.add(timing, f"{name}-{form}", *timing_cells(timing), error_text(errors[form]))
        for form, error in errors.items():
            figures.judge(f"{name}-{form}", error, HALF_TOLERANCE if "float16" in form else TOLERANCE)
    return {suite: figures}
