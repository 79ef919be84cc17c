"""OpenVINO, through its C API."""

import ctypes
import sys
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p
from dataclasses import replace
from pathlib import Path

import numpy as np

from tools.bench.method.contender import Contender, Job, RefusedError, library_in
from tools.bench.method.staging import cached
from tools.zoo.signals import Array, Arrays


def library() -> Path:
    return library_in("openvino", "libs/libopenvino_c.so*")


def contender(job: Job, precision: str = "f32") -> Contender:
    api = CDLL(str(library()))
    api.ov_get_last_err_msg.restype = c_char_p

    def check(status: int) -> None:
        if status != 0:
            raise RefusedError(api.ov_get_last_err_msg().decode())

    def own(handle: c_void_p, kind: str) -> None:
        job.scratch.callback(getattr(api, f"ov_{kind}_free"), handle)

    core, model, request = c_void_p(), c_void_p(), c_void_p()
    check(api.ov_core_create(byref(core)))
    own(core, "core")
    abilities = c_char_p()
    check(api.ov_core_get_property(core, b"CPU", b"OPTIMIZATION_CAPABILITIES", byref(abilities)))
    if {"f32": b"FP32", "f16": b"FP16", "bf16": b"BF16"}[precision] not in (abilities.value or b"").split():
        raise RefusedError(f"it has no {precision} arithmetic on this CPU")
    # Pinning would bind the caller's thread, on which the other contenders run too.
    settings = f"PERFORMANCE_HINT LATENCY INFERENCE_PRECISION_HINT {precision} INFERENCE_NUM_THREADS {job.threads}"
    words = f"{settings} ENABLE_CPU_PINNING NO".encode().split()
    compile_model = api.ov_core_compile_model_from_file
    check(compile_model(core, bytes(job.model), b"CPU", c_size_t(len(words)), byref(model), *words))
    own(model, "compiled_model")
    check(api.ov_compiled_model_create_infer_request(model, byref(request)))
    own(request, "infer_request")

    def memory_of(name: str, like: Array) -> Array:
        """The request's own tensor."""
        tensor, data, size = c_void_p(), c_void_p(), c_size_t()
        check(api.ov_infer_request_get_tensor(request, name.encode(), byref(tensor)))
        own(tensor, "tensor")
        check(api.ov_tensor_data(tensor, byref(data)))
        check(api.ov_tensor_get_byte_size(tensor, byref(size)))
        return np.frombuffer((ctypes.c_char * size.value).from_address(data.value or 0), like.dtype).reshape(like.shape)

    for name, array in job.inputs.items():
        memory_of(name, array)[...] = array

    def run() -> Arrays:
        check(api.ov_infer_request_infer(request))
        return {name: memory_of(name, array) for name, array in job.expected.items()}

    return Contender(api.ov_infer_request_infer, [request], run)


def with_float16_weights(job: Job) -> Contender:
    def compress(folder: Path) -> None:
        # Without this module, importing OpenVINO reports nothing to its makers.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        try:
            model = openvino.Core().read_model(job.model)
        except RuntimeError as error:
            raise RefusedError(str(error)) from None
        openvino.save_model(model, folder / "model.xml", compress_to_fp16=True)

    return contender(replace(job, model=cached(job.model.with_name("float16"), compress) / "model.xml"))
