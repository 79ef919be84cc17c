// What a name in an ONNX graph stands for. Sequences and optionals exist only while compiling.
#pragma once

#include "compiler/builder/builder.hpp"
#include "compiler/onnx/model.hpp"

namespace gmill::onnx {

// The slices of `stacked` along its first axis, if there is one, and then `items`.
struct Sequence {
  Tensor stacked;
  Tensors items;
  // In a loop's body, it also starts with what the iterations so far have added, which cannot be read.
  bool growing = false;

  // All of it along a new first axis.
  Tensor stack() const;
};

// A tensor, a sequence, or neither: an optional that is empty, or an input that is skipped.
struct Value {
  Value() = default;
  Value(Tensor tensor) : tensor(tensor) {}                     // NOLINT(google-explicit-constructor)
  Value(Sequence sequence) : sequence(std::move(sequence)) {}  // NOLINT(google-explicit-constructor)

  bool empty() const { return !tensor && !sequence; }

  Tensor tensor;
  std::optional<Sequence> sequence;
  Tensor unrounded;     // The float32 from which a 16-bit tensor was rounded, if it was not by a cast of the model's.
  int narrow_bits = 0;  // See ElementInfo.
};

using Values = std::vector<Value>;

inline Values to_values(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }

Value to_value(Builder& builder, const Constant& constant);
// A value of an enclosing builder, as `builder` sees it.
Value capture(Builder& builder, Value value);

}  // namespace gmill::onnx
