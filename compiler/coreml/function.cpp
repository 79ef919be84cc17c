#include "compiler/coreml/function.hpp"

#include <algorithm>

#include "runtime/spelling.hpp"

namespace gmill::coreml {
namespace {

Function build(const ModelFunction& function, const Names& outputs, const CompileOptions& options) {
  Builder builder(function.name);
  InputDeclarer declarer(builder, options);
  NamedTensors inputs;
  for (const InputPort& port : function.inputs) inputs[port.name] = declarer.declare(port);
  for (const std::string& name : options.reloadable) {
    if (!inputs.contains(name)) inputs[name] = builder.input(name, function.constant(name)->type);
  }
  const Tensors results = function.lower(builder, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) builder.output(outputs[i], results[i]);
  return builder.finish();
}

// Those that the options have left possible.
ShapeChoices narrowed(ShapeChoices choices, const std::string& input, const Shape& shape) {
  const auto fits = [&](const std::vector<int64_t>& sizes, size_t axis) {
    return sizes[axis] >= shape[axis].range().min && sizes[axis] <= shape[axis].range().max;
  };
  auto& [usual, listed] = choices;
  const auto all = listed;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::erase_if(listed, [&](const auto& sizes) { return !fits(sizes, axis); });
    if (!usual.empty() && !fits(usual, axis)) usual[axis] = GMILL_DYNAMIC;
  }
  if (listed.empty() && !all.empty())
    fail(GMILL_INVALID_SHAPE, "the input '", input, "' must have one of the shapes ", all, ", not ", shape);
  if (!listed.empty() && std::ranges::count(listed, usual) == 0) usual = listed[0];
  return choices;
}

Declarations narrowed(const Declarations& declared, const Function& function, const CompileOptions& options) {
  Declarations result = declared;
  result.shapes.clear();
  for (const Input& input : function.inputs) {
    const auto found = declared.shapes.find(input.name);
    const Shape& shape = function.type(input.value).shape;
    if (found == declared.shapes.end()) continue;
    ShapeChoices choices = found->second;
    // A stream's axis takes any length.
    if (const auto axis = options.stream_axes.find(input.name); axis != options.stream_axes.end()) {
      choices.listed.clear();
      if (!choices.usual.empty()) choices.usual[(axis->second + shape.size()) % shape.size()] = GMILL_DYNAMIC;
    }
    choices = narrowed(std::move(choices), input.name, shape);
    if (!is_static(shape)) result.shapes[input.name] = std::move(choices);
  }
  return result;
}

}  // namespace

Source to_source(const ModelFunction& function, const CompileOptions& options) {
  Names inputs;
  for (const InputPort& port : function.inputs) inputs.push_back(port.name);
  check_input_names(inputs, {}, options);
  const Names outputs = wanted_outputs(function.outputs, function.tensors, options);
  Source source;
  for (const std::string& name : options.reloadable) {
    source.reloadable[name] = function.constant ? function.constant(name) : nullptr;
    if (!source.reloadable[name])
      fail(GMILL_INVALID_ARGUMENT, "the model has no constant '", name, "' that could be reloaded",
           function.tensors.contains(name) ? "" : suggestion(name, function.tensors));
  }
  source.function = build(function, outputs, options);
  source.layers = function.layers(outputs);
  source.function.declared = std::make_shared<Declarations>(narrowed(function.declared, source.function, options));
  source.import_for_length = [function, outputs, &options](int64_t least_length) {
    CompileOptions for_length = options;
    for_length.least_length = least_length;
    return build(function, outputs, for_length);
  };
  return source;
}

}  // namespace gmill::coreml
