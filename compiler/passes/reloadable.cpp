// Turns an input back into a weight, and records how to make its stored forms again.
#include <algorithm>

#include "compiler/builder/functions.hpp"
#include "compiler/passes/passes.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/run/evaluate.hpp"

namespace gmill {
namespace {

// By node: whether it needs only `weight` and constants, and its results are small enough to store.
std::vector<bool> derived_nodes(const Function& function, ValueId weight, const std::vector<Reloadable>& others,
                                std::vector<bool>& is_derived) {
  const auto bytes = [&](ValueId value) { return byte_size(function.type(value)).value(); };
  std::vector<bool> is_known, nodes;
  for (const Value& value : function.values) {
    const auto stores_it = [&](const Reloadable& other) { return std::ranges::count(other.stored, value.weight) > 0; };
    is_known.push_back(value.weight && std::ranges::none_of(others, stores_it));
  }
  is_known[weight] = is_derived[weight] = true;
  for (const Node& node : function.nodes) {
    const auto is_compact = [&](ValueId value) {
      return node.op.as<Pack>() || bytes(value) <= 4 * bytes(weight) + 4096;
    };
    nodes.push_back(std::ranges::any_of(node.inputs, [&](ValueId value) -> bool { return is_derived[value]; }) &&
                    is_constant_node(node, is_known) && std::ranges::all_of(node.outputs, is_compact));
    for (const ValueId output : node.outputs) is_known[output] = is_derived[output] = nodes.back();
  }
  return nodes;
}

}  // namespace

void store_reloadable(Function& function, const std::string& name, const Weight& value, std::vector<Reloadable>& all) {
  const auto input = std::ranges::find(function.inputs, name, &Input::name);
  std::vector<bool> is_derived(function.values.size());
  const std::vector<bool> nodes = derived_nodes(function, input->value, all, is_derived);

  Function derivation{.name = name, .inputs = {*input}, .values = function.values, .nodes = function.nodes};
  std::vector<int> uses = use_counts(function);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ValueId operand : function.nodes[i].inputs) uses[operand] -= nodes[i] ? 1 : 0;
  }
  std::vector<ValueId> kept;
  for (ValueId id = 0; id < std::ssize(uses); ++id) {
    if (is_derived[id] && uses[id] > 0) derivation.add_output("", kept.emplace_back(id));
  }

  Reloadable reloadable{pruned(std::move(derivation))};
  reloadable.stored = evaluate(reloadable.derivation, {&value.bytes, 1});
  function.inputs.erase(input);
  for (size_t i = 0; i < kept.size(); ++i)
    function.values[kept[i]] = {function.type(kept[i]), -1, reloadable.stored[i]};
  function = pruned(std::move(function));
  all.push_back(std::move(reloadable));
}

}  // namespace gmill
