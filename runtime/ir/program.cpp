#include "runtime/ir/program.hpp"

#include "runtime/ir/tensor_type.hpp"

namespace gmill {
namespace {

bool accepts(Signature signature, DType type) {
  switch (signature) {
    case Signature::Float: return is_float(type);
    case Signature::Number: return type != DType::Bool;
    case Signature::Bits: return !is_float(type);
    default: return true;
  }
}

}  // namespace

DType result_type(const Program& program, std::span<const DType> inputs) {
  expect(!inputs.empty() && inputs.size() <= max_program_inputs, "a program cannot have ", inputs.size(), " inputs");
  expect(program.size() <= max_program_length, "a program cannot have ", program.size(), " instructions");
  for (int position = 0; position < std::ssize(program); ++position) {
    const auto& [opcode, type, operands] = program[position];
    const auto [name, arity, signature] = info(opcode);
    expect(std::ssize(operands) == arity, name, " takes ", arity, " operands, not ", operands.size());
    const auto type_of = [&](int operand) {
      const bool exists = is_input(operand) ? input_index(operand) < std::ssize(inputs) : operand < position;
      expect(exists, "an operand of a program does not exist");
      return is_input(operand) ? inputs[input_index(operand)] : program[operand].type;
    };
    const DType common = type_of(operands.back());
    expect(accepts(signature, common), name, " does not take ", common);
    for (int i = 0; i < arity; ++i) {
      const DType wanted = signature == Signature::Choice && i == 0 ? DType::Bool : common;
      expect(type_of(operands[i]) == wanted, name, " was given ", type_of(operands[i]), " where it needs ", wanted);
    }
    const DType given = signature == Signature::Conversion ? type : signature == Signature::Test ? DType::Bool : common;
    expect(type == given, name, " gives ", given, ", not ", type);
  }
  return program.empty() ? inputs[0] : program.back().type;
}

std::string describe(const Program& program) {
  std::string text;
  for (const Instruction& instruction : program) text += cat(text.empty() ? "" : " ", info(instruction.opcode).name);
  return text;
}

}  // namespace gmill
