"""Calls graphmill/builder.h. It is in the compiler's library, which is loaded only when it is first needed."""

import ctypes
import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any, SupportsIndex

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from graphmill import _core
from graphmill.errors import BY_STATUS, InvalidArgumentError

MAX_RANK = 8
DYNAMIC = -1
END = 2**63 - 1
SIGNED, UNSIGNED = 0x20000, 0x40000
DTYPES: dict[int, np.dtype[Any]] = {
    **{0x10000 | bits: np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{SIGNED | bits: np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{UNSIGNED | bits: np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    0x18010: np.dtype(ml_dtypes.bfloat16),
    0x100008: np.dtype(bool),
}
_CODES = {dtype.name: code for code, dtype in DTYPES.items()}


class Array(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("rank", c_size_t),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("data", c_void_p),
        ("size", c_size_t),
        ("name", c_char_p),
    )


class Size(ctypes.Structure):
    _fields_ = (("min", c_int64), ("max", c_int64), ("name", c_char_p))


class Range(ctypes.Structure):
    _fields_ = (("start", c_int64), ("stop", c_int64), ("step", c_int64), ("is_index", c_bool))


class Options(ctypes.Structure):
    def __init__(self, *fields: object) -> None:
        super().__init__(ctypes.sizeof(self), *fields)


class Normalization(Options):
    _fields_ = (
        ("struct_size", c_size_t),
        ("epsilon", c_double),
        ("axis_count", c_size_t),
        ("axes", POINTER(c_int64)),
        *((name, c_void_p) for name in ("scale", "bias", "mean", "variance")),
    )


class Window(Options):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, c_int64 * 3) for name in ("strides", "dilations", "before", "after")),
        ("padding", c_int),
        ("ceil_mode", c_bool),
        ("groups", c_int64),
        ("output_padding", c_int64 * 3),
    )


class Recurrent(Options):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, c_void_p) for name in ("weights", "state_weights", "bias", "state_bias", "hidden", "memory")),
        ("gate_order", c_char_p),
    )


@functools.cache
def function(name: str, result: type | None = c_int) -> Callable[..., Any]:
    """It keeps the GIL, so that threads which share a builder take turns."""
    return ctypes.PYFUNCTYPE(result)(_core.find_function(f"gmill_{name}"))


def call(name: str, *arguments: object) -> None:
    if status := function(f"builder_{name}")(*map(_passed, arguments)):
        raise BY_STATUS[status](function("last_error", c_char_p)().decode(errors="replace"))


def _passed(argument: object) -> object:
    if isinstance(argument, SupportsIndex):
        return c_int64(integer(argument))
    return ctypes.byref(argument) if isinstance(argument, ctypes.Structure) else argument


def integer(number: SupportsIndex) -> int:
    """ctypes would wrap a number that is too large."""
    return max(-END, min(operator.index(number), END))


def integers(numbers: Iterable[SupportsIndex]) -> "ctypes.Array[c_int64]":
    listed = [integer(number) for number in numbers]
    return (c_int64 * len(listed))(*listed)


def text(name: str) -> bytes:
    if not isinstance(name, str) or "\0" in name:
        raise InvalidArgumentError(f"a name must be a string with no null character, not {name!r}")
    return name.encode()


def choice(name: object, choices: Sequence[str], subject: str) -> int:
    """The choices are in the order of a C enum."""
    if name not in choices:
        raise InvalidArgumentError(f"{subject} cannot be {name!r}; the choices are {', '.join(choices)}")
    return choices.index(name)


def type_code(dtype: DTypeLike) -> int:
    name = np.dtype(dtype).name
    if name not in _CODES:
        raise InvalidArgumentError(f"a tensor cannot be {name}; the types are {', '.join(_CODES)}")
    return _CODES[name]


def array(value: ArrayLike, bits: int | None = None, name: str | None = None) -> Array:
    """Describes an array. With `bits`, its integers are packed into that many each."""
    elements = np.asarray(value)
    if elements.dtype.name in ("int2", "int4", "uint2", "uint4"):
        elements, bits = elements.astype(elements.dtype.name[:-1] + "8"), bits or int(elements.dtype.name[-1])
    if elements.ndim > MAX_RANK:
        raise InvalidArgumentError(f"a constant cannot have {elements.ndim} axes; the most is {MAX_RANK}")
    if bits is None:
        code = type_code(elements.dtype)
        data = np.require(elements, DTYPES[code], ("C", "A"))
    else:
        code, data = _packed(elements, bits)
    described = Array(
        code, elements.ndim, elements.shape, (), data.ctypes.data, data.nbytes, None if name is None else text(name)
    )
    described.keeps = data
    return described


def _packed(elements: NDArray[Any], bits: int) -> tuple[int, NDArray[np.uint8]]:
    signed = elements.dtype.kind == "i"
    widths = (1, 2, 4, 8) if signed else (1, 2, 3, 4, 6, 8)
    if elements.dtype.kind not in "iub" or bits not in widths:
        raise InvalidArgumentError(f"{elements.dtype} cannot be packed into {bits} bits")
    least = -(2 ** (bits - 1)) if signed else 0
    if elements.size and not least <= elements.min() <= elements.max() < least + 2**bits:
        raise InvalidArgumentError(f"{bits} bits of {elements.dtype} hold only {least} to {least + 2**bits - 1}")
    each = np.unpackbits(elements.astype(np.uint8).reshape(-1, 1), axis=1, count=bits, bitorder="little")
    return (SIGNED if signed else UNSIGNED) | bits, np.packbits(each, bitorder="little")
