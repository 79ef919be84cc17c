// A step of a very narrow recurrent layer only waits for the step before. Several such layers that do not depend on
// each other, as the two directions of one do not, become one layer with block-diagonal weights.
#include <algorithm>
#include <map>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/functions.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/recurrent.hpp"

namespace gmill {
namespace {

// Up to this width, the zeros in the weights cost nothing.
constexpr int64_t max_width = 16;
// Fewer steps would not repay the copies that join and split the layers.
constexpr int64_t min_steps = 8;

using Group = std::vector<const Node*>;

// By value: how many recurrent layers lie on the longest path to it.
std::vector<int> depths(const Function& function) {
  std::vector<int> depth(function.values.size());
  for (const Node& node : function.nodes) {
    int deepest = 0;
    for (const ValueId input : node.inputs) deepest = std::max(deepest, depth[input]);
    for (const ValueId output : node.outputs) depth[output] = deepest + (node.op.as<Recurrent>() ? 1 : 0);
  }
  return depth;
}

// Puts the layers of each depth side by side, after all that they read.
void sort_by_depth(Function& function) {
  const std::vector<int> depth = depths(function);
  std::ranges::stable_sort(function.nodes, {}, [&](const Node& node) {
    return std::pair(depth[node.outputs[0]], !node.op.as<Recurrent>());
  });
  for (int index = 0; index < std::ssize(function.nodes); ++index)
    for (const ValueId output : function.nodes[index].outputs) function.values[output].producer = index;
}

class Recurrences {
 public:
  explicit Recurrences(const Function& function) : function_(function), constant_(constant_values(function)) {
    const std::vector<int> depth = depths(function);
    std::map<int, Group> open;
    for (const Node& node : function.nodes) {
      if (!pays_to_merge(node)) continue;
      Group& group = open[depth[node.outputs[0]]];
      if (!group.empty() && !can_join(group, node)) group.clear();
      group.push_back(&node);
      if (group.size() == 1) continue;
      for (const Node* member : group) groups_[member] = group;
    }
  }

  bool empty() const { return groups_.empty(); }

  // Each member adds the same wide layer, which the builder shares.
  Tensors translate(const Rewriter& rewriter, Builder& builder, const Node& node, Tensors inputs) const {
    const auto found = groups_.find(&node);
    if (found == groups_.end()) return builder.add(node.op, inputs);
    const Group& group = found->second;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      Tensors parts;
      for (const Node* member : group) parts.push_back(rewriter.copy_of(member->inputs[i]));
      inputs[i] = i == 0 ? joined_sequences(parts, group) : joined(parts, group, node.op.takes_panels(i));
    }
    Tensors results = builder.add(group[0]->op, inputs);
    for (Tensor& result : results) result = slice(result, result.rank() - 1, offset(group, &node), width(node));
    results[0] = in_order(results[0], group, node);
    return results;
  }

 private:
  static const Recurrent& layer(const Node& node) { return *node.op.as<Recurrent>(); }
  const Shape& shape(const Node& node) const { return function_.type(node.outputs[0]).shape; }
  int64_t width(const Node& node) const { return shape(node)[2].value(); }

  // The width of the members before `member`, or of all if it is null.
  int64_t offset(const Group& group, const Node* member = nullptr) const {
    int64_t total = 0;
    for (auto other = group.begin(); other != group.end() && *other != member; ++other) total += width(**other);
    return total;
  }

  bool pays_to_merge(const Node& node) const {
    if (!node.op.as<Recurrent>() || constant_[node.outputs[0]]) return false;
    const bool has_lengths = function_.type(node.inputs.back()).dtype != DType::F32;
    for (int i = 0; i < std::ssize(node.inputs); ++i)
      if (node.op.takes_panels(i) && !constant_[node.inputs[i]]) return false;
    return !has_lengths && width(node) > 0 && shape(node)[0].typical() >= min_steps;
  }

  bool can_join(const Group& group, const Node& node) const {
    const Node& first = *group[0];
    return layer(first).cell == layer(node).cell && shape(first)[0] == shape(node)[0] &&
           shape(first)[1] == shape(node)[1] && offset(group) + width(node) <= max_width;
  }

  static Tensor in_order(Tensor sequence, const Group& group, const Node& member) {
    return layer(member).reverse == layer(*group[0]).reverse ? sequence : flip(sequence, 0);
  }

  // The members' own products with their inputs become one too, which writes the gates in place.
  Tensor joined_sequences(Tensors sequences, const Group& group) const {
    Tensors sources, weights, biases;
    for (size_t i = 0; i < group.size(); ++i) {
      Tensor product, bias;
      const auto bare = any(product, has_constant_weights);
      if (matches(sequences[i], bare | (bare + any(bias, is_constant))) && producer<MatMul>(product)) {
        const Tensors operands = inputs_of(product);
        bias = on_axes(bias ? bias : product.builder().scalar(DType::F32, 0), product.shape(), {2});
        if (bias && operands[1].rank() == 2 && operands[1].size(0).value() <= max_width) {
          sources.push_back(in_order(operands[0], group, *group[i]));
          weights.push_back(operands[1]);
          biases.push_back(bias);
        }
      }
      sequences[i] = in_order(sequences[i], group, *group[i]);
    }
    if (sources.size() < group.size()) return joined(sequences, group, false);
    return emit(MatMul{}, {concat(sources, 2), joined(weights, group, true)}) + joined(biases, group, false);
  }

  // The last axis of each part holds one gate after another. Matrices become the blocks of a diagonal.
  Tensor joined(const Tensors& own_parts, const Group& group, bool is_matrix) const {
    Tensors parts;
    for (const Node* member : group) {
      const Tensor own = own_parts[parts.size()];
      Shape by_gate = own.shape();
      by_gate.back() = floor_div(by_gate.back(), width(*member));
      by_gate.emplace_back(width(*member));
      const Tensor part = reshape(own, by_gate);
      const int64_t before = offset(group, member);
      parts.push_back(is_matrix ? pad(part, 2, before, offset(group) - before - width(*member)) : part);
    }
    const Tensor all = concat(parts, is_matrix ? 0 : parts[0].rank() - 1);
    Shape flat = all.shape();
    flat.pop_back();
    flat.back() = flat.back() * offset(group);
    return reshape(all, flat);
  }

  const Function& function_;
  const std::vector<bool> constant_;
  std::map<const Node*, Group> groups_;
};

}  // namespace

Function merge_recurrences(Function function) {
  // A node that binds a symbol must keep its place, ahead of those that mention it.
  if (!bound_symbols(function).empty() || Recurrences(function).empty()) return function;
  sort_by_depth(function);
  const Recurrences recurrences(function);
  Rewriter rewriter(function);
  return rewriter.sweep({}, [&](Builder& builder, const Node& node, const Tensors& inputs) {
    return recurrences.translate(rewriter, builder, node, inputs);
  });
}

}  // namespace gmill
