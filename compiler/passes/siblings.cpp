// Products of one input with constant weights become slices of one wider product, which reads the input once and
// leaves fewer lanes idle. This runs after fusion, and merges only those whose epilogues agree.
#include <algorithm>
#include <map>
#include <ranges>

#include "compiler/builder/functions.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill {
namespace {

constexpr size_t max_siblings = 16;
// A convolution with this many outputs already fills the registers, and its readers prefer it dense.
constexpr int64_t wide = 64;
// With this many terms in each sum, copying the result costs little beside computing it.
constexpr int64_t deep = 64;

using Group = std::vector<const Node*>;

// By value: whether it can be written straight into a Concat or an output, which a slice of a wider result cannot.
std::vector<bool> placed_values(const Function& function) {
  std::vector<bool> placed(function.values.size());
  for (const Output& output : function.outputs) placed[output.value] = true;
  for (const Node& node : std::views::reverse(function.nodes))
    if (node.op.as<Concat>() || (is_movement(node.op) && placed[node.outputs[0]]))
      for (const ValueId input : node.inputs) placed[input] = true;
  return placed;
}

class Siblings {
 public:
  explicit Siblings(const Function& function)
      : function_(function), constant_(constant_values(function)), placed_(placed_values(function)) {
    std::map<ValueId, std::vector<Group>> by_input;
    for (const Node& node : function.nodes) {
      if (!pays_to_merge(node)) continue;
      std::vector<Group>& groups = by_input[node.inputs[0]];
      const auto recent = groups | std::views::reverse | std::views::take(max_siblings);
      const auto group = std::ranges::find_if(recent, [&](const Group& other) { return can_join(other, node); });
      (group == recent.end() ? groups.emplace_back() : *group).push_back(&node);
    }
    for (const auto& [input, groups] : by_input)
      for (const Group& group : groups)
        for (const Node* node : group)
          if (group.size() > 1) groups_[node] = group;
  }

  bool empty() const { return groups_.empty(); }

  // Each sibling adds the same wide product, which the builder shares.
  Tensors translate(const Rewriter& rewriter, Builder& builder, const Node& node, Tensors inputs) const {
    const auto found = groups_.find(&node);
    if (found == groups_.end()) return builder.add(node.op, inputs);
    const Group& group = found->second;
    const int rank = function_.type(node.outputs[0]).rank(), axis = channel_axis(node.op, rank);
    for (size_t i = 1; i < inputs.size(); ++i) {
      const auto is_shared = [&](const Node* sibling) { return sibling->inputs[i] == node.inputs[i]; };
      if (i > 1 && inputs[i].rank() == 0 && std::ranges::all_of(group, is_shared)) continue;
      Tensors parts;
      for (const Node* sibling : group) {
        Shape channels(rank - axis, 1);
        channels[0] = width(*sibling);
        const Tensor part = rewriter.copy_of(sibling->inputs[i]);
        parts.push_back(i == 1 ? part : reshape(on_axes(part, shape(*sibling), {axis}), channels));
      }
      inputs[i] = concat(parts, i == 1 ? inputs[i].rank() - 1 : 0);
    }
    Dim start;
    for (auto sibling = group.begin(); *sibling != &node; ++sibling) start = start + width(**sibling);
    return {slice(emit(node.op, inputs), axis, start, width(node))};
  }

 private:
  const Shape& shape(const Node& node) const { return function_.type(node.outputs[0]).shape; }
  const Shape& weights(const Node& node) const { return function_.type(node.inputs[1]).shape; }
  Dim width(const Node& node) const { return weights(node).back(); }

  bool pays_to_merge(const Node& node) const {
    const auto* conv = node.op.as<Conv>();
    if ((!conv && !node.op.as<MatMul>()) || constant_[node.inputs[0]]) return false;
    if (!std::ranges::all_of(node.inputs | std::views::drop(1), [&](ValueId input) { return constant_[input]; }))
      return false;
    if (conv ? conv->depthwise || weights(node)[0] != 1 || width(node).value() >= wide : weights(node).size() != 2)
      return false;
    const auto varies_by_channel = [&](ValueId extra) {
      const Shape& sizes = function_.type(extra).shape;
      const int64_t back = conv ? std::ssize(shape(node)) - 1 : 1;
      return element_count(sizes) == (back <= std::ssize(sizes) ? sizes[sizes.size() - back] : 1);
    };
    const int64_t depth = weights(node)[conv ? 1 : 0].value();
    return std::ranges::all_of(node.inputs | std::views::drop(2), varies_by_channel) &&
           (depth >= deep || !placed_[node.outputs[0]]);
  }

  bool can_join(const Group& group, const Node& node) const {
    const Node& first = *group[0];
    if (group.size() == max_siblings || first.op.name() != node.op.name() || first.inputs.size() != node.inputs.size())
      return false;
    const auto same_type = [&](ValueId a, ValueId b) { return function_.type(a).dtype == function_.type(b).dtype; };
    return first.op.attributes() == node.op.attributes() && std::ranges::equal(first.inputs, node.inputs, same_type);
  }

  const Function& function_;
  const std::vector<bool> constant_, placed_;
  std::map<const Node*, Group> groups_;
};

}  // namespace

Function merge_siblings(Function function) {
  const Siblings siblings(function);
  if (siblings.empty()) return function;
  Rewriter rewriter(function);
  return rewriter.sweep({}, [&](Builder& builder, const Node& node, const Tensors& inputs) {
    return siblings.translate(rewriter, builder, node, inputs);
  });
}

}  // namespace gmill
