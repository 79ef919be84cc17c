// Building the bodies of control flow.
#include <algorithm>

#include "compiler/builder/functions.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/builder/state.hpp"
#include "runtime/ops/control.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/loop.hpp"

namespace gmill {
namespace {

// A finished body, and the outer values that its inputs stand for.
struct Branch {
  Function function;
  Tensors captures;

  void add_used_captures(Tensors& operands) const {
    const std::vector<int> uses = use_counts(function);
    for (size_t i = 0; i < captures.size(); ++i)
      if (uses[function.inputs[i].value] > 0 && std::ranges::count(operands, captures[i]) == 0)
        operands.push_back(captures[i]);
  }

  // The body with one input for each of `operands`.
  Body taking(const Tensors& operands) {
    std::vector<Input> inputs;
    for (const Tensor operand : operands) {
      const size_t position = std::ranges::find(captures, operand) - captures.begin();
      const std::string name = cat("operand", inputs.size());
      const bool captured = position < captures.size();
      inputs.push_back({name, captured ? function.inputs[position].value : function.add_input(name, operand.type())});
    }
    function.inputs = std::move(inputs);
    return std::make_shared<Function>(pruned(std::move(function)));
  }
};

}  // namespace

Tensor Builder::capture(Tensor outer) {
  if (&outer.builder() == this) return outer;
  if (!state_->outer) fail(GMILL_INVALID_ARGUMENT, "a tensor belongs to another builder");
  const Tensor near = state_->outer->capture(outer);
  if (const auto found = state_->captured.find(near.id()); found != state_->captured.end()) return found->second;

  Tensor inner;
  if (is_constant(near) || producer<Dims>(near)) {
    inner = splice(constant_expression(near.builder().function(), near.id()), {})[0];
  } else {
    inner = input(cat("capture", state_->operands.size()), near.type());
    state_->operands.push_back(near);
  }
  return state_->captured[near.id()] = inner;
}

Tensors Builder::splice(const Function& function, const Tensors& inputs) {
  const std::vector<std::string> sources = state_->sources;
  Tensors copies(function.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) copies[function.inputs[i].value] = inputs[i];
  for (size_t id = 0; id < copies.size(); ++id)
    if (function.values[id].weight) copies[id] = weight(function.values[id].weight);
  for (const Node& node : function.nodes) {
    Tensors operands;
    for (const ValueId input : node.inputs) operands.push_back(copies[input]);
    set_sources(node.sources);
    const Tensors results = add(node.op, operands);
    for (size_t i = 0; i < results.size(); ++i) copies[node.outputs[i]] = results[i];
  }
  // Their subjects already name their nodes.
  set_sources({});
  for (const Requirement& requirement : function.constraints.requirements())
    constraints().require(requirement.relation, requirement.left, requirement.right, requirement.subject);
  set_sources(sources);

  Tensors outputs;
  for (const Output& output : function.outputs) outputs.push_back(copies[output.value]);
  return outputs;
}

Tensors Builder::choose(Tensor condition, Builder& then_body, Builder& else_body) {
  Branch yes{then_body.finish(), then_body.state_->operands}, no{else_body.finish(), else_body.state_->operands};
  const size_t count = yes.function.outputs.size();
  expect(no.function.outputs.size() == count, "one branch gives ", count, " results and the other ",
         no.function.outputs.size());
  if (const std::optional<double> known = uniform_value(condition)) {
    const Branch& taken = *known != 0 ? yes : no;
    return splice(taken.function, taken.captures);
  }

  If op;
  const Shape own_symbols = bound_symbols(yes.function);
  for (size_t i = 0; i < count; ++i) {
    const TensorType& a = yes.function.type(yes.function.outputs[i].value);
    const TensorType& b = no.function.type(no.function.outputs[i].value);
    if (a.dtype != b.dtype || a.rank() != b.rank())
      fail(GMILL_UNSUPPORTED, "the branches must agree in type and rank, but give ", a, " and ", b);
    Shape& shape = op.shapes.emplace_back(a.shape);
    for (int axis = 0; axis < a.rank(); ++axis) {
      if (a.shape[axis] == b.shape[axis] && !mentions(a.shape[axis], own_symbols)) continue;
      const Range p = a.shape[axis].range(), q = b.shape[axis].range();
      const Range either{std::max<int64_t>(std::min(p.min, q.min), 0), std::max(p.max, q.max)};
      shape[axis] = op.symbols.emplace_back(symbol(cat("size", *state_->symbol_count), either));
    }
  }

  Tensors operands;
  yes.add_used_captures(operands);
  no.add_used_captures(operands);
  op.then_body = yes.taking(operands);
  op.else_body = no.taking(operands);
  operands.insert(operands.begin(), condition);
  return add(op, operands);
}

Tensors Builder::repeat(const Dim& limit, Builder& body, Tensors initial, Shape varying) {
  Function function = body.finish();
  std::ranges::stable_partition(function.inputs, [](const Input& input) { return !input.name.starts_with("capture"); });
  Loop op{std::make_shared<Function>(std::move(function)), static_cast<int>(initial.size()), limit, std::move(varying)};
  while (op.symbols.size() < op.varying.size()) op.symbols.push_back(symbol(cat("size", *state_->symbol_count)));
  initial.insert(initial.begin(), from_dims({limit}, {}));
  initial.insert(initial.end(), body.state_->operands.begin(), body.state_->operands.end());
  return add(op, initial);
}

}  // namespace gmill
