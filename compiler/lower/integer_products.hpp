// Exact int32 products of 8-bit codes, each less its zero point.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// The zero point is optional. It broadcasts to the values, and is the same for all the terms of one sum.
struct Codes {
  Tensor values, zero_point;
};

// As matmul.
Tensor integer_matmul(Codes a, Codes b);

// As conv, for an x that has one zero point.
Tensor integer_conv(const Codes& x, const Codes& weights, const std::vector<Window>& windows, int64_t groups);

// The same, with the weights [groups, depth, outputs] of a core Conv.
Tensor integer_core_conv(const Codes& x, const Codes& weights, const std::vector<Window>& windows, bool depthwise);
// Whether the weights fill enough of each word and each vector for that to be quicker than float32.
bool suits_integer_kernels(const Shape& core_weights, const std::vector<Window>& windows, bool depthwise);

}  // namespace gmill::lower
