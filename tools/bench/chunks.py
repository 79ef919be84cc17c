"""How streams behave at each length of chunk, in a batch, and over an hour."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import graphmill
import numpy as np

from tools.bench import measure, timer
from tools.bench.contenders import Contender, RefusedError
from tools.bench.measure import OURS
from tools.bench.streams import graphmill_stream, tract_stream
from tools.zoo import signals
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
    guitar = signals.sound("gc", 48000)[None, None, 96000:]
    yield (
        "amp-wavenet",
        signals.real_file("amp-wavenet/amp_wavenet.onnx"),
        {"audio": guitar[..., :5120]},
        {"audio": 2},
        _SIZES,
    )
    path = signals.real_file("steerable-nafx/steerable-nafx-libtorch-dynamic.onnx")
    yield "steerable-nafx", path, {"input": guitar[..., :15360]}, {"input": 2}, _SIZES
    path, features = signals.real_file("deepfilternet3/enc.onnx"), signals.deep_filter_features(50)
    yield "deepfilternet3-enc", path, features, dict.fromkeys(features, 2), (1,)
    encoded, axes = Reference(path).run(features), {"emb": 1, "e3": 2, "e2": 2, "e1": 2, "e0": 2}
    yield "deepfilternet3-dec", path.with_name("erb_dec.onnx"), {name: encoded[name] for name in axes}, axes, (1,)


def _automatic(folder: Path, resources: ExitStack, rounds: int, with_tract: bool) -> Iterator[Row]:
    for name, path, inputs, axes, sizes in _offline_models():
        graph = graphmill.compile(path, folder / name, stream_axes=axes, single_thread=True)
        timings, whole = graph.stream().timings, Reference(path).run(inputs)
        first = next(iter(axes))
        for size in sizes:
            pieces = [np.split(inputs[key], inputs[key].shape[axis] // size, axis) for key, axis in axes.items()]
            calls = [
                dict(zip(axes, map(np.ascontiguousarray, call), strict=True)) for call in zip(*pieces, strict=True)
            ]
            expected = {key: np.take(y, range(-size, 0), timings[key].axis) for key, y in whole.items()}
            runners = {OURS: graphmill_stream(folder / name, calls, 1, resources)}
            row: Row = {"model": name, "chunk": size, "error": measure.error_of(runners[OURS], expected)}
            try:
                if with_tract:
                    runners["tract"] = measure.checked_peer(
                        tract_stream(path, calls, axes[first], list(expected)), expected
                    )
            except RefusedError as refusal:
                row["refusal"] = str(refusal)
            timing = measure.take_turns(runners, rounds, 1, evict=False)
            yield row | _quantiles(runners[OURS]) | {"peer": timing.seconds.get("tract"), "ratio": timing.ratio}


def _batch(folder: Path, resources: ExitStack, rounds: int) -> Row:
    """Here the peer is as many separate streams."""
    model, path = signals.real_file("silero-vad/silero_vad.onnx"), folder / "silero"
    graphmill.compile(model, path, states={"stateN": "state"}, pins={"sr": 16000}, shapes={"input": (None, 576)})
    lanes = signals.frames(signals.noisy_speech(16000), 576, 512)[: 2 * _LANES].reshape(_LANES, 2, 576).swapaxes(0, 1)
    batch = graphmill_stream(path, [{"input": call} for call in lanes], 1, resources)
    alone = [graphmill_stream(path, [{"input": call[[i]]} for call in lanes], 1, resources) for i in range(_LANES)]
    error = relative_error(batch.run()["output"], np.concatenate([each.run()["output"] for each in alone]))
    timing = measure.take_turns({OURS: batch, "separate": timer.one_after_another(alone)}, rounds, 1, evict=False)
    row = {"model": f"silero-vad x{_LANES}", "chunk": 512, "error": error}
    return row | _quantiles(batch) | {"peer": timing.seconds["separate"], "ratio": timing.ratio}


def rows(rounds: int, with_tract: bool) -> Iterator[Row]:
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        yield from _automatic(folder, resources, rounds, with_tract)
        yield _batch(folder, resources, rounds)


def hour() -> Iterator[Row]:
    """The median call and the resident memory in each tenth of an hour of amp-wavenet at 48 kHz."""
    with ExitStack() as resources:
        path = Path(resources.enter_context(tempfile.TemporaryDirectory()), "graph")
        graphmill.compile(signals.real_file("amp-wavenet/amp_wavenet.onnx"), path, stream_axes={"audio": 2})
        calls = [{"audio": signals.sound("gc", 48000)[None, None, 96000:96064]}] * 2
        contender = graphmill_stream(path, calls, 1, resources)
        for tenth in range(10):
            median = np.median(timer.times_of_calls(contender, 360 * 48000 // 64))
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            yield {"minutes": 6 * (tenth + 1), "median": median, "resident pages": pages}
