"""From a cold process to its first result, with each runtime's fastest stored form of a model. See start_up.c."""

import os
import tempfile
import time
from argparse import Namespace
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import graphmill
import numpy as np
import onnx
import onnxruntime

from tools.bench.method.contender import RefusedError, Scratch, check_peer
from tools.bench.method.staging import stage
from tools.bench.method.tables import Table, error_text, ratio_text, time_text
from tools.bench.method.turns import OURS, Timing, turns
from tools.bench.runtimes import onnx_runtime, openvino, ours
from tools.bench.suites.figures import Figures, Titled, mean_ratio
from tools.dev.build import BUILD
from tools.zoo.cases import Case
from tools.zoo.reference import relative_error
from tools.zoo.signals import Arrays

_LIBRARIES = {OURS: ours.library, "onnxruntime": onnx_runtime.library, "openvino": openvino.library}


@dataclass
class StartUp:
    model: str
    timing: Timing
    """To the first result, less one warm call."""
    memory: Timing
    """Peak resident bytes, in place of seconds."""
    errors: dict[str, float]
    refusals: dict[str, str]


def _optimise(model: Path, result: Path, settings: dict[str, str]) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.optimized_model_filepath = str(result)
    for key, value in settings.items():
        options.add_session_config_entry(f"session.{key}", value)
    onnxruntime.InferenceSession(model, options)


def _stored_forms(model: Path, folder: Path, peers: list[str]) -> dict[str, Path]:
    """By contender, whose name starts with its runtime's."""
    forms: dict[str, Path] = {}
    if "onnxruntime" in peers:
        # Its own format has less to parse, but only ONNX's external data are mapped, and keep their packing.
        forms |= {"onnxruntime": folder / "packed.onnx", "onnxruntime .ort": folder / "model.ort"}
        external = {
            "optimized_model_external_initializers_file_name": "packed.data",
            "save_external_prepacked_constant_initializers": "1",
        }
        _optimise(model, forms["onnxruntime"], external)
        _optimise(model, forms["onnxruntime .ort"], {})
    if "openvino" in peers:
        forms["openvino"] = model  # Its first launch fills its cache.
    return forms


def _tensor_words(arrays: Arrays, folder: Path, prefix: str) -> list[str]:
    words: list[object] = []
    for index, (name, array) in enumerate(arrays.items()):
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        words += [name, kind, ",".join(map(str, array.shape)), array.nbytes, folder / f"{prefix}{index}"]
    return list(map(str, words))


def _launch(command: list[str]) -> tuple[float, float, float]:
    """The seconds to the first result and of a warm call, and the peak resident bytes."""
    with tempfile.TemporaryFile("w+") as printed:
        redirections = [(os.POSIX_SPAWN_DUP2, printed.fileno(), stream) for stream in (1, 2)]
        variables = dict(os.environb)
        # Python's subprocess module would add a good part of a millisecond.
        start = time.monotonic()
        _, status = os.waitpid(os.posix_spawn(command[0], command, variables, file_actions=redirections), 0)
        printed.seek(0)
        if status != 0:
            raise RefusedError(printed.read().strip() or f"it ended with status {status}")
        first_result, peak, warm = map(float, printed.read().split()[-3:])
    return first_result - start, warm, peak


def _race(case: Case, options: Namespace) -> StartUp:
    with Scratch() as scratch:
        folder, job = scratch.folder, stage(case, options.threads, scratch)
        inputs, expected = job.inputs, job.expected
        for index, array in enumerate(inputs.values()):
            array.tofile(folder / f"in{index}")
        tensors = [str(len(expected)), *_tensor_words(expected, folder, "out"), *_tensor_words(inputs, folder, "in")]
        forms = {OURS: folder / "graph.gmill"}
        graphmill.compile(case.path, forms[OURS], shapes=job.shapes, pins=case.pins)
        forms |= _stored_forms(job.model, folder, options.peers)

        commands, errors, refusals = {}, {}, {}
        for contender, form in forms.items():
            runtime = contender.split()[0]
            words = [BUILD / "tools/bench/start_up", runtime, _LIBRARIES[runtime](), form, job.threads, folder]
            try:
                _launch(command := [*map(str, words), *tensors])
                errors[contender] = max(
                    relative_error(np.fromfile(folder / f"out{index}", array.dtype).reshape(array.shape), array)
                    for index, array in enumerate(expected.values())
                )
                if contender != OURS:
                    check_peer(errors[contender])
                commands[contender] = command
            except RefusedError as refusal:
                if contender == OURS:
                    raise
                refusals[contender] = str(refusal)

        launches: dict[str, list[tuple[float, float, float]]] = {contender: [] for contender in commands}
        for contender in turns(list(commands), options.rounds, options.seconds):
            launches[contender].append(_launch(commands[contender]))
    # A start-up can be far shorter than the two calls that it lies between. Their best times vary least.
    best = {contender: np.min(figures, axis=0).tolist() for contender, figures in launches.items()}
    seconds = {contender: [first - warm] for contender, (first, warm, _) in best.items()}
    if min(each for (each,) in seconds.values()) <= 0:
        raise RefusedError("the calls varied by more than a start-up takes: the machine is too busy")
    peaks = {contender: [peak for *_, peak in figures] for contender, figures in launches.items()}
    return StartUp(case.name, Timing(seconds), Timing(peaks), errors, refusals)


def run(suite: str, cases: list[Case], options: Namespace) -> Titled:
    runtimes = [name for name in [OURS, *options.peers] if name in _LIBRARIES]
    figures = Figures(Table(suite, *runtimes, "ratio", *(f"{name} MB" for name in runtimes), "ratio", "error"))
    for result in figures.each(cases, partial(_race, options=options)):
        cells = [*map(time_text, map(result.timing.best, runtimes)), ratio_text(result.timing.ratio)]
        cells += [f"{size / 1e6:.1f}" if size else "-" for size in map(result.memory.best, runtimes)]
        figures.add(result, result.model, *cells, ratio_text(result.memory.ratio), error_text(result.errors[OURS]))
        figures.judge(result.model, result.errors[OURS])
    results = figures.results
    figures.table.add_means(
        len(results), mean_ratio(each.timing for each in results), mean_ratio(each.memory for each in results)
    )
    return {suite: figures}
