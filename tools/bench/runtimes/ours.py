"""Graphmill, through its C API."""

from collections.abc import Callable, Collection
from ctypes import byref, c_char_p, c_size_t, c_void_p
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import graphmill
import numpy as np

from tools.bench.method.contender import Contender, Job, Scratch, aligned, aligned_zeros
from tools.common.binding import FLOAT32, Library, Tensor, pointers, shapes_of
from tools.dev.build import BUILD
from tools.zoo.signals import Array, Arrays

Runner = graphmill.Context | graphmill.Stream


def library() -> Path:
    return BUILD / "runtime/libgraphmill.so"


_c = Library(library())


def _made(scratch: Scratch, kind: str, make: Callable[..., None], *arguments: object) -> c_void_p:
    make(*arguments, byref(handle := c_void_p()))
    scratch.callback(getattr(_c, f"{kind}_destroy"), handle)
    return handle


def _contender(
    name: str, arguments: list[Any], outputs: Arrays, before: Callable[[], object] = lambda: None
) -> Contender:
    def run() -> Arrays:
        before()
        getattr(_c, name)(*arguments)
        return outputs

    return Contender(getattr(_c.raw, f"gmill_{name}"), arguments, run)


class Context:
    def __init__(self, file: Path, threads: int, scratch: Scratch) -> None:
        self._graph = _made(scratch, "graph", _c.graph_open, file, 0)
        self._context = _made(scratch, "context", _c.context_make, self._graph)
        _c.context_set_thread_count(self._context, threads)

    def call(self, job: Job) -> Contender:
        outputs = aligned_zeros(job.expected)
        count = len(outputs) + len(job.inputs)
        names: Any = (c_char_p * count)()
        _c.graph_get_argument_names(self._graph, None, count, names)
        arrays = pointers(*outputs.values(), *(aligned(job.inputs[name.decode()]) for name in names[len(outputs) :]))
        return _contender("context_execute", [self._context, None, c_size_t(count), arrays, c_size_t(0), None], outputs)

    def setting_shapes(self, job: Job) -> Contender:
        """To those of a job whose inputs are in the graph's order."""
        shapes = shapes_of(*[()] * len(job.expected), *job.shapes.values())
        return _contender("context_set_dynamic_shapes", [self._context, None, c_size_t(len(shapes)), shapes, None], {})


def call(file: Path, job: Job) -> Contender:
    return Context(file, job.threads, job.scratch).call(job)


def _tensors(arrays: Collection[Array]) -> Any:
    return (Tensor * len(arrays))(*(Tensor(FLOAT32, a.ndim, a.shape, (), a.ctypes.data, a.nbytes) for a in arrays))


def stream(file: Path, calls: list[Arrays], threads: int, scratch: Scratch) -> Contender:
    """It pushes the last of some float32 calls. Its `run` does so from the state that the earlier ones leave."""
    rehearsal = graphmill.load(file).stream(threads)
    for earlier in calls[:-1]:
        rehearsal.push(earlier)
    snapshot = aligned(np.frombuffer(rehearsal.snapshot(), np.uint8))
    inputs = [aligned(calls[-1][each.name]) for each in rehearsal.inputs]
    outputs = aligned_zeros(rehearsal.push(calls[-1]))
    scratch.keep(inputs)

    handle = _made(scratch, "stream", _c.stream_make, _made(scratch, "graph", _c.graph_open, file, 0), None, threads, 0)
    _c.stream_prepare(handle, len(inputs), shapes_of(*(array.shape for array in inputs)), 0)
    arguments = [handle, c_size_t(len(inputs)), _tensors(inputs), c_size_t(len(outputs)), _tensors(outputs.values())]
    return _contender(
        "stream_push", arguments, outputs, partial(_c.stream_restore, handle, snapshot.ctypes, snapshot.size)
    )


def profile_steps(context: Runner, inputs: Arrays, calls: int) -> list[graphmill.Step]:
    runs = [context.profile(inputs) for _ in range(calls)]
    return [same[0]._replace(seconds=median(step.seconds for step in same)) for same in zip(*runs, strict=True)]
