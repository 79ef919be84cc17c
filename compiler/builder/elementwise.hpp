// Elementwise arithmetic on tensors, with NumPy's broadcasting. Each call is a Map of one instruction.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill {

// A tensor, or a number that takes the type of the tensors beside it.
struct TensorOrNumber {
  TensorOrNumber(Tensor tensor) : tensor(tensor) {}  // NOLINT(google-explicit-constructor)
  TensorOrNumber(double number) : number(number) {}  // NOLINT(google-explicit-constructor)

  Tensor tensor;
  double number = 0;
};

// Any opcode but Cast. At least one operand is a tensor.
Tensor map(Opcode opcode, const std::vector<TensorOrNumber>& operands);
Tensor cast(Tensor x, DType dtype);

Tensor operator-(Tensor x);

#define GMILL_BINARY_OPERATOR(symbol, opcode)                                               \
  inline Tensor operator symbol(Tensor a, Tensor b) { return map(Opcode::opcode, {a, b}); } \
  inline Tensor operator symbol(Tensor a, double b) { return map(Opcode::opcode, {a, b}); } \
  inline Tensor operator symbol(double a, Tensor b) { return map(Opcode::opcode, {a, b}); }
GMILL_BINARY_OPERATOR(+, Add)
GMILL_BINARY_OPERATOR(-, Sub)
GMILL_BINARY_OPERATOR(*, Mul)
GMILL_BINARY_OPERATOR(/, Div)
#undef GMILL_BINARY_OPERATOR

}  // namespace gmill
