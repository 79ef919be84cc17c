"""The functions of timer.cpp."""

import ctypes
import functools
from ctypes import c_bool, c_double, c_size_t, c_void_p

from tools.bench.contenders import Contender
from tools.dev.build import BUILD

_library = ctypes.CDLL(str(BUILD / "tools/bench/libtimer.so"))
for _function in (_library.median_seconds, _library.peak_flops_per_second, _library.read_seconds):
    _function.restype = c_double


def median_seconds(contender: Contender, seconds: float, evict: bool) -> float:
    words = [each.value if isinstance(each, c_size_t) else ctypes.cast(each, c_void_p) for each in contender.arguments]
    return float(_library.median_seconds(contender.function, (c_void_p * 8)(*words), c_double(seconds), c_bool(evict)))


@functools.cache
def peak_flops_per_second() -> float:
    return float(_library.peak_flops_per_second())


def floor_seconds(flops: int, weight_bytes: int, threads: int) -> float:
    """No direct computation beats the peak rate of multiply-adds, or the time to read its weights once."""
    return max(
        flops / threads / peak_flops_per_second(), float(_library.read_seconds(c_size_t(weight_bytes // threads)))
    )
