#include "compiler/coreml/network/network.hpp"

#include <algorithm>

#include "compiler/coreml/network/scope.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml {
namespace {

using namespace lower;

// Sequence, batch, channels, height and width.
constexpr int full_rank = 5;

DType dtype_of(const wire::FeatureType& type) {
  if (type.image().color_space() == wire::ImageType::GRAY_FLOAT16) return DType::F16;
  switch (type.array().data_type()) {
    case wire::ArrayType::FLOAT16: return DType::F16;
    case wire::ArrayType::FLOAT64: return DType::F64;
    case wire::ArrayType::INT8: return DType::I8;
    case wire::ArrayType::INT32: return DType::I32;
    default: return DType::F32;
  }
}

InputPort input_port(const nn::Network& network, const wire::Feature& feature, const CompileOptions& options) {
  if (!feature.type().has_image() && !feature.type().has_array())
    fail(GMILL_UNSUPPORTED, "the input '", feature.name(), "' is neither an array nor an image");
  InputPort port{feature.name(), dtype_of(feature.type())};
  std::vector<Range> shape = shape_of(feature).ranges;
  if (shape.empty()) return port;
  if (!network.exact_arrays() && feature.type().has_array()) {
    expect(shape.size() == 1 || shape.size() == 3, "the input '", port.name, "' must have 1 or 3 axes");
    if (const auto asked = options.shapes.find(port.name);
        asked != options.shapes.end() && asked->second.size() == full_rank) {
      shape.resize(3, {1, 1});
      shape.insert(shape.begin(), 2, any_size);
    }
  }
  port.shape = std::move(shape);
  return port;
}

Tensor preprocessed(Tensor image, const nn::Preprocessing& step, wire::ImageType::ColorSpace space) {
  Builder& builder = image.builder();
  if (step.has_mean_image()) {
    const auto& mean = step.mean_image().values();
    const Shape shape = sizes_of(image, 1, 4);
    expect(element_count(shape) == mean.size(), "the mean image does not have the input's shape, ", shape);
    return image - builder.constant(DType::F32, shape, mean.data());
  }
  const nn::Preprocessing::Scaler& scaler = step.scaler();
  std::vector bias{scaler.red(), scaler.green(), scaler.blue()};
  if (space == wire::ImageType::BGR) std::ranges::reverse(bias);
  if (image.size(1) == 1) bias = {scaler.gray()};
  image = scaled(image, scaler.scale() == 0 ? 1 : scaler.scale());
  if (std::ranges::count(bias, 0) == std::ssize(bias)) return image;
  return image + builder.constant(DType::F32, {std::ssize(bias), 1, 1}, bias.data());
}

// From an argument to what the layers see.
Tensor entering(Tensor x, const nn::Network& network, const wire::Feature& feature) {
  if (x.dtype() != DType::I32) x = cast(x, DType::F32);
  if (feature.type().has_image()) {
    for (const nn::Preprocessing& step : network.preprocessing()) {
      if (step.input().empty() || step.input() == feature.name())
        x = preprocessed(x, step, feature.type().image().color_space());
    }
    return network.rank4_images() ? x : with_rank(x, full_rank);
  }
  if (network.exact_arrays()) return x;
  expect(x.rank() <= full_rank, "the input '", feature.name(), "' has too many axes");
  return with_rank(x.rank() == 1 ? unsqueeze(x, {1, 2}) : x, full_rank);
}

Tensor leaving(Tensor x, const wire::FeatureType& type, bool hides_axes) {
  x = cast(x, dtype_of(type));
  if (type.has_image()) return x.rank() > 4 ? merge_axes(x, 0, x.rank() - 3) : with_rank(x, 4);
  if (!hides_axes || x.rank() != full_rank || x.size(0) != 1 || x.size(1) != 1) return x;
  const bool is_vector = type.array().shape_size() == 1 && x.size(3) == 1 && x.size(4) == 1;
  return squeeze(x, is_vector ? Axes{0, 1, 3, 4} : Axes{0, 1});
}

Classes classes_of(const nn::Network& network) {
  const auto& labels = network.text_labels().values();
  const auto& numbers = network.number_labels().values();
  Classes classes{.scores = network.scores(), .numbers = {numbers.begin(), numbers.end()}};
  if (numbers.empty()) classes.labels.assign(labels.begin(), labels.end());
  if (classes.scores.empty() && !network.layers().empty() && !network.layers().rbegin()->outputs().empty())
    classes.scores = network.layers().rbegin()->outputs(0);
  return classes;
}

}  // namespace

ModelFunction network_function(const std::shared_ptr<const nn::Network>& network, const Description& description,
                               bool is_classifier, const CompileOptions& options) {
  ModelFunction function{.name = "main"};
  bool hides_axes = !network->exact_arrays();
  for (const wire::Feature& feature : description->inputs()) {
    const InputPort& port = function.inputs.emplace_back(input_port(*network, feature, options));
    hides_axes &= !port.shape || port.shape->size() != full_rank;
    expect(function.tensors.insert(port.name).second, "the model has two inputs named '", port.name, "'");
  }
  for (const nn::Layer& layer : network->layers())
    function.tensors.insert(layer.outputs().begin(), layer.outputs().end());
  std::map<std::string, const wire::FeatureType*> types;
  for (const wire::Feature& feature : description->outputs()) {
    function.outputs.push_back(feature.name());
    types[feature.name()] = &feature.type();
  }

  function.lower = [=](Builder& builder, const NamedTensors& inputs, const Names& outputs) {
    layers::Scope scope(builder);
    for (const wire::Feature& feature : description->inputs())
      scope.set(feature.name(), entering(inputs.at(feature.name()), *network, feature));
    scope.run(layers::needed_layers(*network, outputs));
    Tensors results;
    for (const std::string& name : outputs)
      results.push_back(leaving(
          scope.get(name), types.contains(name) ? *types.at(name) : wire::FeatureType::default_instance(), hides_axes));
    return results;
  };
  function.layers = [=](const Names& outputs) { return layers::describe(layers::needed_layers(*network, outputs)); };
  apply_description(function, *description);
  if (is_classifier) add_classifier(function, *description, classes_of(*network));
  return function;
}

}  // namespace gmill::coreml
