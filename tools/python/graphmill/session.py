"""ONNX Runtime's Python interface, so that a script moves over with `import graphmill as onnxruntime`."""

import difflib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from graphmill import _core
from graphmill._recompiling import RecompilingModel, inputs_to_pin
from graphmill.errors import InvalidArgumentError, UnsupportedError
from graphmill.records import Argument

_ONNX_TYPES = {"float32": "float", "float64": "double"}
_WARNING = 2
_default_severity = _WARNING


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """The first three apply. The others tune parts that Graphmill does not have, and change no result."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    log_severity_level: int = -1
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    log_verbosity_level: int = 0
    logid: str = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


class RunOptions:
    """Only `terminate` applies."""

    def __init__(self) -> None:
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self._terminate = False
        self._running: set[_core.Context] = set()
        self._lock = threading.Lock()

    @property
    def terminate(self) -> bool:
        """While it is true, the runs that have these options raise CancelledError, even those that have begun."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        with self._lock:
            self._terminate = bool(value)
            for context in self._running:
                context.cancelled = self._terminate

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""

    @contextmanager
    def _watch(self, context: _core.Context) -> Iterator[None]:
        with self._lock:
            self._running.add(context)
            context.cancelled = self._terminate
        try:
            yield
        finally:
            with self._lock:
                self._running.remove(context)
                context.cancelled = False


class NodeArg(NamedTuple):
    """An input or output. A size that can vary is the model's label for it, or None."""

    name: str
    type: str
    shape: list[int | str | None]


class ModelMetadata(NamedTuple):
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Compiles a model, and runs it on the CPU whatever the `providers`. Threads may run it side by side."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        **ignored: object,
    ) -> None:
        options = sess_options or SessionOptions()
        if options.enable_profiling:
            raise UnsupportedError("a session cannot profile; `Context.profile` and `graphmill bench --profile` can")
        as_written = options.graph_optimization_level == GraphOptimizationLevel.ORT_DISABLE_ALL
        severity = _default_severity if options.log_severity_level < 0 else options.log_severity_level
        # It may be compiled again after a change of the working directory.
        model = path_or_bytes if isinstance(path_or_bytes, bytes) else os.path.abspath(path_or_bytes)  # noqa: PTH100
        keywords = {"optimize": "none" if as_written else "speed", "warn": severity <= _WARNING}
        self._model = RecompilingModel(model, keywords, options.intra_op_num_threads)
        self._inputs: list[Argument] | None = None
        self._outputs: list[Argument] | None = None
        try:
            graph = self._model.graph_for({})
            self._inputs, self._outputs = graph.inputs, graph.outputs
        except UnsupportedError as error:
            if not inputs_to_pin(error):
                raise
        self._types = {argument.name: argument.dtype for argument in self._inputs or ()}
        self._model.declared = self._types.keys()
        self._description = json.loads(_core.describe(os.fsencode(model), isinstance(model, str)))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """Gives the named outputs, or all of them in the model's order. A list takes the type of its input."""
        arrays = {
            name: np.asarray(value, self._types.get(name)) if isinstance(value, list) else value
            for name, value in input_feed.items()
        }
        results = self._model.run(arrays, run_options._watch if run_options else nullcontext)
        try:
            return [results[name] for name in output_names or results]
        except KeyError as error:
            hint = "".join(
                f" (did you mean '{name}'?)" for name in difflib.get_close_matches(str(error.args[0]), results, 1)
            )
            message = f"the model has no output {error}{hint}: its outputs are {list(results)}"
            raise InvalidArgumentError(message) from None

    def get_inputs(self) -> list[NodeArg]:
        return _merged(self._declared("inputs"), self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return _merged(self._declared("outputs"), self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._declared("inputs", has_default=True)

    def get_modelmeta(self) -> ModelMetadata:
        facts = self._description
        texts = (facts.get(name, "") for name in ModelMetadata._fields[:5])
        return ModelMetadata._make((*texts, facts.get("version", 0), dict(facts.get("metadata", {}))))

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def _declared(self, role: str, has_default: bool = False) -> list[NodeArg]:
        return [
            NodeArg(each["name"], _tensor_of(each["type"]), list(each.get("shape", ())))
            for each in self._description.get(role, ())
            if each["has_default"] == has_default
        ]


def get_available_providers() -> list[str]:
    return ["CPUExecutionProvider"]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Above 2, later sessions give no warnings unless their options ask for them."""
    global _default_severity
    _default_severity = severity


def _tensor_of(element: str) -> str:
    return f"tensor({_ONNX_TYPES.get(element, element)})"


def _merged(declared: list[NodeArg], compiled: list[Argument] | None) -> list[NodeArg]:
    """The compiler's types and sizes, with the model's labels. One that waits for its pins has only the model's."""
    if compiled is None:
        return declared
    shapes = {each.name: each.shape for each in declared}
    merged = []
    for name, dtype, shape in compiled:
        labels = shapes[name] if len(shapes.get(name, ())) == len(shape) > 0 else [None] * len(shape)
        sizes = [label if size is None else size for size, label in zip(shape, labels, strict=True)]
        merged.append(NodeArg(name, _tensor_of(dtype.name), sizes))
    return merged
