"""Races int8 models against the peers on the same file, and against their own float32 forms.

A sum that is rounded the other way changes a code, and later layers spread that, so no two runtimes agree closely.
The error is therefore judged against how far the peers, and the reference, are from one another.
"""

import math
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

import graphmill

from tools.bench.method.contender import Job, RefusedError, Scratch
from tools.bench.method.staging import with_fixed_inputs
from tools.bench.method.tables import Table, error_text, ratio_text, time_text
from tools.bench.method.turns import OURS, Timing, take_turns
from tools.bench.runtimes import ours, peers
from tools.bench.suites.figures import TOLERANCE, Figures, Titled, print_steps, timing_cells
from tools.zoo.cases import Case
from tools.zoo.reference import Reference, relative_error

_FLOAT = "float32"
# A peer that is further off than this is still timed, but excuses no error.
_BROKEN = 0.5


@dataclass
class Outcome:
    model: str
    against_peers: Timing
    against_float: Timing
    errors: dict[str, float]
    disagreement: float
    steps: list[graphmill.Step]


def _race(case: Case, runtimes: list[str], options: Namespace) -> Outcome:
    assert case.unquantised
    [(inputs, expected)] = case.play(Reference(case.path).run)
    with Scratch() as scratch:
        job = Job(
            with_fixed_inputs(case, inputs, scratch.folder / "m.onnx"), inputs, expected, options.threads, scratch
        )
        runners = {}
        for name in runtimes:
            with suppress(RefusedError):
                runners[name] = peers.THROUGH_C[name](job)
        rivals = list(runners)
        others = [expected, *(peer.run() for peer in runners.values() if peer.error(expected) < _BROKEN)]
        gaps = [relative_error(a[name], b[name]) for a, b in permutations(others, 2) for name in expected]
        for name, form in [(_FLOAT, case.unquantised), (OURS, case)]:
            graph = graphmill.compile(form.path, scratch.folder / name, shapes=job.shapes)
            runners[name] = ours.call(scratch.folder / name, job)
        times = take_turns(runners, options.rounds, job.threads).rounds
        errors = {name: runner.error(expected) for name, runner in runners.items()}
        steps = ours.profile_steps(graph.context(job.threads), inputs, 15) if options.profile else []
    against_peers, against_float = (
        Timing({name: times[name] for name in [OURS, *rest]}) for rest in (rivals, [_FLOAT])
    )
    return Outcome(case.name, against_peers, against_float, errors, max(gaps, default=math.inf), steps)


def run(suite: str, cases: list[Case], options: Namespace) -> Titled:
    runtimes = [name for name in options.peers if name in peers.THROUGH_C]
    figures = Figures(Table(suite, OURS, *runtimes, "ratio", _FLOAT, "ratio", "error", "peers'"))
    for case in cases:
        result = _race(case, runtimes, options)
        seconds, error = result.against_peers.seconds, result.errors[OURS]
        cells = [time_text(seconds[name]) if name in seconds else "refused" for name in [OURS, *runtimes]]
        cells += [ratio_text(result.against_peers.ratio), *timing_cells(result.against_float)[1:]]
        figures.add(result, case.name, *cells, error_text(error), error_text(result.disagreement))
        print_steps(result.steps)
        figures.judge(case.name, error, max(result.disagreement, TOLERANCE))
    return {suite: figures}
