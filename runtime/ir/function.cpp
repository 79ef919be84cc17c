#include "runtime/ir/function.hpp"

#include <algorithm>

#include "runtime/ir/size_limit.hpp"

namespace gmill {
namespace {

void check_type(const TensorType& type, Constraints& constraints) {
  if (type.rank() > max_rank) fail(GMILL_UNSUPPORTED, "a tensor has ", type.rank(), " axes; the most is ", max_rank);
  for (const Dim& size : type.shape) constraints.at_least(size, 0, "a size");
  // This only keeps the compiler's arithmetic safe. To derive a stream, it describes tensors that it could never run.
  double count = 1;
  for (const Dim& size : type.shape) count *= static_cast<double>(std::max<int64_t>(size.constant().value_or(1), 1));
  if (count > max_reach)
    fail(GMILL_UNSUPPORTED, "a tensor of shape ", type.shape, " is too large; the most is ", max_elements, " elements");
  expect(type.storage == Storage::Strided || (type.rank() >= 2 && type.dtype == DType::F32), "panels cannot hold ",
         type);
}

void check_exists(const Function& function, ValueId value) {
  expect(value >= 0 && value < std::ssize(function.values), "value ", value, " is used before it is made");
}

void check_argument(const Function& function, ValueId value) {
  check_exists(function, value);
  expect(function.type(value).storage == Storage::Strided, "an argument cannot be packed");
}

ValueId add_value(Function& function, Value value) {
  function.values.push_back(std::move(value));
  return static_cast<ValueId>(function.values.size()) - 1;
}

}  // namespace

ValueId Function::add_input(std::string input_name, TensorType type) {
  check_type(type, constraints);
  const ValueId value = add_value(*this, {std::move(type)});
  check_argument(*this, value);
  inputs.push_back({std::move(input_name), value});
  return value;
}

ValueId Function::add_weight(std::shared_ptr<const Weight> weight) {
  check_type(weight->type, constraints);
  expect(is_static(weight->type.shape) && byte_size(weight->type) == std::ssize(weight->bytes), "a weight of type ",
         weight->type, " cannot have ", weight->bytes.size(), " bytes");
  TensorType type = weight->type;
  return add_value(*this, {std::move(type), -1, std::move(weight)});
}

std::vector<ValueId> Function::add_node(Op op, std::vector<ValueId> operands, std::vector<std::string> sources) {
  for (size_t i = 0; i < operands.size(); ++i) {
    check_exists(*this, operands[i]);
    expect(type(operands[i]).storage == Storage::Strided || op.takes_panels(static_cast<int>(i)), op.name(),
           " does not take packed weights as input ", i);
  }
  if (!sources.empty()) constraints.node = sources.front();
  Results results = op.infer(types(operands), constraints);
  for (const TensorType& result : results) check_type(result, constraints);
  std::vector<ValueId> ids;
  ids.reserve(results.size());
  for (TensorType& result : results)
    ids.push_back(add_value(*this, {std::move(result), static_cast<int>(nodes.size())}));
  nodes.push_back({std::move(op), std::move(operands), ids, std::move(sources)});
  return ids;
}

void Function::add_output(std::string output_name, ValueId value) {
  check_exists(*this, value);
  outputs.push_back({std::move(output_name), value});
}

void Function::set_update(size_t input, ValueId value) {
  check_argument(*this, value);
  const TensorType& old = type(inputs.at(input).value);
  expect(type(value).dtype == old.dtype, "'", inputs[input].name, "' is ", old.dtype, ", but its update is not");
  constraints.equal(type(value).shape, old.shape, cat("the update of '", inputs[input].name, "'"));
  inputs[input].update = value;
}

std::vector<TensorType> Function::types(const std::vector<ValueId>& ids) const {
  std::vector<TensorType> all;
  all.reserve(ids.size());
  for (const ValueId id : ids) all.push_back(type(id));
  return all;
}

const Node* Function::producer(ValueId value) const {
  return values[value].producer < 0 ? nullptr : &nodes[values[value].producer];
}

std::vector<Body> bodies_of(const Op& op) {
  std::vector<Body> bodies;
  for (const Attribute& attribute : op.attributes()) {
    bodies.insert(bodies.end(), attribute.bodies.begin(), attribute.bodies.end());
  }
  return bodies;
}

Op with_bodies(const Op& op, const std::function<Function(Function)>& change) {
  if (bodies_of(op).empty()) return op;
  std::vector<Attribute> attributes = op.attributes();
  for (Attribute& attribute : attributes)
    for (Body& body : attribute.bodies) body = std::make_shared<Function>(change(*body));
  return op.with(attributes);
}

}  // namespace gmill
