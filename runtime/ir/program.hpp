// An elementwise computation in single-assignment form. It is the body of a Map and the epilogue of a product.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/types.hpp"

namespace gmill {

// An operand is the index of an earlier instruction, or input_operand(i) for one of the program's inputs.
constexpr int input_operand(int input) { return ~input; }
constexpr bool is_input(int operand) { return operand < 0; }
constexpr int input_index(int operand) { return ~operand; }

struct Instruction {
  Opcode opcode = Opcode::Cast;
  DType type = DType::F32;  // Of its result.
  std::vector<int> operands;

  bool operator==(const Instruction&) const = default;
  void fields(auto&& f) { f("opcode", opcode), f("type", type), f("operands", operands); }
};

// Its result is that of the last instruction. An empty program gives its first input.
using Program = std::vector<Instruction>;

inline constexpr int max_program_inputs = 16;
inline constexpr int max_program_length = 64;

// Throws unless the program is well formed and well typed.
DType result_type(const Program& program, std::span<const DType> inputs);

// The names of its operations.
std::string describe(const Program& program);

}  // namespace gmill
