#include "compiler/onnx/scope.hpp"

#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/order.hpp"

namespace gmill::onnx {

Scope::Scope(const Model& model, Builder& builder, Assumptions& assumptions)
    : model_(model), builder_(builder), assumptions_(assumptions), opsets_(&model.opsets) {}

Scope::Scope(const Scope& outer, Builder& builder, Assumptions& assumptions)
    : model_(outer.model_),
      builder_(builder),
      assumptions_(assumptions),
      opsets_(outer.opsets_),
      outer_(&outer),
      arguments_(outer.arguments_),
      prefix_(outer.prefix_),
      depth_(outer.depth_ + 1) {}

Values Scope::import(const Graph& graph, const Values& inputs, const Names& outputs) {
  constexpr int max_depth = 32;
  expect(depth_ < max_depth, "functions and graphs nest too deeply, or call themselves");
  expect(inputs.size() <= graph.inputs.size(), "the graph takes ", graph.inputs.size(), " inputs, not ", inputs.size());
  graph_ = &graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Value value = i < inputs.size() ? inputs[i] : Value();
    if (!value.empty() || !graph.initializers.contains(graph.inputs[i].name)) values_[graph.inputs[i].name] = value;
  }
  for (const Node* node : needed_nodes(graph, outputs)) {
    try {
      import(*node);
      if (depth_ == 0) record_layer(*node);
    } catch (const Error& error) {
      fail(error.status(), "node '", node->name, "' (", node->type, "): ", error.what());
    }
  }
  Values results;
  for (const std::string& name : outputs) results.push_back(find(name));
  return results;
}

int64_t Scope::opset(const std::string& domain) const {
  const auto found = opsets_->find(domain);
  const int64_t version = found == opsets_->end() ? 1 : found->second;
  expect(!domain.empty() || found != opsets_->end(), "the model does not say which opset it uses");
  if (domain.empty() && version > newest_opset) {
    fail(GMILL_UNSUPPORTED, "opset ", version, " is not supported: export the model for opset ", newest_opset,
         " or lower");
  }
  return version;
}

Attributes Scope::attributes_of(const Node& node) const {
  Attributes attributes;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (const auto argument = arguments_.find(attribute.reference); argument != arguments_.end()) {
      attributes[attribute.name] = argument->second;
    }
  }
  return attributes;
}

Value Scope::find(const std::string& name) const {
  if (name.empty()) return {};
  for (const Scope* scope = this; scope; scope = scope->outer_) {
    if (const auto value = scope->values_.find(name); value != scope->values_.end()) {
      return capture(builder_, value->second);
    }
    const std::map<std::string, Constant>& constants = scope->graph_->initializers;
    if (const auto constant = constants.find(name); constant != constants.end()) {
      return to_value(builder_, constant->second);
    }
  }
  fail(GMILL_INVALID_FILE, "nothing makes the tensor '", name, "'");
}

void Scope::import(const Node& node) {
  Values inputs;
  for (const std::string& name : node.inputs) inputs.push_back(find(name));
  const std::string source = prefix_ + node.name;
  builder_.set_sources({source});
  const Definition* definition = model_.definition_of(node);
  const Values results = definition ? call(*definition, node, inputs) : import_operator(*this, node, source, inputs);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= results.size()) fail(GMILL_UNSUPPORTED, "its output '", node.outputs[i], "' is not supported");
    Value& value = values_[node.outputs[i]] = results[i];
    for (Tensor* tensor : {&value.tensor, &value.unrounded}) {
      if (*tensor) *tensor = simplify_(*tensor);
    }
  }
}

void Scope::record_layer(const Node& node) {
  Names outputs = node.outputs;
  std::erase_if(outputs, [&](const std::string& name) {
    const Tensor tensor = find(name).tensor;
    return !tensor || builder_.is_constant(tensor);
  });
  if (outputs.empty()) return;
  const std::vector<std::string_view> inputs = names_read(node);
  layers_.push_back({node.name, full_type(node), {inputs.begin(), inputs.end()}, std::move(outputs)});
  std::erase(layers_.back().inputs, "");
}

Values Scope::call(const Definition& definition, const Node& node, const Values& inputs) const {
  Scope scope(model_, builder_, assumptions_);
  scope.opsets_ = &definition.opsets;
  scope.arguments_ = attributes_of(node);
  for (const Attribute& attribute : definition.defaults) scope.arguments_.emplace(attribute.name, &attribute);
  scope.prefix_ = cat(prefix_, node.name, "/");
  scope.depth_ = depth_ + 1;
  // The outputs that the caller skips may depend on inputs that it skips.
  Names outputs = names_of(definition.graph.outputs);
  outputs.resize(std::min(outputs.size(), node.outputs.size()));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i].empty()) outputs[i].clear();
  }
  return scope.import(definition.graph, inputs, outputs);
}

}  // namespace gmill::onnx
