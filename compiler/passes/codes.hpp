// Finds the narrow codes that a tensor of float32 was made from, so that products can read those instead.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill {

// (codes - zero) * scale. The codes are 8-bit integers or 16-bit floats. The others are float32, and are scalars or
// have the shape of the codes.
struct Dequantized {
  Tensor codes, zero, scale;
};

std::optional<Dequantized> dequantized(Tensor x);

// The length of the runs down the columns of constant matrices over which neither the zero nor the scale changes.
int64_t block_length(const Dequantized& matrices);

// A CodedMatMul in place of a MatMul, if its weights are large and were stored in fewer than 32 bits.
Tensor with_coded_weights(const Op& op, const Tensors& inputs);

}  // namespace gmill
