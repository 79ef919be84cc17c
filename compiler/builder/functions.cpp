#include "compiler/builder/functions.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_map>

#include "compiler/builder/cancellation.hpp"
#include "runtime/run/evaluate.hpp"

namespace gmill {
namespace {

// Calls `visit` on each mention of a value by an output or an update.
void for_each_result(auto& function, auto&& visit) {
  for (auto& output : function.outputs) visit(output.value);
  for (auto& input : function.inputs)
    if (input.update) visit(*input.update);
}

// The nodes that `value` depends on, in order.
std::set<int> ancestors(const Function& function, ValueId value) {
  std::set<int> nodes;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const int node = function.values[pending.back()].producer;
    pending.pop_back();
    if (node < 0 || !nodes.insert(node).second) continue;
    pending.insert(pending.end(), function.nodes[node].inputs.begin(), function.nodes[node].inputs.end());
  }
  return nodes;
}

// A few numbers can stand for any amount of work. Unpacking single bits into float64 multiplies a size by 64.
void check_growth(const Function& expression) {
  int64_t allowed = int64_t{16} << 30, largest = 0;
  for (const Value& value : expression.values) {
    allowed += value.weight ? 64 * std::ssize(value.weight->bytes) : 0;
    largest = std::max(largest, byte_size(value.type).constant().value_or(0));
  }
  if (largest > allowed) fail(GMILL_UNSUPPORTED, "a constant of ", largest, " bytes is too large to compute");
}

}  // namespace

void SymbolSet::add(const Dim& dim) {
  if (dim.is_constant() || !seen_.insert(dim).second || dim.symbol()) return;
  const Dim::Parts parts = dim.parts();
  add(parts.left);
  add(parts.right);
}

void SymbolSet::add(const Op& op) {
  for (const Attribute& attribute : op.attributes()) {
    for (const Dim& dim : attribute.dims) add(dim);
    for (const Body& body : attribute.bodies) {
      add(body->constraints);
      for (const Node& node : body->nodes) add(node.op);
    }
  }
}

void SymbolSet::add(const Constraints& constraints) {
  for (const Requirement& requirement : constraints.requirements()) {
    add(requirement.left);
    add(requirement.right);
  }
}

bool SymbolSet::meets(const Shape& symbols) const {
  return std::ranges::any_of(symbols, [&](const Dim& symbol) { return seen_.contains(symbol); });
}

bool mentions(const Dim& dim, const Shape& symbols) {
  SymbolSet found;
  found.add(dim);
  return found.meets(symbols);
}

bool mentions(const Op& op, const Shape& symbols) {
  SymbolSet found;
  found.add(op);
  return found.meets(symbols);
}

Shape bound_symbols(const Function& function) {
  Shape symbols;
  for (const Node& node : function.nodes)
    for (const Dim& symbol : node.op.binds()) symbols.push_back(symbol);
  return symbols;
}

std::vector<int> use_counts(const Function& function) {
  std::vector<int> uses(function.values.size());
  for (const Node& node : function.nodes)
    for (const ValueId input : node.inputs) ++uses[input];
  for_each_result(function, [&](ValueId value) { ++uses[value]; });
  return uses;
}

Function pruned(Function function) {
  std::vector<bool> live(function.values.size());
  for (const Input& input : function.inputs) live[input.value] = true;
  for_each_result(function, [&](ValueId value) { live[value] = true; });
  const bool binds = !bound_symbols(function).empty();
  SymbolSet used;
  used.add(function.constraints);

  std::vector<Node> nodes;
  for (Node& node : std::views::reverse(function.nodes)) {
    const auto is_needed = [&](ValueId output) { return live[output] && !function.values[output].weight; };
    if (std::ranges::none_of(node.outputs, is_needed) && !used.meets(node.op.binds())) continue;
    for (const ValueId input : node.inputs) live[input] = true;
    for (const ValueId output : node.outputs) live[output] = true;
    if (binds) used.add(node.op);
    nodes.push_back(std::move(node));
  }
  std::ranges::reverse(nodes);

  std::vector<ValueId> renamed(live.size());
  std::vector<Value> values;
  for (size_t id = 0; id < live.size(); ++id) {
    renamed[id] = static_cast<ValueId>(values.size());
    if (live[id]) values.push_back(std::move(function.values[id]));
  }
  const auto rename = [&](ValueId& id) { id = renamed[id]; };
  for (int index = 0; index < std::ssize(nodes); ++index) {
    std::ranges::for_each(nodes[index].inputs, rename);
    std::ranges::for_each(nodes[index].outputs, rename);
    for (const ValueId output : nodes[index].outputs) values[output].producer = index;
  }
  for (Input& input : function.inputs) rename(input.value);
  for_each_result(function, rename);
  function.nodes = std::move(nodes);
  function.values = std::move(values);
  return function;
}

Function constant_expression(const Function& function, ValueId value) {
  Function part;
  std::unordered_map<ValueId, ValueId> copies;
  const auto copy_of = [&](ValueId id) {
    if (!copies.contains(id)) copies[id] = part.add_weight(function.values[id].weight);
    return copies[id];
  };
  for (const int index : ancestors(function, value)) {
    const Node& node = function.nodes[index];
    std::vector<ValueId> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), copy_of);
    const std::vector<ValueId> outputs = part.add_node(node.op, inputs, node.sources);
    for (size_t i = 0; i < outputs.size(); ++i) copies.emplace(node.outputs[i], outputs[i]);
  }
  part.outputs.push_back({"value", copy_of(value)});  // Unlike an argument, it may be packed.
  return part;
}

std::shared_ptr<const Weight> evaluate_constant(const Function& function, ValueId value) {
  if (const auto& weight = function.values[value].weight) return weight;
  const Function expression = constant_expression(function, value);
  check_growth(expression);
  try {
    return evaluate(expression, {}, compile_cancel_callback)[0];
  } catch (const Error& error) {
    if (error.status() == GMILL_CANCELLED) throw CompileCancelled();
    throw;
  }
}

}  // namespace gmill
