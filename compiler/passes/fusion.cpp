// Joins elementwise work into programs, and hands programs to the products that feed them.
#include <algorithm>

#include "compiler/passes/pattern.hpp"
#include "compiler/passes/programs.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"

namespace gmill::rules {
namespace {

// Repeating an operand's work over this many elements costs about as much as a step of its own.
constexpr int64_t negligible_count = 256;

// A program that is being put together, and the tensors that it reads.
struct Assembly {
  Program program;
  Tensors inputs;

  // Appends `part`, which reads `tensors`, and returns its result. `known` is read from `operand` instead.
  int append(const Program& part, const Tensors& tensors, Tensor known = {}, int operand = 0) {
    std::vector<int> operands;
    for (const Tensor x : tensors) operands.push_back(x == known ? operand : read(x));
    const int offset = static_cast<int>(program.size());
    for (Instruction instruction : part) {
      for (int& index : instruction.operands) index = is_input(index) ? operands[input_index(index)] : index + offset;
      program.push_back(std::move(instruction));
    }
    return part.empty() ? operands[0] : static_cast<int>(program.size()) - 1;
  }

  int read(Tensor x) {
    const auto position = std::ranges::find(inputs, x) - inputs.begin();
    if (position == std::ssize(inputs)) inputs.push_back(x);
    return input_operand(static_cast<int>(position));
  }

  bool fits() const { return inputs.size() <= max_program_inputs && program.size() <= max_program_length; }
};

// Whether `map` is all that reads x, and would not drag a constant's work into every call.
bool can_absorb(const Rewriter& rewriter, Tensor y, const Producer<Map>& map, Tensor x) {
  return rewriter.uses(x) <= std::ranges::count(map.inputs, x) && is_constant(x) == is_constant(y);
}

// Makes the Map y the end of the epilogue of its operand `product`.
Tensor extend_epilogue(const Rewriter& rewriter, Tensor y, Tensor product) {
  const auto map = producer<Map>(y);
  const bool fits = product.shape() == y.shape() && (product.dtype() == y.dtype() || is_integer_product(product));
  if (!is_product(product) || !fits || !can_absorb(rewriter, y, map, product)) return {};
  const Op op = op_of(product);
  Tensors inputs = inputs_of(product), read(inputs.begin() + 1, inputs.end());
  read[0] = product;  // It stands for the sums, which no tensor holds.
  Assembly assembly;
  assembly.append(map->program, map.inputs, product, assembly.append(*op.epilogue(), read));
  if (!assembly.fits()) return {};
  inputs.resize(2);
  inputs.insert(inputs.end(), assembly.inputs.begin() + 1, assembly.inputs.end());
  return emit(with_program(op, assembly.program), inputs);
}

// The program with each Mul that only feeds an Add made part of it.
Program contracted(const Program& program) {
  std::vector<int> reads(program.size());
  for (const Instruction& instruction : program)
    for (const int operand : instruction.operands)
      if (!is_input(operand)) ++reads[operand];
  const auto is_lone_product = [&](int operand) {
    return !is_input(operand) && reads[operand] == 1 && program[operand].opcode == Opcode::Mul;
  };

  Program joined = program;
  for (Instruction& sum : joined) {
    if (sum.opcode != Opcode::Add || sum.type != DType::F32 || std::ranges::none_of(sum.operands, is_lone_product))
      continue;
    if (!is_lone_product(sum.operands[0])) std::swap(sum.operands[0], sum.operands[1]);
    const std::vector<int>& factors = program[sum.operands[0]].operands;
    reads[sum.operands[0]] = 0;
    sum = {Opcode::MulAdd, sum.type, {factors[0], factors[1], sum.operands[1]}};
  }

  Program kept;
  std::vector<int> moved(program.size());
  for (size_t i = 0; i < joined.size(); ++i) {
    if (reads[i] == 0 && i + 1 < joined.size()) continue;
    for (int& operand : joined[i].operands)
      if (!is_input(operand)) operand = moved[operand];
    moved[i] = static_cast<int>(kept.size());
    kept.push_back(joined[i]);
  }
  return kept;
}

}  // namespace

// Ahead of other fusion, so that each product keeps its own bias where two are added, and has it first.
Tensor fuse_bias(const Rewriter& rewriter, Tensor y) {
  Tensor product, bias;
  return matches(y, any(product, is_product) + any(bias, is_constant)) ? extend_epilogue(rewriter, y, product)
                                                                       : Tensor();
}

Tensor fuse_maps(const Rewriter& rewriter, Tensor y) {
  const auto map = producer<Map>(y);
  for (const Tensor x : map.inputs) {
    const auto inner = producer<Map>(x);
    if (!inner || !can_absorb(rewriter, y, map, x)) continue;
    // Each integer product finishes its own sums, so that only bytes wait for the next.
    if (size_of(x.dtype()) == 1 && std::ranges::any_of(inner.inputs, is_integer_product)) continue;
    const int64_t needed = element_count(x.shape()).typical(), repeated = element_count(y.shape()).typical();
    if (repeated > negligible_count && repeated / 2 > needed) continue;
    Assembly assembly;
    assembly.append(map->program, map.inputs, x, assembly.append(inner->program, inner.inputs));
    if (assembly.fits()) return emit(Map{assembly.program}, assembly.inputs);
  }
  return {};
}

Tensor fuse_epilogue(const Rewriter& rewriter, Tensor y) {
  // The latest product comes first, since all else is ready by then.
  Tensors operands = producer<Map>(y).inputs;
  std::ranges::sort(operands, std::greater(), &Tensor::id);
  for (const Tensor x : operands)
    if (const Tensor fused = extend_epilogue(rewriter, y, x)) return fused;
  return {};
}

Tensor contract_multiply_adds(const Rewriter& rewriter, Tensor y) {
  const Op op = op_of(y);
  const Program* program = program_of(op);
  if (!program || !rewriter.may_round()) return {};
  const Program shorter = contracted(*program);
  if (shorter == *program) return {};
  return emit(with_program(op, shorter), inputs_of(y));
}

}  // namespace gmill::rules
