"""A network that pnnx has converted, with its inputs."""

from pathlib import Path
from typing import Any

import ncnn
import numpy as np


class Net:
    def __init__(self, folder: Path, inputs: list[Any], threads: int, storage: str = "f32") -> None:
        self._net = ncnn.Net()
        options = self._net.opt
        options.num_threads = threads
        options.use_vulkan_compute = False
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = storage == "f16"
        options.use_bf16_storage = storage == "bf16"
        if self._net.load_param(str(folder / "model.param")) or self._net.load_model(str(folder / "model.bin")):
            raise RuntimeError("ncnn cannot load what pnnx wrote")
        # It has no batch axis, and no 64-bit integers.
        self._arrays = [
            np.ascontiguousarray(x[0] if x.ndim > 1 and len(x) == 1 else x, np.int32 if x.dtype.kind == "i" else None)
            for x in inputs
        ]
        self._inputs = [(f"in{index}", ncnn.Mat(array).clone()) for index, array in enumerate(self._arrays)]
        self._outputs = [f"out{index}" for index in range(len(self._net.output_names()))]

    def run(self) -> list[Any]:
        extractor = self._net.create_extractor()
        for name, tensor in self._inputs:
            extractor.input(name, tensor)
        results = [extractor.extract(name) for name in self._outputs]
        if any(status for status, _ in results):
            raise RuntimeError("ncnn cannot run what pnnx wrote")
        return [tensor for _, tensor in results]
