"""How streams behave at each length of chunk, in a batch, and over an hour."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import graphmill
import numpy as np

from tools.bench.method import timer
from tools.bench.method.contender import Contender, RefusedError, Scratch, check_peer
from tools.bench.method.tables import Table, error_text, ratio_text, time_text
from tools.bench.method.turns import OURS, take_turns
from tools.bench.runtimes import ours, tract
from tools.bench.suites.figures import Figures, Titled
from tools.zoo import signals
from tools.zoo.cases import Case
from tools.zoo.reference import Reference, relative_error
from tools.zoo.signals import Arrays

Row = dict[str, Any]
_SIZES = (1, 16, 64, 1024)
_SECONDS = 0.5
_LEAST_CALLS = 2000
_LANES = 64


def _quantiles(contender: Contender) -> Row:
    count = max(_LEAST_CALLS, int(_SECONDS / timer.median_seconds(contender, 0.02, evict=False)))
    median, tail = np.quantile(timer.times_of_calls(contender, count), [0.5, 0.999])
    return {"median": median, "99.9%": tail}


def _offline_models() -> Iterator[tuple[str, Path, Arrays, dict[str, int], tuple[int, ...]]]:
    guitar, path = signals.guitar()[None, None], signals.real_file("amp-wavenet/amp_wavenet.onnx")
    yield "amp-wavenet", path, {"audio": guitar[..., :5120]}, {"audio": 2}, _SIZES
    path = signals.real_file("steerable-nafx/steerable-nafx-libtorch-dynamic.onnx")
    yield "steerable-nafx", path, {"input": guitar[..., :15360]}, {"input": 2}, _SIZES
    path, features = signals.real_file("deepfilternet3/enc.onnx"), signals.deep_filter_features(50)
    yield "deepfilternet3-enc", path, features, dict.fromkeys(features, 2), (1,)
    encoded, axes = Reference(path).run(features), {"emb": 1, "e3": 2, "e2": 2, "e1": 2, "e0": 2}
    yield "deepfilternet3-dec", path.with_name("erb_dec.onnx"), {name: encoded[name] for name in axes}, axes, (1,)


def _automatic(scratch: Scratch, rounds: int, with_tract: bool) -> Iterator[Row]:
    for name, path, inputs, axes, sizes in _offline_models():
        graph = graphmill.compile(path, scratch.folder / name, stream_axes=axes, single_thread=True)
        timings, whole = graph.stream().timings, Reference(path).run(inputs)
        first = next(iter(axes))
        for size in sizes:
            pieces = [np.split(inputs[key], inputs[key].shape[axis] // size, axis) for key, axis in axes.items()]
            calls = [
                dict(zip(axes, map(np.ascontiguousarray, call), strict=True)) for call in zip(*pieces, strict=True)
            ]
            expected = {key: np.take(y, range(-size, 0), timings[key].axis) for key, y in whole.items()}
            runners = {OURS: ours.stream(scratch.folder / name, calls, 1, scratch)}
            row: Row = {"model": name, "chunk": size, "error": runners[OURS].error(expected)}
            try:
                if with_tract:
                    peer = tract.stream(path, calls, axes[first], list(expected))
                    check_peer(peer.error(expected))
                    runners["tract"] = peer
            except RefusedError as refusal:
                row["refusal"] = str(refusal)
            timing = take_turns(runners, rounds, threads=1)
            yield row | _quantiles(runners[OURS]) | {"peer": timing.seconds.get("tract"), "ratio": timing.ratio}


def _batch(scratch: Scratch, rounds: int) -> Iterator[Row]:
    """Here the peer is as many separate streams."""
    model, path = signals.real_file("silero-vad/silero_vad.onnx"), scratch.folder / "silero"
    graphmill.compile(model, path, states={"stateN": "state"}, pins={"sr": 16000}, shapes={"input": (None, 576)})
    lanes = signals.frames(signals.noisy_speech(16000), 576, 512)[: 2 * _LANES].reshape(_LANES, 2, 576).swapaxes(0, 1)
    batch = ours.stream(path, [{"input": call} for call in lanes], 1, scratch)
    alone = [ours.stream(path, [{"input": call[[i]]} for call in lanes], 1, scratch) for i in range(_LANES)]
    error = relative_error(batch.run()["output"], np.concatenate([each.run()["output"] for each in alone]))
    timing = take_turns({OURS: batch, "separate": timer.one_after_another(alone)}, rounds, threads=1)
    row = {"model": f"silero-vad x{_LANES}", "chunk": 512, "error": error}
    yield row | _quantiles(batch) | {"peer": timing.seconds["separate"], "ratio": timing.ratio}


def run(suite: str, _: list[Case], options: Namespace) -> Titled:
    figures = Figures(Table(suite, "frames", "median", "99.9%", "peer", "ratio", "error"))
    with Scratch() as scratch:
        for row in chain(_automatic(scratch, options.rounds, bool(options.peers)), _batch(scratch, options.rounds)):
            times = [time_text(row[key]) for key in ("median", "99.9%", "peer")]
            ratio = "refused" if "refusal" in row else ratio_text(row["ratio"])
            figures.add(row, row["model"], str(row["chunk"]), *times, ratio, error_text(row["error"]))
            figures.judge(row["model"], row["error"])
    return {suite: figures}


def run_for_an_hour(suite: str, _: list[Case], __: Namespace) -> Titled:
    """The median call and the resident memory in each tenth of an hour of amp-wavenet at 48 kHz."""
    figures = Figures(Table(suite, "median", "resident pages"))
    with Scratch() as scratch:
        file = scratch.folder / "graph"
        graphmill.compile(signals.real_file("amp-wavenet/amp_wavenet.onnx"), file, stream_axes={"audio": 2})
        contender = ours.stream(file, [{"audio": signals.guitar()[None, None, :64]}] * 2, 1, scratch)
        for minutes in range(6, 61, 6):
            median = float(np.median(timer.times_of_calls(contender, 360 * 48000 // 64)))
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            row = {"minutes": minutes, "median": median, "resident pages": pages}
            figures.add(row, f"{minutes} minutes", time_text(median), str(pages))
    return {suite: figures}
