"""The functions of timer.cpp."""

import ctypes
import functools
from ctypes import c_bool, c_double, c_size_t, c_void_p

import numpy as np

from tools.bench.method.contender import Contender
from tools.dev.build import BUILD
from tools.zoo.signals import Array

_library = ctypes.CDLL(str(BUILD / "tools/bench/libtimer.so"))
for _function in (_library.median_seconds, _library.peak_flops_per_second, _library.read_seconds):
    _function.restype = c_double


run_tract = _library.run_tract


def _words(contender: Contender) -> list[int]:
    words = [
        each.value if isinstance(each, c_size_t) else ctypes.cast(each, c_void_p).value for each in contender.arguments
    ]
    return [word or 0 for word in words] + [0] * (8 - len(words))


def one_after_another(contenders: list[Contender]) -> Contender:
    words = [word for each in contenders for word in (ctypes.cast(each.function, c_void_p).value, *_words(each))]
    arguments = [c_size_t(len(contenders)), (c_void_p * len(words))(*words)]
    return Contender(_library.call_each, arguments, contenders[0].run)


def times_of_calls(contender: Contender, count: int) -> Array:
    times = np.ones(count)
    _library.time_calls(contender.function, (c_void_p * 8)(*_words(contender)), c_size_t(count), times.ctypes)
    return times


def median_seconds(contender: Contender, seconds: float, evict: bool) -> float:
    words = _words(contender)
    return float(_library.median_seconds(contender.function, (c_void_p * 8)(*words), c_double(seconds), c_bool(evict)))


@functools.cache
def peak_flops_per_second() -> float:
    return float(_library.peak_flops_per_second())


def floor_seconds(flops: int, weight_bytes: int, threads: int) -> float:
    """No direct computation beats the peak rate of multiply-adds, or the time to read its weights once."""
    return max(
        flops / threads / peak_flops_per_second(), float(_library.read_seconds(c_size_t(weight_bytes // threads)))
    )
