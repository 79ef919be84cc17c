// What a model's description adds to its functions: the shapes of their inputs, images and class labels.
#pragma once

#include "compiler/coreml/function.hpp"
#include "proto/coreml_model.pb.h"

namespace gmill::coreml {

struct FeatureShape {
  std::vector<Range> ranges;
  ShapeChoices choices;
  bool is_flexible = false;
};

// Of an array, or of an image as [1, channels, height, width].
FeatureShape shape_of(const wire::Feature& feature);

using Description = std::shared_ptr<const wire::FunctionDescription>;

// Empty if the model does not describe that function.
Description description_of(const wire::Description& model, const std::string& function);

// Also puts the inputs in the order described.
void apply_description(ModelFunction& function, const wire::FunctionDescription& description);

void put_default_first(std::vector<ModelFunction>& functions, const wire::Description& model);

struct Classes {
  std::string scores;  // The tensor that has one for each class.
  Names labels;
  std::vector<int64_t> numbers;  // The labels instead, if they are numbers.
};

// Adds the outputs that the description predicts: the scores, as [batch, classes], and the best label, as int64
// [batch]. A label that is text is given by its position.
void add_classifier(ModelFunction& function, const wire::FunctionDescription& description, const Classes& classes);

}  // namespace gmill::coreml
