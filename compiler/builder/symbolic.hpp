// Keeps the contents of small integer tensors known as sizes, so that a model's arithmetic on shapes leaves no node.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill {

// The result of `op` as a tensor of sizes. Absent unless its inputs are such tensors and sizes can express it.
Tensor symbolic_result(Builder& builder, const Op& op, const Tensors& inputs, const TensorType& result);

}  // namespace gmill
