"""ONNX Runtime, through its C API."""

import ctypes
from collections.abc import Iterable
from ctypes import CDLL, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import onnx

from tools.bench.method.contender import Contender, Job, RefusedError, aligned, aligned_zeros, library_in
from tools.zoo.signals import Array, Arrays


def _pointers(values: Iterable[Any], kind: Any = c_void_p) -> Any:
    items = list(values)
    return (kind * len(items))(*items)


def library() -> Path:
    return library_in("onnxruntime", "capi/libonnxruntime.so*")


# Positions in the OrtApi table of onnxruntime_c_api.h, which only ever grows at its end.
_ORT_API = {
    "GetErrorMessage": 2,
    "CreateEnv": 3,
    "CreateSession": 7,
    "Run": 9,
    "CreateSessionOptions": 10,
    "SetSessionGraphOptimizationLevel": 23,
    "SetIntraOpNumThreads": 24,
    "CreateTensorWithDataAsOrtValue": 49,
    "CreateCpuMemoryInfo": 69,
    "ReleaseSession": 95,
}
_ORT_LOGGING_LEVEL_ERROR = 3
_ORT_ENABLE_ALL = 99


def contender(job: Job) -> Contender:
    get_base = CDLL(str(library())).OrtGetApiBase
    get_base.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.POINTER(c_void_p), c_int))
    table = get_base()[0](1)
    api = {name: ctypes.CFUNCTYPE(c_void_p)(table[position]) for name, position in _ORT_API.items()}

    def call(name: str, *arguments: object) -> None:
        if status := api[name](*arguments):
            raise RefusedError(ctypes.string_at(api["GetErrorMessage"](c_void_p(status))).decode())

    def make(name: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        call(name, *arguments, byref(handle))
        return handle

    options = make("CreateSessionOptions")
    call("SetSessionGraphOptimizationLevel", options, _ORT_ENABLE_ALL)
    call("SetIntraOpNumThreads", options, job.threads)
    session = make("CreateSession", make("CreateEnv", _ORT_LOGGING_LEVEL_ERROR, b"race"), bytes(job.model), options)
    job.scratch.callback(api["ReleaseSession"], session)
    memory = make("CreateCpuMemoryInfo", 0, 0)

    def tensor(array: Array) -> c_void_p:
        data = array.ctypes.data_as(c_void_p), c_size_t(array.nbytes)
        shape = _pointers(array.shape, c_int64), c_size_t(array.ndim)
        kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        job.scratch.keep(array)
        return make("CreateTensorWithDataAsOrtValue", memory, *data, *shape, kind)

    outputs = aligned_zeros(job.expected)
    arguments = [
        *(session, None),
        _pointers(map(str.encode, job.inputs), c_char_p),
        _pointers(tensor(aligned(array)) for array in job.inputs.values()),
        c_size_t(len(job.inputs)),
        _pointers(map(str.encode, outputs), c_char_p),
        c_size_t(len(outputs)),
        _pointers(map(tensor, outputs.values())),
    ]

    def run() -> Arrays:
        call("Run", *arguments)
        return outputs

    return Contender(api["Run"], arguments, run)
