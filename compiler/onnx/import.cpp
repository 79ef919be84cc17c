#include "compiler/onnx/import.hpp"

#include <algorithm>
#include <set>

#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/order.hpp"

namespace gmill::onnx {
namespace {

// The nodes of each operator that cannot be imported.
class Unsupported {
 public:
  Unsupported(const Model& model, const Names& outputs) : model_(model) { scan(model.graph, outputs); }

  void report() const {
    constexpr size_t shown = 3;
    std::string lines;
    for (const auto& [type, nodes] : nodes_) {
      lines += cat("\n  ", type, " at node", nodes.size() > 1 ? "s" : "");
      for (size_t i = 0; i < std::min(shown, nodes.size()); ++i) lines += cat(i > 0 ? ", '" : " '", nodes[i], "'");
      if (nodes.size() > shown) lines += cat(" and ", nodes.size() - shown, " more");
    }
    if (!lines.empty()) fail(GMILL_UNSUPPORTED, "the model uses operators that are not supported:", lines);
  }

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

bool has_tensor(const Graph& graph, const std::string& name) {
  const auto makes = [&](const Node& node) { return std::ranges::count(node.outputs, name) > 0; };
  return std::ranges::count(graph.inputs, name, &Port::name) > 0 || graph.initializers.contains(name) ||
         std::ranges::any_of(graph.nodes, makes);
}

void check_names(const Graph& graph, const CompileOptions& options) {
  const auto check_input = [&](const std::string& name) {
    if (std::ranges::count(graph.inputs, name, &Port::name) > 0) return;
    Names inputs = names_of(graph.inputs);
    std::erase_if(inputs, [&](const std::string& input) { return graph.initializers.contains(input); });
    fail(GMILL_INVALID_ARGUMENT, "the model has no input '", name, "': its inputs are ", inputs);
  };
  for (const auto& [name, ranges] : options.shapes) check_input(name);
  for (const auto& [name, weight] : options.pins) check_input(name);
  for (const auto& [name, axis] : options.stream_axes) {
    check_input(name);
    if (options.pins.contains(name) || graph.initializers.contains(name))
      fail(GMILL_INVALID_ARGUMENT, "the input '", name, "' is a constant, so it cannot stream");
  }
  const auto check_tensor = [&](const std::string& name) {
    if (!name.empty() && has_tensor(graph, name)) return;
    fail(GMILL_INVALID_ARGUMENT, "the model has no tensor '", name, "': its own outputs are ", names_of(graph.outputs));
  };
  std::ranges::for_each(options.outputs, check_tensor);
  std::ranges::for_each(options.exports, check_tensor);
}

// Turns an initializer into an input, and returns its value.
std::shared_ptr<const Weight> make_input(Graph& graph, const std::string& name, const CompileOptions& options) {
  const auto constant = graph.initializers.extract(name);
  if (!constant || !constant.mapped().weight || options.pins.contains(name)) {
    fail(GMILL_INVALID_ARGUMENT, "the model has no initializer '", name, "' that could be reloaded");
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

// What both the model and the caller allow.
std::vector<Range> axis_ranges(const Port& port, const std::vector<Range>* asked) {
  if (!port.shape && !asked) {
    fail(GMILL_INVALID_ARGUMENT, "the model does not give the rank of its input '", port.name, "': give its shape");
  }
  const Integers declared = port.shape ? *port.shape : Integers(asked->size(), Port::dynamic);
  if (asked && asked->size() != declared.size()) {
    fail(GMILL_INVALID_SHAPE, "the input '", port.name, "' has ", declared.size(), " axes, not ", asked->size());
  }
  std::vector<Range> ranges;
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    const Range own = declared[axis] == Port::dynamic ? any_size : Range{declared[axis], declared[axis]};
    const Range wanted = asked ? (*asked)[axis] : own;
    ranges.push_back({std::max(own.min, wanted.min), std::min(own.max, wanted.max)});
    if (ranges.back().min <= ranges.back().max) continue;
    const auto words = [](Range range) {
      return range.min == range.max ? cat(range.min) : cat(range.min, "..", range.max);
    };
    fail(GMILL_INVALID_SHAPE, "axis ", axis, " of the input '", port.name, "' has size ", words(own), ", not ",
         words(wanted));
  }
  return ranges;
}

Tensor pinned_input(Builder& builder, const Port& port, const std::shared_ptr<const Weight>& weight) {
  const DType dtype = dtype_of(port, "input");
  Tensor value = builder.weight(weight);
  // One number fits any rank.
  if (port.shape && element_count(value.shape()) == 1) value = reshape(value, Shape(port.shape->size(), 1));
  std::vector<Range> sizes;
  for (const Dim& size : value.shape()) sizes.push_back(size.range());
  axis_ranges(port, &sizes);
  const Tensor converted = cast(value, dtype);
  if (!is_float(dtype) && value.dtype() != dtype) {
    const Tensor kept = equal(cast(converted, DType::F64), cast(value, DType::F64));
    if (std::ranges::count(constant_integers(kept, "a pin"), 0) > 0) {
      fail(GMILL_INVALID_ARGUMENT, "the input '", port.name, "' is ", dtype, ", which cannot hold the value pinned");
    }
  }
  return converted;
}

// The input's stream axis, or -1. The model's own size for it is forgotten.
int open_stream_axis(Port& port, const std::vector<Range>* asked, const CompileOptions& options) {
  const auto found = options.stream_axes.find(port.name);
  if (found == options.stream_axes.end()) return -1;
  const int rank = static_cast<int>(port.shape ? port.shape->size() : axis_ranges(port, asked).size());
  if (found->second < -rank || found->second >= rank)
    fail(GMILL_INVALID_ARGUMENT, "the input '", port.name, "' has ", rank, " axes, so it cannot stream along axis ",
         found->second);
  const int axis = (found->second + rank) % rank;
  if (port.shape) (*port.shape)[axis] = Port::dynamic;
  return axis;
}

// Axes that share a label need not share a size, so each gets a symbol of its own. Stream axes share `length`.
Value declare_input(Builder& builder, const Graph& graph, Port port, const CompileOptions& options,
                    std::optional<Dim>& length) {
  if (const auto pin = options.pins.find(port.name); pin != options.pins.end()) {
    return pinned_input(builder, port, pin->second);
  }
  const auto asked = options.shapes.find(port.name);
  if (asked == options.shapes.end() && graph.initializers.contains(port.name)) return {};
  TensorType type{.dtype = dtype_of(port, "input")};
  const std::vector<Range>* limits = asked == options.shapes.end() ? nullptr : &asked->second;
  const int stream_axis = open_stream_axis(port, limits, options);
  for (const Range range : axis_ranges(port, limits)) {
    if (type.rank() == stream_axis && options.least_length > 0) {
      if (!length) length = builder.symbol("length", {options.least_length, any_size.max});
      type.shape.push_back(*length);
      continue;
    }
    type.shape.push_back(range.min == range.max ? range.min
                                                : builder.symbol(cat(port.name, "[", type.rank(), "]"), range));
  }
  return builder.input(port.name, type);
}

Function build(const Model& model, const Names& outputs, const CompileOptions& options, Assumptions& assumptions) {
  Builder builder;
  Values inputs;
  std::optional<Dim> length;
  for (const Port& port : model.graph.inputs)
    inputs.push_back(declare_input(builder, model.graph, port, options, length));
  for (const Port& port : model.graph.outputs) {
    const bool typed = port.element.value_or(ElementType::Undefined) != ElementType::Undefined;
    if (typed && std::ranges::count(outputs, port.name) > 0) dtype_of(port, "output");
  }
  const Values results = Scope(model, builder, assumptions).import(model.graph, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!results[i].tensor) fail(GMILL_UNSUPPORTED, "the output '", outputs[i], "' is not a tensor");
    builder.output(outputs[i], results[i].tensor);
  }
  return builder.finish();
}

Function import(const Model& model, const CompileOptions& options) {
  check_names(model.graph, options);
  Names outputs = options.outputs.empty() ? names_of(model.graph.outputs) : options.outputs;
  outputs.insert(outputs.end(), options.exports.begin(), options.exports.end());
  std::set<std::string> seen;
  std::erase_if(outputs, [&](const std::string& name) { return !seen.insert(name).second; });
  expect(!outputs.empty(), "the model has no outputs");
  Function function;
  try {
    Assumptions::search([&](Assumptions& assumptions) { function = build(model, outputs, options, assumptions); });
  } catch (const Error& error) {
    // Only now, since an operator does no harm in a branch that is never taken.
    if (error.status() == GMILL_UNSUPPORTED) Unsupported(model, outputs).report();
    throw;
  }
  return function;
}

}  // namespace
}  // namespace gmill::onnx

namespace gmill {

Source import_onnx(const ModelFile& file, const CompileOptions& options) {
  onnx::Model model = onnx::read_model(file.path, file.bytes);
  Source source;
  for (const std::string& name : options.reloadable)
    source.reloadable[name] = onnx::make_input(model.graph, name, options);
  source.function = onnx::import(model, options);
  return source;
}

}  // namespace gmill
