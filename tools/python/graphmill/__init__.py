"""Compiles neural networks to graph files, and runs them on the CPU or a GPU.

>>> graph = graphmill.compile("model.onnx", "model.gmill")
>>> graph.context().run({"input": array})["output"]
"""

import operator
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from graphmill import _core
from graphmill._core import (
    Context,
    Graph,
    Stream,
    __version__,
    devices,
    instruction_set,
    memory_in_use,
    set_memory_limit,
)
from graphmill.builder import Builder, Direction, Size, Tensor
from graphmill.errors import (
    CancelledError,
    CompileWarning,
    Error,
    FileAccessError,
    InternalError,
    InvalidArgumentError,
    InvalidDataError,
    InvalidFileError,
    InvalidShapeError,
    OutOfMemoryError,
    UnsupportedError,
)
from graphmill.records import Argument, Declarations, Device, Step, Timing
from graphmill.session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    ModelMetadata,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
    set_default_logger_severity,
)

__all__ = [
    "Argument",
    "Builder",
    "CancelledError",
    "CompileWarning",
    "Context",
    "Declarations",
    "Device",
    "Direction",
    "Error",
    "ExecutionMode",
    "FileAccessError",
    "Graph",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InternalError",
    "InvalidArgumentError",
    "InvalidDataError",
    "InvalidFileError",
    "InvalidShapeError",
    "ModelMetadata",
    "NodeArg",
    "OutOfMemoryError",
    "RunOptions",
    "SessionOptions",
    "Size",
    "Step",
    "Stream",
    "Tensor",
    "Timing",
    "UnsupportedError",
    "__version__",
    "combine",
    "compile",
    "devices",
    "get_available_providers",
    "get_device",
    "instruction_set",
    "load",
    "make_context",
    "memory_in_use",
    "set_default_logger_severity",
    "set_memory_limit",
]

_Path = str | os.PathLike[str]
_Size = int | tuple[int | None, int | None] | None
_DYNAMIC = -1


def compile(
    path: _Path | bytes | Builder | list[Builder],
    output: _Path | None = None,
    *,
    shapes: Mapping[str, Sequence[_Size]] | None = None,
    pins: Mapping[str, ArrayLike] | None = None,
    outputs: Iterable[str] | None = None,
    states: Mapping[str, str] | None = None,
    stream_axes: Mapping[str, int] | None = None,
    precision: Literal["f32", "half"] = "f32",
    keep_float32: Iterable[str] = (),
    optimize: Literal["speed", "size", "none"] = "speed",
    single_thread: bool = False,
    exports: Iterable[str] = (),
    reloadable: Iterable[str] = (),
    intermediates: Literal["float32", "float16", "bfloat16"] = "float32",
    target: Literal["generic", "sse4.2", "avx2", "avx512", "neon"] = "generic",
    debug_info: bool = True,
    warn: bool = True,
) -> Graph:
    """Compiles an ONNX or Core ML model, or the functions of builders.

    Args:
        path: The model, its bytes, a builder or a list of builders.
        output: Where to write the graph file. Without it the graph stays in memory.
        shapes: For any input, its sizes. Each is a number, an inclusive (min, max) pair, or None for the model's own.
        pins: Inputs to turn into constants, with their values.
        outputs: The tensors to compute, in place of the model's own outputs.
        states: For `Graph.stream`: outputs, each with the input that it feeds on the next call.
        stream_axes: For `Graph.stream`: the time axis of each input that arrives in chunks.
        precision: "half" does products in 16 bits: it is as accurate as float16, with the range of float32.
        keep_float32: The model's nodes that "half" must leave alone.
        optimize: "size" leaves out of the file whatever only saves time. "none" computes the model as written.
        single_thread: Whether contexts are confined to the caller's thread.
        exports: Tensors to give as well, after the outputs.
        reloadable: Weights that `Graph.reload` may replace.
        intermediates: How large tensors are stored while they wait for a later step.
        target: The widest instruction set to use. The graph runs on every CPU all the same.
        debug_info: Whether the graph keeps the names of the model's nodes.
        warn: Whether to issue the compiler's warnings, as `CompileWarning`s.
    """
    builders = [path] if isinstance(path, Builder) else path if isinstance(path, list) else None
    if builders is not None and not (builders and all(isinstance(each, Builder) for each in builders)):
        raise InvalidArgumentError("a list to compile must hold builders, and at least one")
    graph, notes = _core.compile(
        b"" if isinstance(path, Builder | list) else os.fsencode(path),
        not isinstance(path, bytes),
        [builder._as_parameter_.value or 0 for builder in builders or ()],
        None if output is None else os.fsencode(output),
        [_limits(name, sizes) for name, sizes in (shapes or {}).items()],
        list((pins or {}).items()),
        _names(outputs),
        optimize,
        single_thread,
        _names(exports),
        _names(reloadable),
        intermediates,
        target,
        debug_info,
        list((states or {}).items()),
        dict(stream_axes or {}),
        precision,
        _names(keep_float32),
    )
    for note in notes if warn else ():
        warnings.warn(note.decode(errors="replace"), CompileWarning, stacklevel=2)
    return graph


def make_context(
    define: Callable[[Builder], Tensor | Sequence[Tensor] | Mapping[str, Tensor] | None],
    *,
    threads: int = 0,
    **options: Any,
) -> Context:
    """Builds a function, compiles it with the `options` of `compile`, and makes a context.

    `define` declares the inputs, and returns the outputs by name. Otherwise they are "output0", "output1" and so on.
    """
    builder = Builder()
    results = define(builder)
    if not isinstance(results, Mapping):
        listed = [results] if isinstance(results, Tensor) else results or ()
        results = {f"output{index}": result for index, result in enumerate(listed)}
    for name, result in results.items():
        builder.output(name, result)
    return compile(builder, **options).context(threads)


def combine(functions: Mapping[str, Graph], output: _Path | None = None) -> Graph:
    """Makes one graph with a named function for each of several. The weights that they share are stored once."""
    return _core.combine(list(functions.values()), list(functions), None if output is None else os.fsencode(output))


def load(path: _Path | bytes | bytearray | memoryview, *, verify_weights: bool = True) -> Graph:
    """Maps a graph file, or takes its contents, and verifies it. Without `verify_weights`, the weights are trusted."""
    if isinstance(path, str | os.PathLike):
        return _core.load(os.fsencode(path), verify_weights)
    return _core.load_buffer(path, verify_weights)


def _names(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _limits(name: str, sizes: Sequence[_Size]) -> tuple[str, list[int], list[int]]:
    def limit(size: int | None) -> int:
        return _DYNAMIC if size is None else operator.index(size)

    try:
        pairs = [size if isinstance(size, Sequence) else (size, size) for size in sizes]
        return name, [limit(low) for low, _ in pairs], [limit(high) for _, high in pairs]
    except (TypeError, ValueError):
        message = f"the shape of '{name}' is {sizes!r}, but each size must be an integer, a (min, max) pair or None"
        raise InvalidArgumentError(message) from None
