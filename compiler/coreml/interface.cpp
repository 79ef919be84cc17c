#include "compiler/coreml/interface.hpp"

#include <algorithm>

#include "compiler/import/protobuf.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml {
namespace {

Range to_range(const wire::SizeRange& range) {
  return {range.min(), range.max() < 0 ? any_size.max : std::min(range.max(), any_size.max)};
}

gmill_color_space color_space(const wire::Feature& feature) {
  switch (feature.type().image().color_space()) {
    case wire::ImageType::GRAY:
    case wire::ImageType::GRAY_FLOAT16: return GMILL_COLOR_GRAY;
    case wire::ImageType::RGB: return GMILL_COLOR_RGB;
    case wire::ImageType::BGR: return GMILL_COLOR_BGR;
    default: fail(GMILL_INVALID_FILE, "the image '", feature.name(), "' has an unknown colour space");
  }
}

FeatureShape image_shape(const wire::ImageType& image, int64_t channels) {
  FeatureShape shape{.choices = {.usual = {1, channels, image.height(), image.width()}}};
  for (const auto& size : image.enumerated().sizes())
    shape.choices.listed.push_back({1, channels, size.height(), size.width()});
  if (image.has_ranges())
    shape.ranges = {{1, 1}, {channels, channels}, to_range(image.ranges().height()), to_range(image.ranges().width())};
  return shape;
}

FeatureShape array_shape(const wire::ArrayType& array) {
  FeatureShape shape{.choices = {.usual = {array.shape().begin(), array.shape().end()}}};
  for (const auto& one : array.enumerated().shapes())
    shape.choices.listed.emplace_back(one.sizes().begin(), one.sizes().end());
  for (const auto& range : array.ranges().ranges()) shape.ranges.push_back(to_range(range));
  return shape;
}

std::vector<Range> covering(const std::vector<std::vector<int64_t>>& shapes, const std::string& input) {
  std::vector<Range> ranges(shapes[0].size(), {Range::unlimited, -Range::unlimited});
  for (const std::vector<int64_t>& shape : shapes) {
    if (shape.size() != ranges.size())
      fail(GMILL_UNSUPPORTED, "the shapes of the input '", input, "' differ in rank: ", shapes);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      ranges[axis] = {std::min(ranges[axis].min, shape[axis]), std::max(ranges[axis].max, shape[axis])};
  }
  return ranges;
}

Tensor best_label(Tensor scores, const std::vector<int64_t>& numbers) {
  const Tensor best = squeeze(lower::position_of_extreme(scores, 1, true, false), {1});
  if (numbers.empty()) return best;
  return gather(scores.builder().constant(DType::I64, {std::ssize(numbers)}, numbers.data()), best, 0);
}

}  // namespace

FeatureShape shape_of(const wire::Feature& feature) {
  FeatureShape shape = feature.type().has_image()
                           ? image_shape(feature.type().image(), color_space(feature) == GMILL_COLOR_GRAY ? 1 : 3)
                           : array_shape(feature.type().array());
  auto& [usual, listed] = shape.choices;
  shape.is_flexible = !shape.ranges.empty() || !listed.empty();
  if (!listed.empty() && !usual.empty() && std::ranges::count(listed, usual) == 0) listed.push_back(usual);
  if (!listed.empty() || shape.ranges.empty())
    shape.ranges = covering(listed.empty() ? std::vector(1, usual) : listed, feature.name());
  if (usual.size() != shape.ranges.size()) usual.clear();
  for (const auto [min, max] : shape.ranges)
    expect(min >= 0 && min <= max && max <= any_size.max, "the input '", feature.name(), "' has an impossible size");
  return shape;
}

Description description_of(const wire::Description& model, const std::string& function) {
  const auto found = std::ranges::find_if(model.functions(), [&](const auto& each) { return each.name() == function; });
  if (found != model.functions().end()) return copy_message(*found);
  const auto only = new_message<wire::FunctionDescription>();
  *only->mutable_inputs() = model.inputs();
  *only->mutable_outputs() = model.outputs();
  only->set_predicted_label(model.predicted_label());
  only->set_predicted_scores(model.predicted_scores());
  return only;
}

void apply_description(ModelFunction& function, const wire::FunctionDescription& description) {
  auto next = function.inputs.begin();
  for (const wire::Feature& feature : description.inputs()) {
    const auto found = std::ranges::find(next, function.inputs.end(), feature.name(), &InputPort::name);
    if (found == function.inputs.end()) continue;
    std::rotate(next, found, found + 1);
    InputPort& port = *next++;
    if (feature.type().has_image()) function.declared.images[port.name] = color_space(feature);
    FeatureShape shape = shape_of(feature);
    if (shape.ranges.empty() || (port.shape && port.shape->size() != shape.ranges.size())) continue;
    if (shape.is_flexible || !port.shape) port.shape = shape.ranges;
    function.declared.shapes[port.name] = std::move(shape.choices);
  }
  for (const wire::Feature& feature : description.outputs())
    if (feature.type().has_image()) function.declared.images[feature.name()] = color_space(feature);
}

void put_default_first(std::vector<ModelFunction>& functions, const wire::Description& model) {
  std::ranges::stable_partition(functions, [&](const auto& each) { return each.name == model.default_function(); });
}

void add_classifier(ModelFunction& function, const wire::FunctionDescription& description, const Classes& classes) {
  Names& labels = function.declared.class_labels = classes.labels;
  for (const int64_t number : classes.numbers) labels.push_back(cat(number));
  const int64_t count = std::ssize(labels);
  expect(count > 0, "the classifier has no labels");
  expect(function.tensors.contains(classes.scores), "the classifier has no tensor '", classes.scores, "' of scores");

  const std::string &label = description.predicted_label(), &scores = description.predicted_scores();
  if (!description.outputs().empty()) function.outputs.clear();
  for (const wire::Feature& output : description.outputs()) function.outputs.push_back(output.name());
  function.tensors.insert({label, scores});
  const auto is_predicted = [=](const std::string& name) { return name == label || name == scores; };
  const auto computed = [=, source = classes.scores](Names outputs) {
    std::ranges::replace_if(outputs, is_predicted, source);
    return outputs;
  };
  function.layers = [=, inner = function.layers](const Names& outputs) { return inner(computed(outputs)); };
  function.lower = [=, inner = function.lower](Builder& builder, const NamedTensors& inputs, const Names& outputs) {
    Tensors results = inner(builder, inputs, computed(outputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!is_predicted(outputs[i])) continue;
      const std::optional<int64_t> total = element_count(results[i].shape()).constant();
      expect(total.value_or(0) % count == 0, "the classifier has ", count, " labels for ", total.value_or(0),
             " scores");
      results[i] = lower::reshape_inferring(cast(results[i], DType::F32), {-1, count});
      if (outputs[i] == label) results[i] = best_label(results[i], classes.numbers);
    }
    return results;
  };
}

}  // namespace gmill::coreml
