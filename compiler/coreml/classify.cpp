#include "compiler/coreml/classify.hpp"

#include <algorithm>

#include "compiler/import/protobuf.hpp"

namespace gmill::coreml {
namespace {

const mil::Binding& operand(const mil::Operation& operation, const std::string& name) {
  const auto found = operation.inputs().find(name);
  expect(found != operation.inputs().end() && found->second.bindings_size() == 1, "classify has no ", name);
  return found->second.bindings(0);
}

void add_labels(const mil::Value& value, Classes& classes) {
  const mil::TensorValue& tensor = value.immediate().tensor();
  std::ranges::copy(tensor.strings().values(), std::back_inserter(classes.labels));
  std::ranges::copy(tensor.longs().values(), std::back_inserter(classes.numbers));
  std::ranges::copy(tensor.ints().values(), std::back_inserter(classes.numbers));
  for (const mil::Value& item : value.immediate().list().values()) add_labels(item, classes);
}

std::optional<Classes> take_classifier(mil::Block& block) {
  auto& operations = *block.mutable_operations();
  const auto classify = std::ranges::find_if(operations, [](const auto& each) { return each.type() == "classify"; });
  if (classify == operations.end()) return std::nullopt;
  Classes classes{.scores = operand(*classify, "probabilities").name()};
  const auto labels = copy_message(operand(*classify, "classes"));
  for (const mil::NamedType& result : classify->outputs())
    std::ranges::replace(*block.mutable_outputs(), result.name(), classes.scores);
  operations.erase(classify);

  add_labels(labels->value(), classes);
  const auto constant = std::ranges::find_if(operations, [&](const mil::Operation& each) {
    return each.outputs_size() == 1 && each.outputs(0).name() == labels->name() && each.attributes().contains("val");
  });
  if (constant != operations.end()) {
    add_labels(constant->attributes().at("val"), classes);
    operations.erase(constant);
  }
  expect(classes.labels.empty() || classes.numbers.empty(), "the labels of classify mix text and numbers");
  return classes;
}

}  // namespace

std::map<std::string, Classes> take_classifiers(mil::Program& program) {
  std::map<std::string, Classes> all;
  for (auto& [name, function] : *program.mutable_functions()) {
    const auto block = function.mutable_blocks()->find(function.opset());
    if (block == function.mutable_blocks()->end()) continue;
    if (std::optional<Classes> classes = take_classifier(block->second)) all[name] = std::move(*classes);
  }
  return all;
}

}  // namespace gmill::coreml
