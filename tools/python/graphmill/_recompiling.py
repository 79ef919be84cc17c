"""Runs a model on whatever it is fed, as the interfaces of ONNX and ONNX Runtime promise."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import graphmill
from graphmill._core import Context, Graph
from graphmill.errors import UnsupportedError


class _Compiled(NamedTuple):
    key: object
    graph: Graph
    idle: list[Context]
    """Each thread that is running has taken one, so that they run side by side."""


class RecompilingModel:
    """Pins the inputs that give axes or a rank to the values of a run, and compiles again when they change."""

    def __init__(self, model: str | bytes, options: Mapping[str, Any], threads: int = 0) -> None:
        self.declared: Collection[str] = ()
        """The other inputs have no declared rank, or a default value, and so are inputs only once given a shape."""
        self._model = model
        self._options = options
        self._threads = threads
        self._pinned: frozenset[str] = frozenset()
        self._compiled: _Compiled | None = None

    def graph_for(self, arrays: Mapping[str, Any]) -> Graph:
        return self._compiled_for(arrays)[0].graph

    def run(
        self, arrays: Mapping[str, Any], watch: Callable[[Context], AbstractContextManager[object]] = nullcontext
    ) -> dict[str, NDArray[Any]]:
        (_, graph, idle), pinned = self._compiled_for(arrays)
        try:
            context = idle.pop()
        except IndexError:
            context = graph.context(self._threads)
        try:
            with watch(context):
                return context.run({name: array for name, array in arrays.items() if name not in pinned})
        finally:
            idle.append(context)

    def _compiled_for(self, arrays: Mapping[str, Any]) -> tuple[_Compiled, Collection[str]]:
        pins = {name: np.asarray(arrays[name]) for name in sorted(self._pinned) if name in arrays}
        ranks = {name: _rank(array) for name, array in arrays.items() if name not in self.declared and name not in pins}
        key = ranks, [(name, array.shape, array.tobytes()) for name, array in pins.items()]
        compiled = self._compiled
        if compiled is None or compiled.key != key:
            shapes = {name: [None] * rank for name, rank in ranks.items()}
            try:
                graph = graphmill.compile(self._model, shapes=shapes, pins=pins, **self._options)
            except UnsupportedError as error:
                wanted = inputs_to_pin(error) & arrays.keys()
                if wanted <= pins.keys():
                    raise
                self._pinned |= wanted
                return self._compiled_for(arrays)
            compiled = self._compiled = _Compiled(key, graph, [])
        return compiled, pins


def inputs_to_pin(error: UnsupportedError) -> set[str]:
    return set(re.findall(r"pin the input '(.*?)'(?= and |$)", str(error)))


def _rank(value: Any) -> int:
    # A ragged sequence has no rank. The compiler refuses it by name.
    return np.asarray(value, dtype=object).ndim if isinstance(value, list) else np.ndim(value)
