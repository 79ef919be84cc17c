// Keeps float32 tensors in 16 bits while they wait. The step just after a producer still reads the original.
#include <algorithm>
#include <map>

#include "compiler/builder/functions.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/programs.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {
namespace {

// Smaller ones, such as the statistics of a norm, would lose accuracy and save nothing.
constexpr int64_t least_share_of_largest = 16;

bool is_address(const Node* node) { return node && (node->op.as<View>() || node->op.as<Reshape>()); }

Map cast_to(DType type) { return {{{Opcode::Cast, type, {input_operand(0)}}}}; }

// The same program, for a 16-bit value at one of its inputs.
Program widening(const Program& program, int input) {
  Program widened{{Opcode::Cast, DType::F32, {input_operand(input)}}};
  for (const Instruction& instruction : program) {
    for (int& operand : widened.emplace_back(instruction).operands) {
      operand = operand == input_operand(input) ? 0 : is_input(operand) ? operand : operand + 1;
    }
  }
  return widened;
}

// The node's operator, made to widen one of its operands as it reads it, if its program can.
std::optional<Op> widening(const Op& op, int operand, int operands) {
  const Program* program = program_of(op);
  if (!program || program->empty() || std::ssize(*program) == max_program_length) return std::nullopt;
  if (op.as<Map>()) return Map{widening(*program, operand)};
  // An epilogue's inputs are the result, and then the last of the node's operands.
  int extras = 0;
  for (const Instruction& instruction : *program) {
    for (const int read : instruction.operands) extras = std::max(extras, is_input(read) ? input_index(read) : 0);
  }
  if (operand < operands - extras) return std::nullopt;
  return with_program(op, widening(*program, operand - (operands - extras) + 1));
}

class Storer {
 public:
  Storer(const Function& function, DType type) : old_(function), type_(type), new_(function) {
    new_.nodes.clear();
    int step = 0;
    for (const Node& node : old_.nodes) steps_.push_back(is_address(&node) ? step : ++step);
    find_waiting();
  }

  Function run() {
    for (size_t index = 0; index < old_.nodes.size(); ++index) {
      Node node = old_.nodes[index];
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        if (!reads_late(index, node.inputs[i]) || !stored_.contains(root(node.inputs[i]))) continue;
        node.inputs[i] = stored_view(node.inputs[i]);
        const std::optional<Op> op = widening(node.op, i, static_cast<int>(node.inputs.size()));
        op ? void(node.op = *op) : void(node.inputs[i] = add(cast_to(DType::F32), node.inputs[i], node));
      }
      for (const ValueId output : node.outputs) new_.values[output].producer = static_cast<int>(new_.nodes.size());
      new_.nodes.push_back(node);
      for (const ValueId output : node.outputs) {
        if (stored_.contains(output)) stored_[output] = add(cast_to(type_), output, node);
      }
    }
    return pruned(std::move(new_));
  }

 private:
  ValueId root(ValueId value) const {
    while (is_address(old_.producer(value))) value = old_.producer(value)->inputs[0];
    return value;
  }

  bool reads_late(size_t node, ValueId value) const {
    const int producer = old_.values[root(value)].producer;
    return !is_address(&old_.nodes[node]) && producer >= 0 && steps_[node] > steps_[producer] + 1;
  }

  void find_waiting() {
    const auto size = [&](ValueId value) { return byte_size(old_.type(value)).typical(); };
    int64_t largest = 0;
    for (size_t index = 0; index < old_.nodes.size(); ++index) {
      const Node& node = old_.nodes[index];
      for (const ValueId output : node.outputs) largest = std::max(largest, size(root(output)));
      for (const ValueId input : node.inputs) {
        const TensorType& type = old_.type(root(input));
        if (reads_late(index, input) && type.dtype == DType::F32 && type.storage == Storage::Strided)
          stored_[root(input)] = 0;
      }
    }
    std::erase_if(stored_, [&](const auto& entry) { return size(entry.first) < largest / least_share_of_largest; });
    // These wait in full anyway.
    for (const Output& output : old_.outputs) stored_.erase(root(output.value));
    for (const Input& input : old_.inputs) stored_.erase(root(input.update.value_or(input.value)));
  }

  ValueId add(const Op& op, ValueId input, const Node& cause) { return new_.add_node(op, {input}, cause.sources)[0]; }

  ValueId stored_view(ValueId value) {
    const Node* node = old_.producer(value);
    return is_address(node) ? add(node->op, stored_view(node->inputs[0]), *node) : stored_.at(value);
  }

  const Function& old_;
  DType type_;
  Function new_;            // It has the same values, and more.
  std::vector<int> steps_;  // By node: how many up to it do any work.
  std::map<ValueId, ValueId> stored_;
};

}  // namespace

Function store_waiting_tensors(const Function& function, DType type) { return Storer(function, type).run(); }

}  // namespace gmill
