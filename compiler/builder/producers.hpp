// Looking back from a tensor to the node that makes it.
#pragma once

#include "compiler/builder/builder.hpp"
#include "runtime/ops/map.hpp"

namespace gmill {

// Empty for an input or a weight.
inline Tensors inputs_of(Tensor x) {
  Tensors inputs;
  if (const Node* node = x.builder().function().producer(x.id()))
    for (const ValueId input : node->inputs) inputs.emplace_back(x.builder(), input);
  return inputs;
}

// For a tensor that a node makes.
inline Op op_of(Tensor x) { return x.builder().function().nodes[x.builder().function().values[x.id()].producer].op; }

// An operator and its inputs. Adding nodes does not disturb it.
template <class T>
struct Producer {
  const T* op = nullptr;
  Tensors inputs;

  explicit operator bool() const { return op != nullptr; }
  const T* operator->() const { return op; }
};

// False unless a T makes x.
template <class T>
Producer<T> producer(Tensor x) {
  const Node* node = x.builder().function().producer(x.id());
  const T* op = node ? node->op.as<T>() : nullptr;
  return op ? Producer<T>{op, inputs_of(x)} : Producer<T>{};
}

// Nothing unless x is a Map of one instruction.
inline std::optional<Opcode> opcode_of(Tensor x) {
  const Node* node = x.builder().function().producer(x.id());
  const Map* map = node ? node->op.as<Map>() : nullptr;
  return map && map->program.size() == 1 ? std::optional(map->program[0].opcode) : std::nullopt;
}

// The operands of that instruction, in its order.
inline Tensors operands_of(Tensor x) {
  const auto map = producer<Map>(x);
  Tensors operands;
  for (const int operand : map->program[0].operands) operands.push_back(map.inputs[input_index(operand)]);
  return operands;
}

// The first result of `op`.
inline Tensor emit(const Op& op, const Tensors& inputs) { return inputs[0].builder().add(op, inputs)[0]; }

}  // namespace gmill
