"""Races int8 models against the peers on the same file, and against their own float32 forms.

A sum that is rounded the other way changes a code, and later layers spread that, so no two runtimes agree closely.
The error is therefore judged against how far the peers, and the reference, are from one another.
"""

import math
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

import graphmill

from tools.bench import contenders, measure
from tools.bench.contenders import Job
from tools.bench.measure import OURS, Timing
from tools.bench.staging import with_fixed_inputs
from tools.zoo.cases import WHOLE_INPUT, Case
from tools.zoo.reference import Reference, relative_error

FLOAT = "float32"
# A peer that is further off than this is still timed, but excuses no error.
_BROKEN = 0.5
_FLOAT_FORMS = {case.name: case for case in WHOLE_INPUT}


@dataclass(frozen=True)
class Pair:
    case: Case
    float_form: Case


def _pair(name: str, suffix: str, file: str) -> Pair:
    return Pair(replace(_FLOAT_FORMS[name], name=f"{name}-{suffix}", file=file), _FLOAT_FORMS[name])


PAIRS = [
    *(_pair("micro-kws", form, f"micro-kws/micro_kws_m_static_{form}.onnx") for form in ("qdq", "qoperator")),
    *(_pair(name, "int8", "minilm-int8.onnx") for name in ("minilm-16", "minilm-128")),
    *(_pair(name, "qdq", f"{name}-qdq.onnx") for name in ("mobilenetv2", "resnet18", "resnet50")),
]


@dataclass
class Outcome:
    model: str
    against_peers: Timing
    against_float: Timing
    errors: dict[str, float]
    disagreement: float
    steps: list[graphmill.Step]


def race(pair: Pair, peers: list[str], threads: int, rounds: int, profile: bool) -> Outcome:
    [(inputs, expected)] = pair.case.play(Reference(pair.case.path).run)
    shapes = {name: array.shape for name, array in inputs.items()}
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        job = Job(with_fixed_inputs(pair.case, inputs, folder / "m.onnx"), inputs, expected, threads, resources)
        runners = {}
        for name in peers:
            with suppress(contenders.RefusedError):
                runners[name] = contenders.PEERS[name](job)
        peers = list(runners)
        others = [expected, *(peer.run() for peer in runners.values() if measure.error_of(peer, expected) < _BROKEN)]
        gaps = [relative_error(a[name], b[name]) for a, b in permutations(others, 2) for name in expected]
        for name, case in [(FLOAT, pair.float_form), (OURS, pair.case)]:
            graph = graphmill.compile(case.path, folder / name, shapes=shapes)
            runners[name] = contenders.graphmill(replace(job, path=folder / name))
        times = measure.take_turns(runners, rounds, threads, evict=False).rounds
        errors = {name: measure.error_of(runner, expected) for name, runner in runners.items()}
        steps = measure.profile_steps(graph.context(threads), inputs, 15) if profile else []
    against_peers, against_float = (Timing({name: times[name] for name in [OURS, *rest]}) for rest in (peers, [FLOAT]))
    return Outcome(pair.case.name, against_peers, against_float, errors, max(gaps, default=math.inf), steps)
