#include "compiler/api/graph_layers.hpp"

#include <algorithm>

#include "compiler/compile.hpp"
#include "runtime/ops/describe.hpp"

namespace gmill {
namespace {

std::vector<Layer> layers_of(const Function& function) {
  std::map<ValueId, std::string> arguments;
  for (const Input& input : function.inputs) arguments.emplace(input.value, input.name);
  for (const Output& output : function.outputs) arguments.emplace(output.value, output.name);
  const auto name_of = [&](ValueId value) {
    return arguments.contains(value) ? arguments.at(value) : cat("%", value, " ", function.type(value));
  };

  std::vector<Layer> layers;
  for (const Node& node : function.nodes) {
    Layer& layer = layers.emplace_back(Layer{.operation = describe(node.op)});
    for (const std::string& source : node.sources) layer.name += cat(layer.name.empty() ? "" : "\n", source);
    std::ranges::transform(node.inputs, std::back_inserter(layer.inputs), name_of);
    std::ranges::transform(node.outputs, std::back_inserter(layer.outputs), name_of);
  }
  for (const auto& [name, value] : function.outputs) {
    if (name_of(value) != name) layers.push_back({"", "Copy", {name_of(value)}, {name}});
  }
  return layers;
}

}  // namespace

std::vector<Layer> graph_layers(const gmill_graph* graph, const std::string& function) {
  const Module module = module_of(graph);
  if (function.empty() && module.functions.size() > 1)
    fail(GMILL_INVALID_ARGUMENT, "the graph has several functions, so name one");
  for (const Function& each : module.functions) {
    if (function.empty() || each.name == function) return layers_of(each);
  }
  fail(GMILL_INVALID_ARGUMENT, "the graph has no function '", function, "'");
}

}  // namespace gmill
