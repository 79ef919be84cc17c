#include "compiler/onnx/value.hpp"

#include "compiler/builder/movement.hpp"

namespace gmill::onnx {

Tensor Sequence::stack() const {
  Tensors parts;
  if (stacked) parts.push_back(stacked);
  for (const Tensor item : items) parts.push_back(unsqueeze(item, {0}));
  return concat(parts, 0);
}

Value to_value(Builder& builder, const Constant& constant) {
  if (!constant.weight) to_dtype(constant.element);
  Value value = builder.weight(constant.weight);
  value.narrow_bits = info(constant.element).narrow_bits;
  return value;
}

Value capture(Builder& builder, Value value) {
  if (value.tensor) value.tensor = builder.capture(value.tensor);
  if (value.unrounded) value.unrounded = builder.capture(value.unrounded);
  if (!value.sequence) return value;
  if (value.sequence->stacked) value.sequence->stacked = builder.capture(value.sequence->stacked);
  for (Tensor& item : value.sequence->items) item = builder.capture(item);
  return value;
}

}  // namespace gmill::onnx
