#include "runtime/run/constants.hpp"

#include <algorithm>
#include <ranges>

#include "runtime/file/header.hpp"
#include "runtime/ops/bits.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/unpack.hpp"
#include "runtime/run/evaluate.hpp"

namespace gmill {
namespace {

bool unpacks(const Function& function) {
  return std::ranges::any_of(function.nodes, [](const Node& node) {
    return node.op.as<Unpack>() ||
           std::ranges::any_of(bodies_of(node.op), [](const Body& body) { return unpacks(*body); });
  });
}

// Keeps the nodes that `needed` values need, short of `given` ones, and marks the values that those nodes read.
std::vector<Node> nodes_behind(const Function& function, std::vector<bool>& needed, const std::vector<bool>& given) {
  std::vector<Node> nodes;
  for (const Node& node : std::views::reverse(function.nodes)) {
    const auto is_wanted = [&](ValueId value) { return needed[value] && !given[value]; };
    if (std::ranges::none_of(node.outputs, is_wanted) && node.op.binds().empty()) continue;
    for (const ValueId input : node.inputs) needed[input] = true;
    nodes.push_back(node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

void set_nodes(Function& function, std::vector<Node> nodes) {
  function.nodes = std::move(nodes);
  for (Value& value : function.values) value.producer = -1;
  for (int index = 0; index < std::ssize(function.nodes); ++index)
    for (const ValueId output : function.nodes[index].outputs) function.values[output].producer = index;
}

// By value: whether it is better computed on opening. Repeating elements is left to calls, where it is nearly free.
std::vector<bool> values_to_expand(const Function& function) {
  std::vector<bool> expand = unpacked_values(function);
  const auto count = [&](ValueId value) { return element_count(function.type(value).shape).value(); };
  for (const Node& node : function.nodes) {
    if (node.op.as<View>() && expand[node.outputs[0]] && count(node.outputs[0]) > count(node.inputs[0]))
      expand[node.outputs[0]] = false;
  }
  return expand;
}

std::shared_ptr<const Weight> shared(std::shared_ptr<const Weight> weight, ExpandedWeights& weights) {
  const std::uint64_t key = checksum(weight->bytes);
  for (auto [entry, end] = weights.equal_range(key); entry != end; ++entry)
    if (entry->second->type == weight->type && std::ranges::equal(entry->second->bytes, weight->bytes))
      return entry->second;
  return weights.emplace(key, std::move(weight))->second;
}

}  // namespace

bool is_constant_node(const Node& node, const std::vector<bool>& constant) {
  const auto is_fixed = [](const Attribute& attribute) {
    return is_static(attribute.dims) && attribute.bodies.empty();
  };
  return !node.op.as<Random>() && std::ranges::all_of(node.inputs, [&](ValueId input) { return constant[input]; }) &&
         std::ranges::all_of(node.op.attributes(), is_fixed);
}

std::vector<bool> constant_values(const Function& function) {
  std::vector<bool> constant;
  for (const Value& value : function.values) constant.push_back(value.weight != nullptr);
  for (const Node& node : function.nodes)
    if (is_constant_node(node, constant))
      for (const ValueId output : node.outputs) constant[output] = true;
  return constant;
}

std::vector<bool> unpacked_values(const Function& function) {
  const std::vector<bool> constant = constant_values(function);
  std::vector<bool> unpacked(constant.size());
  for (const Node& node : function.nodes) {
    if (node.op.as<Unpack>() ||
        std::ranges::any_of(node.inputs, [&](ValueId input) -> bool { return unpacked[input]; }))
      for (const ValueId output : node.outputs) unpacked[output] = constant[output];
  }
  return unpacked;
}

void expand_constants(Function& function, ExpandedWeights& weights) {
  if (!unpacks(function)) return;
  const std::vector<bool> expand = values_to_expand(function), none(expand.size());
  std::vector<bool> needed = none;
  for (const Output& output : function.outputs) needed[output.value] = true;
  for (const Input& input : function.inputs) needed[input.update.value_or(input.value)] = true;
  std::vector<Node> in_calls = nodes_behind(function, needed, expand);

  Function opening{.values = function.values, .nodes = function.nodes};
  std::erase_if(opening.nodes, [](const Node& node) { return !node.op.binds().empty(); });
  for (ValueId value = 0; value < std::ssize(needed); ++value) {
    needed[value] = needed[value] && expand[value];
    if (needed[value]) opening.outputs.push_back({"", value});
  }
  set_nodes(opening, nodes_behind(opening, needed, none));
  const std::vector<std::shared_ptr<const Weight>> results = evaluate(opening);
  for (size_t i = 0; i < results.size(); ++i)
    function.values[opening.outputs[i].value].weight = shared(results[i], weights);

  for (Node& node : in_calls) {
    node.op = with_bodies(node.op, [&](Function body) {
      expand_constants(body, weights);
      return body;
    });
  }
  set_nodes(function, std::move(in_calls));
}

}  // namespace gmill
