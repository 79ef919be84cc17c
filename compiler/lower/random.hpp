// Random tensors, in float32. Each seed gives its own numbers.
#pragma once

#include "compiler/lower/basics.hpp"

namespace gmill::lower {

// Between 0 and 1.
Tensor uniform(Builder& builder, const Shape& shape, int64_t seed);
Tensor standard_normal(Builder& builder, const Shape& shape, int64_t seed);
// int64 [batch, samples], from unnormalised log-probabilities [batch, classes].
Tensor categorical(Tensor logits, const Dim& samples, int64_t seed);

}  // namespace gmill::lower
