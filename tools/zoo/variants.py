"""Makes another form of a model with ONNX Runtime's own tools: python -m tools.zoo.variants FILE."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer

from tools.zoo import signals
from tools.zoo.catalogue import VARIANTS, ZOO
from tools.zoo.saving import all_at_once
from tools.zoo.signals import Arrays


class _Pictures:
    def __init__(self) -> None:
        pictures = [signals.imagenet_picture(name) for name in ("astronaut", "chelsea")]
        self._left = [{"input": np.ascontiguousarray(x[..., ::step])} for x in pictures for step in (1, -1)]

    def get_next(self) -> Arrays | None:
        return self._left.pop() if self._left else None


def convert(source: Path, form: str, path: Path) -> None:
    match form:
        case "qdq":
            # Unsigned activations and signed weights are what its x86 kernels run fastest.
            types = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QInt8}
            quantization.quantize_static(source, path, _Pictures(), per_channel=True, **types)
        case "uint8":
            quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
        case "int8":
            typed = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantization.quantize_dynamic(source, path, per_channel=True, extra_options=typed)
        case "q4" | "q8" | "bnb4":
            quantizer = (
                MatMulBnb4Quantizer(onnx.load(source), MatMulBnb4Quantizer.NF4, block_size=64)
                if form == "bnb4"
                else MatMulNBitsQuantizer(str(source), bits=int(form[1]), block_size=32, is_symmetric=form == "q4")
            )
            quantizer.process()
            onnx.save(quantizer.model.model, path)
        case "float16":
            onnx.save(float16.convert_float_to_float16(onnx.load(source), keep_io_types=True), path)
        case "fused":
            optimizer.optimize_model(str(source), "bert", opt_level=0).save_model_to_file(str(path))


if __name__ == "__main__":
    source, form = VARIANTS[sys.argv[1]]
    with all_at_once(ZOO / sys.argv[1]) as path:
        convert(ZOO / source, form, path)
