"""A job is one call of a model. A contender is a runtime that is set up to make that call by one C function."""

import ctypes
import importlib.util
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tools.zoo.reference import relative_error
from tools.zoo.signals import Array, Arrays

# A peer that is further off than this computes something else.
PEER_TOLERANCE = 1e-2


class RefusedError(Exception):
    """A runtime cannot take a model."""


class Scratch(ExitStack):
    """A temporary folder, and the clean-up of what the contenders make."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def keep(self, *objects: object) -> None:
        """For those that only C points to."""
        self.callback(lambda: objects)


@dataclass
class Job:
    model: Path
    inputs: Arrays
    expected: Arrays
    threads: int
    scratch: Scratch
    source: str = ""
    """The file of the case that `model` was made from."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in self.inputs.items()}


@dataclass
class Contender:
    function: Any
    arguments: list[Any]
    """Numbers, or ctypes pointers and arrays."""
    run: Callable[[], Arrays]
    """Makes the same call, checks its status and returns its outputs."""

    def error(self, expected: Arrays) -> float:
        return max(relative_error(output, expected[name]) for name, output in self.run().items())


def check_peer(error: float, tolerance: float = PEER_TOLERANCE) -> None:
    if error > tolerance:
        raise RefusedError(f"its result is off by {error:.1e}")


def in_python(call: Callable[[], object], run: Callable[[], Arrays]) -> Contender:
    def function() -> None:
        call()

    return Contender(ctypes.CFUNCTYPE(None)(function), [], run)


def aligned(array: Array) -> Array:
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy = memory[-memory.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def aligned_zeros(like: Arrays) -> Arrays:
    return {name: aligned(np.zeros_like(array)) for name, array in like.items()}


def library_in(package: str, pattern: str) -> Path:
    """Without importing the package."""
    specification = importlib.util.find_spec(package)
    assert specification and specification.origin, f"{package} is not installed"
    return min(Path(specification.origin).parent.glob(pattern))
