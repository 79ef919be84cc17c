"""Whole models, against every peer. A variant is Graphmill in "half", or capped at an instruction set."""

import json
import subprocess
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import graphmill
import numpy as np

from tools.bench.method import timer
from tools.bench.method.contender import PEER_TOLERANCE, Contender, Job, RefusedError, Scratch, check_peer, in_python
from tools.bench.method.staging import stage
from tools.bench.method.tables import Table, error_text, ratio_text, time_text
from tools.bench.method.turns import LONG_SECONDS, OURS, Timing, take_turns
from tools.bench.runtimes import ours, peers
from tools.bench.suites.figures import HALF_TOLERANCE, TOLERANCE, Figures, Titled, mean_ratio, print_steps
from tools.dev.build import BUILD
from tools.zoo import signals
from tools.zoo.cases import Case
from tools.zoo.reference import relative_error
from tools.zoo.signals import Arrays

_UNCAPPED = "uncapped"


@dataclass
class Result:
    model: str
    warm: Timing
    evicted: Timing | None
    floor: float | None
    errors: dict[str, float]
    refusals: dict[str, str]
    shares: dict[str, float]
    """Of Graphmill's time, by kernel."""
    steps: list[graphmill.Step]
    interfaces: dict[str, float] = field(default_factory=dict)
    """The seconds of the same call from Python, and from the command."""
    variants: dict[str, "Result"] = field(default_factory=dict)


def _shares(steps: list[graphmill.Step]) -> dict[str, float]:
    total = sum(step.seconds for step in steps)
    shares: dict[str, float] = Counter()  # type: ignore[assignment]
    for step in steps:
        shares[step.kernel] += step.seconds / total
    return dict(sorted(shares.items(), key=lambda share: -share[1]))


def _options(case: Case, variant: str) -> dict[str, Any]:
    return {"pins": case.pins, **{OURS: {}, "half": {"precision": "half"}}.get(variant, {"target": variant})}


def _error_with_states(case: Case, job: Job, variant: str) -> float:
    """Of a plain call, which is how the peers are judged."""
    graph = graphmill.compile(case.path, shapes=job.shapes, **_options(case, variant))
    return max(relative_error(output, job.expected[name]) for name, output in graph.context().run(job.inputs).items())


def _ours(case: Case, job: Job, pushes: list[Arrays], variant: str) -> tuple[ours.Runner, Contender]:
    """The same graph twice: for Python to profile, and for C to time."""
    how, file = _options(case, variant), job.scratch.folder / f"{variant}.gmill"
    how |= {"stream_axes": dict.fromkeys(pushes[0], -1)} if case.offline else {"shapes": job.shapes}
    if not case.offline and not case.states:
        return graphmill.compile(case.path, file, **how).context(job.threads), ours.call(file, job)
    model, states = (signals.real_file(case.offline), None) if case.offline else (case.path, case.states)
    stream = graphmill.compile(model, file, states=states, **how).stream(job.threads)
    for push in pushes:
        stream.push(push)
    return stream, ours.stream(file, pushes, job.threads, job.scratch)


def _command_seconds(job: Job) -> float:
    np.savez(inputs := job.scratch.folder / "inputs.npz", allow_pickle=False, **job.inputs)
    options = [f"--input={inputs}", f"--threads={job.threads}", "--seconds=0.1", "--json"]
    printed = subprocess.check_output(
        [BUILD / "tools/cli/graphmill", "bench", inputs.with_name(f"{OURS}.gmill"), *options]
    )
    return float(json.loads(printed)["seconds"]["median"])


def _between(timing: Timing, own: str, rivals: Iterable[str]) -> Timing:
    others = {_UNCAPPED if name == OURS else name: timing.rounds[name] for name in rivals if name in timing.rounds}
    return Timing({OURS: timing.rounds[own], **others})


