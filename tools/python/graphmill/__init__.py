"""Compiles neural networks to graph files, and runs them on the CPU.

>>> graph = graphmill.compile("model.onnx", "model.gmill")
>>> graph.context().run({"input": array})["output"]
"""

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from numpy.typing import ArrayLike

from graphmill import _core
from graphmill._core import Context, Graph, __version__, instruction_set
from graphmill.errors import (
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
from graphmill.records import Argument, Step

__all__ = [
    "Argument",
    "Context",
    "Error",
    "FileAccessError",
    "Graph",
    "InternalError",
    "InvalidArgumentError",
    "InvalidDataError",
    "InvalidFileError",
    "InvalidShapeError",
    "OutOfMemoryError",
    "Step",
    "UnsupportedError",
    "__version__",
    "compile",
    "instruction_set",
    "load",
]

_Path = str | os.PathLike[str]
_Size = int | tuple[int | None, int | None] | None
_DYNAMIC = -1


def compile(
    path: _Path,
    output: _Path | None = None,
    *,
    shapes: Mapping[str, Sequence[_Size]] | None = None,
    pins: Mapping[str, ArrayLike] | None = None,
    outputs: Iterable[str] | None = None,
    optimize: Literal["speed", "size", "none"] = "speed",
    single_thread: bool = False,
) -> Graph:
    """Compiles an ONNX model.

    Args:
        path: The model.
        output: Where to write the graph file. Without it the graph stays in memory.
        shapes: For any input, its sizes. Each is a number, an inclusive (min, max) pair, or None for the model's own.
        pins: Inputs to turn into constants, with their values.
        outputs: The tensors to compute, in place of the model's own outputs.
        optimize: "size" leaves out of the file whatever only saves time. "none" computes the model as written.
        single_thread: Whether contexts are confined to the caller's thread.
    """
    return _core.compile(
        os.fsencode(path),
        None if output is None else os.fsencode(output),
        [_limits(name, sizes) for name, sizes in (shapes or {}).items()],
        list((pins or {}).items()),
        [outputs] if isinstance(outputs, str) else list(outputs or ()),
        optimize,
        single_thread,
    )


def load(path: _Path, *, verify_weights: bool = True) -> Graph:
    """Maps a graph file and verifies it. Without `verify_weights`, the weights are trusted and not read yet."""
    return _core.load(os.fsencode(path), verify_weights)


def _limits(name: str, sizes: Sequence[_Size]) -> tuple[str, list[int], list[int]]:
    def limit(size: int | None) -> int:
        return _DYNAMIC if size is None else operator.index(size)

    try:
        pairs = [size if isinstance(size, Sequence) else (size, size) for size in sizes]
        return name, [limit(low) for low, _ in pairs], [limit(high) for _, high in pairs]
    except (TypeError, ValueError):
        message = f"the shape of '{name}' is {sizes!r}, but each size must be an integer, a (min, max) pair or None"
        raise InvalidArgumentError(message) from None
