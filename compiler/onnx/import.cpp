#include "compiler/onnx/import.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/import/ports.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/order.hpp"
#include "runtime/spelling.hpp"

namespace gmill::onnx {
namespace {

// The nodes of each operator that cannot be imported.
class Unsupported {
 public:
  Unsupported(const Model& model, const Names& outputs) : model_(model) { scan(model.graph, outputs); }

  void report() const { refuse_operators(nodes_); }

 private:
  void scan(const Graph& graph, const Names& outputs) {
    if (!seen_.insert(&graph).second) return;
    for (const Node* node : needed_nodes(graph, outputs)) {
      if (const Definition* definition = model_.definition_of(*node)) {
        scan(definition->graph, names_of(definition->graph.outputs));
      } else if (!is_supported(*node)) {
        nodes_[full_type(*node)].push_back(node->name);
      }
      for (const Attribute& attribute : node->attributes) {
        if (attribute.graph) scan(*attribute.graph, names_of(attribute.graph->outputs));
      }
    }
  }

  const Model& model_;
  std::set<const Graph*> seen_;
  std::map<std::string, Names> nodes_;
};

std::set<std::string> tensor_names(const Graph& graph) {
  std::set<std::string> names;
  for (const Port& port : graph.inputs) names.insert(port.name);
  for (const auto& [name, constant] : graph.initializers) names.insert(name);
  for (const Node& node : graph.nodes) names.insert(node.outputs.begin(), node.outputs.end());
  return names;
}

// Turns an initializer into an input, and returns its value.
std::shared_ptr<const Weight> make_input(Graph& graph, const std::string& name, const CompileOptions& options) {
  const auto constant = graph.initializers.extract(name);
  if (!constant || !constant.mapped().weight || options.pins.contains(name)) {
    fail(GMILL_INVALID_ARGUMENT, "the model has no initializer '", name, "' that could be reloaded",
         suggestion(name, std::views::keys(graph.initializers)));
  }
  const auto& [element, weight] = constant.mapped();
  Integers shape;
  for (const Dim& size : weight->type.shape) shape.push_back(size.value());
  std::erase_if(graph.inputs, [&](const Port& port) { return port.name == name; });
  graph.inputs.push_back({name, element, shape});
  return weight;
}

DType dtype_of(const Port& port, const char* role) {
  if (!port.element) fail(GMILL_UNSUPPORTED, "the ", role, " '", port.name, "' is not a tensor");
  try {
    return to_dtype(*port.element);
  } catch (const Error& error) {
    fail(error.status(), "the ", role, " '", port.name, "': ", error.what());
  }
}

// Nothing for an input that keeps the value of its initializer.
Value declare_input(InputDeclarer& declarer, const Graph& graph, const Port& port, const CompileOptions& options) {
  if (graph.initializers.contains(port.name) && !options.pins.contains(port.name) &&
      !options.shapes.contains(port.name))
    return {};
  InputPort input{port.name, dtype_of(port, "input")};
  if (port.shape) {
    std::vector<Range>& shape = input.shape.emplace();
    for (const int64_t size : *port.shape) shape.push_back(size == Port::dynamic ? any_size : Range{size, size});
  }
  return declarer.declare(std::move(input));
}

Source build(const Model& model, const Names& outputs, const CompileOptions& options, Assumptions& assumptions) {
  Builder builder;
  Values inputs;
  InputDeclarer declarer(builder, options);
  for (const Port& port : model.graph.inputs) inputs.push_back(declare_input(declarer, model.graph, port, options));
  for (const Port& port : model.graph.outputs) {
    const bool typed = port.element.value_or(ElementType::Undefined) != ElementType::Undefined;
    if (typed && std::ranges::count(outputs, port.name) > 0) dtype_of(port, "output");
  }
  Scope scope(model, builder, assumptions);
  const Values results = scope.import(model.graph, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!results[i].tensor) fail(GMILL_UNSUPPORTED, "the output '", outputs[i], "' is not a tensor");
    builder.output(outputs[i], results[i].tensor);
  }
  return {.function = builder.finish(), .layers = scope.take_layers()};
}

Source import(const Model& model, const CompileOptions& options) {
  Names required, optional;
  for (const Port& port : model.graph.inputs)
    (model.graph.initializers.contains(port.name) ? optional : required).push_back(port.name);
  check_input_names(required, optional, options);
  const Names outputs = wanted_outputs(names_of(model.graph.outputs), tensor_names(model.graph), options);
  Source source;
  try {
    Assumptions::search([&](Assumptions& assumptions) { source = build(model, outputs, options, assumptions); });
  } catch (const Error& error) {
    // Only now, since an operator does no harm in a branch that is never taken.
    if (error.status() == GMILL_UNSUPPORTED) Unsupported(model, outputs).report();
    throw;
  }
  return source;
}

}  // namespace
}  // namespace gmill::onnx

namespace gmill {

Source import_onnx(const ModelFile& file, const CompileOptions& options) {
  onnx::Model model = onnx::read_model(file.path, file.bytes);
  decltype(Source::reloadable) reloadable;
  for (const std::string& name : options.reloadable) reloadable[name] = onnx::make_input(model.graph, name, options);
  Source source = onnx::import(model, options);
  source.reloadable = std::move(reloadable);
  return source;
}

}  // namespace gmill
