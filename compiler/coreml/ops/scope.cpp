#include "compiler/coreml/ops/scope.hpp"

#include "compiler/coreml/ops/blocks.hpp"
#include "compiler/coreml/ops/operations.hpp"

namespace gmill::coreml::ops {
namespace {

// The order of a message's map changes from one parse to the next, and the order of reading decides that of the
// weights.
template <class Item>
std::map<std::string_view, const Item*> by_name(const google::protobuf::Map<std::string, Item>& items) {
  std::map<std::string_view, const Item*> sorted;
  for (const auto& [name, item] : items) sorted.emplace(name, &item);
  return sorted;
}

}  // namespace

void Scope::define(const std::string& name, Value value) {
  if (value.tensor) value.tensor = simplify_(in_working_type(value.tensor));
  values_[name] = std::move(value);
}

Values Scope::import(const mil::Block& block, const Names& outputs) {
  for (const mil::Operation* operation : needed_operations(block, outputs)) {
    if (operation->type() == "const" && values_.contains(name_of(*operation))) continue;
    try {
      import(*operation);
    } catch (const Error& error) {
      fail(error.status(), "operation '", name_of(*operation), "' (", operation->type(), "): ", error.what());
    }
  }
  Values results;
  for (const std::string& name : outputs) results.push_back(find(name));
  return results;
}

Value Scope::find(const std::string& name) const {
  for (const Scope* scope = this; scope; scope = scope->outer_) {
    const auto found = scope->values_.find(name);
    if (found == scope->values_.end()) continue;
    Value value = found->second;
    if (value.tensor) value.tensor = builder_.capture(value.tensor);
    return value;
  }
  fail(GMILL_INVALID_FILE, "nothing makes '", name, "'");
}

Value Scope::read(const mil::Value& literal) const {
  Value value = literals_.read(builder_, literal);
  if (value.tensor) value.tensor = in_working_type(value.tensor);
  return value;
}

std::map<std::string_view, Values> Scope::arguments_of(const mil::Operation& operation) const {
  std::map<std::string_view, Values> arguments;
  for (const auto& [parameter, argument] : by_name(operation.inputs()))
    for (const mil::Binding& binding : argument->bindings())
      arguments[parameter].push_back(binding.has_name() ? find(binding.name()) : read(binding.value()));
  // Constants have their operands here. What other operations keep here only describes them.
  if (operation.type().starts_with("const"))
    for (const auto& [parameter, literal] : by_name(operation.attributes())) arguments[parameter] = {read(*literal)};
  return arguments;
}

void Scope::import(const mil::Operation& operation) {
  const Operation* known = find_operation(operation.type());
  if (!known) fail(GMILL_UNSUPPORTED, "the operation is not supported");
  builder_.set_sources({name_of(operation)});
  Values results = (*known)(Call(*this, operation, arguments_of(operation)));
  expect(operation.outputs_size() <= std::ssize(results), "it has ", results.size(), " outputs, not ",
         operation.outputs_size());
  for (int i = 0; i < operation.outputs_size(); ++i) {
    results[i].declared = declared_sizes(operation.outputs(i).type());
    define(operation.outputs(i).name(), std::move(results[i]));
  }
}

}  // namespace gmill::coreml::ops
