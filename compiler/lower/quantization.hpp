// Conversion between real numbers and their integer codes.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// A scale and an optional zero point: one for the tensor, one for each position of `axis`, or, if `block` is positive,
// one for each run of that many positions.
struct Quantization {
  Tensor scale, zero_point;
  int axis = 0;
  int64_t block = 0;
};

// Divides in x's own type, rounds halves to even, and saturates.
Tensor quantize(Tensor x, const Quantization& quantization, DType dtype);
Tensor dequantize(Tensor x, const Quantization& quantization, DType dtype);
// The uint8 quantization that covers x and zero.
Quantization fit_quantization(Tensor x);

// Runs of `group` codes are the digits of numbers in base `radix`, which are joined bit to bit along the last axis.
// The lowest digit and the lowest bit come first.
struct Packing {
  int64_t radix = 2, group = 1;
};
Tensor pack_codes(Tensor codes, const Packing& packing, DType word);
// Gives uint8.
Tensor unpack_codes(Tensor words, const Packing& packing, const Dim& count);

}  // namespace gmill::lower
