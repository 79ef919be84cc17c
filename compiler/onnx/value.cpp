#include "compiler/onnx/value.hpp"

namespace gmill::onnx {

Value to_value(Builder& builder, const Constant& constant) {
  if (!constant.weight) to_dtype(constant.element);
  Value value = builder.weight(constant.weight);
  value.narrow_bits = info(constant.element).narrow_bits;
  return value;
}

Value capture(Builder& builder, Value value) {
  if (value.tensor) value.tensor = builder.capture(value.tensor);
  if (!value.sequence) return value;
  if (value.sequence->stacked) value.sequence->stacked = builder.capture(value.sequence->stacked);
  for (Tensor& item : value.sequence->items) item = builder.capture(item);
  return value;
}

}  // namespace gmill::onnx