def _race(case: Case, options: Namespace, variants: list[str], evict: bool, with_interfaces: bool) -> Result:
    """All run in the same rounds. "half" meets the peers' accurate modes too, and a cap meets only Graphmill."""
    runtimes, threads = options.peers, options.threads
    reduced = [name for name in peers.REDUCED if name.split()[0] in runtimes and "half" in variants]
    rivals = {OURS: runtimes} | {name: [*runtimes, *reduced] if name == "half" else [OURS] for name in variants}

    with Scratch() as scratch:
        job = stage(case, threads, scratch)
        expected, pushes = job.expected, case.pushes() if case.offline or case.states else [job.inputs]
        contexts, runners, errors, refusals = {}, {}, {}, {}
        for name in rivals:
            contexts[name], runners[name] = _ours(case, job, pushes, name)
            errors[name] = max(runners[name].error(expected), _error_with_states(case, job, name) if case.states else 0)
        if with_interfaces and isinstance(context := contexts[OURS], graphmill.Context):
            call = partial(context.run, job.inputs)
            runners["Python"] = in_python(call, call)
            errors[OURS] = max(errors[OURS], runners["Python"].error(expected))
        for name in runtimes + reduced:
            try:
                peer = (peers.FLOAT32 | peers.REDUCED)[name](job)
                errors[name] = peer.error(expected)
                check_peer(errors[name], HALF_TOLERANCE if name in reduced else PEER_TOLERANCE)
                runners[name] = peer
            except RefusedError as refusal:
                refusals[name] = str(refusal)

        caches = (False, True)[: 1 + evict]
        timings = [take_turns(runners, options.rounds, threads, cold, options.seconds) for cold in caches]
        if (seconds := timings[0].seconds[OURS]) < LONG_SECONDS:
            errors |= {name: max(errors[name], runners[name].error(expected)) for name in rivals}
        interfaces = {}
        if "Python" in runners:
            interfaces = {"Python": timings[0].seconds["Python"], "command": _command_seconds(job)}

    def result_of(own: str) -> Result:
        steps = ours.profile_steps(contexts[own], pushes[-1], min(200, 1 + 2 * options.profile + int(0.3 / seconds)))
        flops = sum(step.flops for step in steps)
        # Only a few rows of an embedding are read.
        weight_bytes = sum(step.weight_bytes for step in steps if step.kernel != "gather")
        warm, *evicted = (_between(timing, own, rivals[own]) for timing in timings)
        return Result(
            case.name,
            warm,
            evicted[0] if evicted else None,
            timer.floor_seconds(flops, weight_bytes, threads) if own == OURS else None,
            {name: errors[name] for name in rivals[own] if name in errors} | {OURS: errors[own]},
            {name: refusals[name] for name in rivals[own] if name in refusals},
            _shares(steps),
            steps if options.profile else [],
        )

    return replace(result_of(OURS), interfaces=interfaces, variants={name: result_of(name) for name in variants})


def _row(result: Result, rivals: list[str], variant: str) -> list[str]:
    """In the order of `_header`."""
    warm = result.warm
    cells = [time_text(warm.best(OURS)), *map(time_text, result.interfaces.values())]
    cells += [time_text(result.floor)] if variant == OURS else []
    cells += [time_text(warm.best(runtime)) for runtime in rivals]
    cells += [ratio_text(timing.ratio) for timing in (warm, result.evicted) if timing]
    cells += [error_text(result.errors[OURS])]
    if variant == "half":
        fastest = min(warm.seconds.keys() - {OURS}, key=warm.seconds.__getitem__, default="-")
        cells += [error_text(result.errors.get("openvino bf16")), fastest]
    return cells


def _header(rivals: list[str], variant: str, evict: bool, with_interfaces: bool) -> list[str]:
    own = [*["Python", "command"] * with_interfaces, "floor"] if variant == OURS else []
    halves = ["bf16's error", "rival"] if variant == "half" else []
    return [OURS, *own, *rivals, "ratio", *["evicted"] * evict, "error", *halves]


def run(
    suite: str, cases: list[Case], options: Namespace, evict: bool = False, with_interfaces: bool = False
) -> Titled:
    variants = {"half": options.peers} if options.precision == "half" else {}
    variants |= {options.cap: [_UNCAPPED]} if options.cap else {}
    race = partial(_race, options=options, variants=list(variants), evict=evict, with_interfaces=with_interfaces)
    titled: Titled = {}
    for variant, rivals in {OURS: options.peers, **variants}.items():
        title, header = (
            suite if variant == OURS else f"{suite} {variant}",
            _header(rivals, variant, evict, with_interfaces),
        )
        figures = titled[title] = Figures(Table(title, *header))
        of_variant = (result.variants.pop(variant) for result in titled[suite].results)
        for result in figures.each(cases, race) if variant == OURS else of_variant:
            figures.add(result, result.model, *_row(result, rivals, variant))
            print_steps(result.steps)
            figures.judge(result.model, result.errors[OURS], HALF_TOLERANCE if variant == "half" else TOLERANCE)
        kinds = ["warm", "evicted"][: 1 + evict]
        figures.table.add_means(
            len(figures.results), *(mean_ratio(getattr(each, kind) for each in figures.results) for kind in kinds)
        )
    return titled
