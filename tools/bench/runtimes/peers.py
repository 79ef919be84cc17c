"""Every peer, and its modes of less precision."""

from collections.abc import Callable
from functools import partial

from tools.bench.method.contender import Contender, Job
from tools.bench.runtimes import mobile, onnx_runtime, openvino

Maker = Callable[[Job], Contender]


THROUGH_C: dict[str, Maker] = {"onnxruntime": onnx_runtime.contender, "openvino": openvino.contender}
MOBILE: dict[str, Maker] = {"ncnn": mobile.ncnn, "litert": mobile.litert}
FLOAT32 = THROUGH_C | MOBILE
# Each name starts with that of its runtime.
REDUCED: dict[str, Maker] = {
    "openvino f16": partial(openvino.contender, precision="f16"),
    "openvino bf16": partial(openvino.contender, precision="bf16"),
    "openvino f16 weights": openvino.with_float16_weights,
    "ncnn f16": partial(mobile.ncnn, storage="f16"),
    "ncnn bf16": partial(mobile.ncnn, storage="bf16"),
}
PACKAGES = {"onnxruntime": "onnxruntime", "openvino": "openvino", "ncnn": "ncnn", "litert": "ai-edge-litert"}
