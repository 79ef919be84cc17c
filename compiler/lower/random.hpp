// Random tensors, in float32. Each seed gives its own numbers.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// For the next node. Nodes that are given no seed, or the same one, still differ from each other.
int64_t own_seed(const Builder& builder, double given, std::string_view node);

// Between 0 and 1.
Tensor uniform(Builder& builder, const Shape& shape, int64_t seed);
Tensor standard_normal(Builder& builder, const Shape& shape, int64_t seed);
// int64 [batch, samples], from unnormalised log-probabilities [batch, classes].
Tensor categorical(Tensor logits, const Dim& samples, int64_t seed);

}  // namespace gmill::lower
