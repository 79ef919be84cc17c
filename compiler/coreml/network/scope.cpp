#include "compiler/coreml/network/scope.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/coreml/network/call.hpp"

namespace gmill::coreml::layers {
namespace {

constexpr uint32_t custom = 500, loop_break = 620, loop_continue = 625;

// Null if it is not supported.
const Kind* find_kind(uint32_t field) {
  for (const Kinds kinds : {control_kinds(), elementwise_kinds(), indexing_kinds(), line_kinds(), recurrent_kinds(),
                            shape_kinds(), window_kinds()}) {
    if (const auto found = std::ranges::find(kinds, field, &Kind::field); found != kinds.end()) return &*found;
  }
  return nullptr;
}

std::string unsupported_name(const Field& parameters) {
  if (const auto layer = new_message<nn::Custom>();
      parameters.number == custom && layer->ParseFromString(parameters.bytes))
    return cat("the custom layer ", layer->class_name());
  if (parameters.number == loop_break) return "loopBreak";
  return parameters.number == loop_continue ? "loopContinue" : cat("the unknown layer ", parameters.number);
}

}  // namespace

Layers needed_layers(const nn::Network& network, const Names& outputs) {
  std::set<std::string> needed(outputs.begin(), outputs.end());
  Layers layers;
  // Branches and loops list no outputs, and may read anything before them.
  bool needs_all = false;
  for (const nn::Layer& layer : network.layers() | std::views::reverse) {
    needs_all |= layer.outputs().empty();
    if (!needs_all && std::ranges::none_of(layer.outputs(), [&](const auto& name) { return needed.contains(name); }))
      continue;
    needed.insert(layer.inputs().begin(), layer.inputs().end());
    layers.push_back(&layer);
  }
  std::ranges::reverse(layers);
  return layers;
}

std::vector<Layer> describe(const Layers& layers) {
  std::vector<Layer> described;
  std::set<std::string> constants;
  for (const nn::Layer* layer : layers) {
    const Kind* kind = find_kind(parameters_of(*layer).number);
    const Names inputs(layer->inputs().begin(), layer->inputs().end());
    const Names outputs(layer->outputs().begin(), layer->outputs().end());
    if (std::ranges::all_of(inputs, [&](const std::string& name) { return constants.contains(name); })) {
      constants.insert(outputs.begin(), outputs.end());
    } else if (kind) {
      described.push_back({layer->name(), std::string(kind->name()), inputs, outputs});
    }
  }
  return described;
}

Scope::Scope(Builder& builder, const Scope* outer)
    : builder_(builder), outer_(outer), depth_(outer ? outer->depth_ + 1 : 0) {
  if (depth_ > max_depth) fail(GMILL_UNSUPPORTED, "branches and loops are nested too deeply");
}

Tensor Scope::get(const std::string& name) const {
  if (const auto found = own_.find(name); found != own_.end()) return found->second;
  expect(outer_, "no earlier layer gives the tensor '", name, "'");
  return builder_.capture(outer_->get(name));
}

void Scope::set(const std::string& name, Tensor value) { own_[name] = value.rank() == 0 ? reshape(value, {1}) : value; }

void Scope::run(const nn::Network& network) {
  Layers layers;
  for (const nn::Layer& layer : network.layers()) layers.push_back(&layer);
  run(layers);
}

void Scope::run(const Layers& layers) {
  std::map<std::string, Names> unsupported;
  for (const nn::Layer* layer : layers) {
    const Field parameters = parameters_of(*layer);
    expect(parameters.number != 0, "the layer '", layer->name(), "' does not say what it computes");
    if (!find_kind(parameters.number)) unsupported[unsupported_name(parameters)].push_back(layer->name());
  }
  refuse_operators(unsupported);

  for (const nn::Layer* layer : layers) {
    const Field parameters = parameters_of(*layer);
    const Kind& kind = *find_kind(parameters.number);
    try {
      Call call{*this, *layer, parameters.bytes};
      for (const std::string& name : layer->inputs()) call.inputs.push_back(get(name));
      builder_.set_sources({layer->name()});
      const Tensors results = kind(call);
      expect(layer->outputs_size() <= std::ssize(results), "it has too many outputs");
      for (int i = 0; i < layer->outputs_size(); ++i) set(layer->outputs(i), results[i]);
    } catch (const Error& error) {
      fail(error.status(), "layer '", layer->name(), "' (", kind.name(), "): ", error.what());
    }
  }
}

}  // namespace gmill::coreml::layers
