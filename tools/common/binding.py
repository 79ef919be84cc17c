"""Graphmill's C API through ctypes, for the tests and the benchmark, which must call it as a C host does."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

FLOAT16, FLOAT32, BFLOAT16, INT64, BOOL = 0x10010, 0x10020, 0x18010, 0x20040, 0x100008


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", c_int64 * 8),
        ("strides", c_int64 * 8),
        ("data", c_void_p),
        ("size", c_size_t),
        ("name", c_char_p),
    )

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.shape[: self.rank])


class Shape(ctypes.Structure):
    _fields_ = (("rank", c_size_t), ("sizes", POINTER(c_int64)))


class Argument(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))


class Failed(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def _convert(value: object) -> object:
    if isinstance(value, int):
        return c_int64(value)
    if isinstance(value, str | Path):
        return str(value).encode()
    return byref(value) if isinstance(value, ctypes.Structure) else value


class Library:
    """Its attribute `name` calls gmill_name, and raises Failed unless that succeeds."""

    def __init__(self, path: Path) -> None:
        self.raw = ctypes.CDLL(str(path))
        self.raw.gmill_last_error.restype = c_char_p

    def __getattr__(self, name: str) -> Callable[..., None]:
        function = getattr(self.raw, f"gmill_{name}")

        def call(*arguments: object) -> None:
            status = function(*map(_convert, arguments))
            if status != 0 and not name.endswith("destroy"):
                raise Failed(status, self.raw.gmill_last_error().decode())

        return call


def shapes_of(*sizes: Sequence[int]) -> Any:
    return (Shape * len(sizes))(*(Shape(len(each), (c_int64 * len(each))(*each)) for each in sizes))


def pointers(*arrays: NDArray[Any] | None) -> Any:
    """None leaves an output to the context."""
    arguments: Any = (Argument * len(arrays))(
        *(Argument() if a is None else Argument(a.ctypes.data, a.nbytes) for a in arrays)
    )
    arguments.arrays = arrays
    return arguments
