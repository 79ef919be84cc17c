// What the fused operators share with the quantised ones.
#pragma once

#include "compiler/lower/quantization.hpp"
#include "compiler/onnx/call.hpp"

namespace gmill::onnx {

// float32, with scales for the rows of a or the columns of b.
Tensor quantized_matmul(Tensor a, const lower::Quantization& of_a, Tensor b, const lower::Quantization& of_b);

}  // namespace gmill::onnx
