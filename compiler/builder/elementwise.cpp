#include "compiler/builder/elementwise.hpp"

#include <algorithm>

#include "compiler/builder/producers.hpp"

namespace gmill {

Tensor map(Opcode opcode, const std::vector<TensorOrNumber>& operands) {
  const auto is_tensor = [](const TensorOrNumber& operand) { return static_cast<bool>(operand.tensor); };
  const auto first = std::ranges::find_if(operands, is_tensor);
  expect(first != operands.end(), info(opcode).name, " lacks an operand");
  // A condition says nothing about the type of the choices, which are float32 if both are numbers.
  const Signature signature = info(opcode).signature;
  const auto typed =
      signature == Signature::Choice ? std::find_if(operands.begin() + 1, operands.end(), is_tensor) : first;
  const DType dtype = typed == operands.end() ? DType::F32 : typed->tensor.dtype();

  Instruction instruction{opcode, signature == Signature::Test ? DType::Bool : dtype, {}};
  Tensors inputs;
  for (const TensorOrNumber& operand : operands) {
    instruction.operands.push_back(input_operand(static_cast<int>(inputs.size())));
    inputs.push_back(operand.tensor ? operand.tensor : first->tensor.builder().scalar(dtype, operand.number));
  }
  return emit(Map{{instruction}}, inputs);
}

Tensor cast(Tensor x, DType dtype) {
  return x.dtype() == dtype ? x : emit(Map{{{Opcode::Cast, dtype, {input_operand(0)}}}}, {x});
}

Tensor operator-(Tensor x) { return map(Opcode::Neg, {x}); }

}  // namespace gmill
