#include "tools/cli/drawing.hpp"

#include <map>
#include <set>
#include <sstream>

namespace gmill::tools {
namespace {

// Graphviz reads escapes and HTML's entities in a label, and a name must stay as it is.
std::string label(std::initializer_list<std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) {
    if (!text.empty()) text += "\\n";
    for (const char letter : line) {
      if (letter == '"' || letter == '\\' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
      if (letter == '&') text += "amp;";
    }
  }
  return "label=\"" + text + '"';
}

std::string argument_label(const gmill_tensor& argument) {
  return label({argument.name, type_text(argument.type, shape_of(argument))}) + ", shape=ellipse";
}

}  // namespace

std::string dot_text(const Signature& signature, const std::vector<Layer>& layers, const std::vector<Step>& steps) {
  std::map<std::string, size_t> step_of;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const std::string& source : steps[i].sources) step_of.emplace(source, i);
  }

  std::ostringstream dot;
  std::map<std::string, std::string> maker;
  const auto connect = [&](const std::string& tensor, const std::string& reader) {
    if (maker.contains(tensor)) dot << "  " << maker[tensor] << " -> " << reader << ";\n";
  };
  dot << "digraph {\n  node [shape=box];\n";
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const std::string& node = maker[signature.inputs[i].name] = "input" + std::to_string(i);
    dot << "  " << node << " [" << argument_label(signature.inputs[i]) << "];\n";
  }
  std::map<size_t, std::string> members;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    const std::string node = "layer" + std::to_string(i);
    const auto step = step_of.find(layer.name);
    if (step != step_of.end()) members[step->second] += " " + node + ";";
    dot << "  " << node << " [" << label({layer.operation, layer.name})
        << (step == step_of.end() && !steps.empty() ? ", style=dashed" : "") << "];\n";
    for (const std::string& tensor : std::set(layer.inputs.begin(), layer.inputs.end())) connect(tensor, node);
    for (const std::string& tensor : layer.outputs) maker[tensor] = node;
  }
  for (size_t i = 0; i < signature.outputs.size(); ++i) {
    dot << "  output" << i << " [" << argument_label(signature.outputs[i]) << "];\n";
    connect(signature.outputs[i].name, "output" + std::to_string(i));
  }
  for (const auto& [i, nodes] : members) {
    dot << "  subgraph cluster" << i << " { " << label({"Step " + std::to_string(i), steps[i].result}) << ";" << nodes
        << " }\n";
  }
  dot << "}\n";
  return dot.str();
}

}  // namespace gmill::tools
