#include "compiler/api/builder/stream_axes.hpp"

#include <algorithm>

#include "compiler/api/builder/handles.hpp"

namespace gmill::building {
namespace {

Shape stream_sizes(const Function& function, const CompileOptions& options) {
  Shape sizes;
  for (const auto& [name, axis] : options.stream_axes) {
    const auto input = std::ranges::find(function.inputs, name, &Input::name);
    demand(input != function.inputs.end(), "the function '", function.name, "' has no input '", name, "' to stream");
    const TensorType& type = function.type(input->value);
    demand(!sizes.emplace_back(type.shape[lower::resolve_axis(axis, type.rank())]).is_constant(), "axis ", axis,
           " of '", name, "' must be flexible to stream");
  }
  return sizes;
}

Dim replaced(const Dim& size, const Shape& symbols, const Dim& length) {
  if (size.is_constant() || size.symbol()) return std::ranges::count(symbols, size) > 0 ? length : size;
  const auto [op, left, right] = size.parts();
  return combine(op, replaced(left, symbols, length), replaced(right, symbols, length));
}

}  // namespace

Function for_length(const Function& function, const CompileOptions& options, int64_t least_length) {
  const Shape symbols = stream_sizes(function, options);
  const Dim length(std::make_shared<Symbol>(symbols[0].symbol()->id, "length", Range{least_length, any_size.max}));
  const auto replace = [&](Dim& size) { size = replaced(size, symbols, length); };

  Builder builder(function.name);
  Tensors copies(function.values.size());
  for (const Input& input : function.inputs) {
    TensorType type = function.type(input.value);
    std::ranges::for_each(type.shape, replace);
    copies[input.value] = builder.input(input.name, type);
  }
  for (size_t id = 0; id < copies.size(); ++id)
    if (function.values[id].weight) copies[id] = builder.weight(function.values[id].weight);
  for (Requirement requirement : function.constraints.requirements()) {
    replace(requirement.left), replace(requirement.right);
    builder.constraints().require(requirement.relation, requirement.left, requirement.right, requirement.subject);
  }
  for (const Node& node : function.nodes) {
    std::vector<Attribute> attributes = node.op.attributes();
    for (Attribute& attribute : attributes) std::ranges::for_each(attribute.dims, replace);
    Tensors operands;
    for (const ValueId input : node.inputs) operands.push_back(copies[input]);
    builder.set_sources(node.sources);
    const Tensors results = builder.add(node.op.with(attributes), operands);
    for (size_t i = 0; i < results.size(); ++i) copies[node.outputs[i]] = results[i];
  }
  for (const Output& output : function.outputs) builder.output(output.name, copies[output.value]);
  return builder.finish();
}

}  // namespace gmill::building
