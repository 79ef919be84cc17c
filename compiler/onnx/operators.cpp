#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

// Which of an operator's float outputs have the type of its float inputs, if those all have one.
enum class SameType : std::uint8_t { All, First, NotAlways };

struct Family {
  Operators (*operators)();
  SameType same_type;
};

constexpr Family families[] = {
    {attention_operators, SameType::All},       {cast_operators, SameType::NotAlways},
    {control_operators, SameType::NotAlways},   {elementwise_operators, SameType::All},
    {fused_attention_operators, SameType::All}, {generator_operators, SameType::NotAlways},
    {indexing_operators, SameType::NotAlways},  // They would be, but a table is better read before it is widened.
    {norm_operators, SameType::First},          {packing_operators, SameType::NotAlways},
    {product_operators, SameType::All},         {quantized_operators, SameType::NotAlways},
    {recurrent_operators, SameType::All},       {reduction_operators, SameType::All},
    {sampling_operators, SameType::All},        {search_operators, SameType::NotAlways},
    {sequence_operators, SameType::NotAlways},  {shape_operators, SameType::All},
    {window_operators, SameType::All},
};

std::pair<const Operator*, SameType> find_operator(const Node& node) {
  const std::string name = full_type(node);
  for (const Family& family : families) {
    for (const Operator& op : family.operators()) {
      if (op.name() == name) return {&op, family.same_type};
    }
  }
  return {};
}

bool is_real(const Value& value) { return value.tensor && is_float(value.tensor.dtype()); }

// The 16-bit type that all the floats among `values` have, if there is one.
std::optional<DType> shared_half_type(const Values& values) {
  std::optional<DType> shared;
  for (const Value& value : values) {
    if (!is_real(value)) continue;
    const DType dtype = value.tensor.dtype();
    if (size_of(dtype) != 2 || shared.value_or(dtype) != dtype) return std::nullopt;
    shared = dtype;
  }
  return shared;
}

}  // namespace

std::string full_type(const Node& node) { return node.domain.empty() ? node.type : cat(node.domain, ".", node.type); }

bool is_supported(const Node& node) { return find_operator(node).first != nullptr; }

Values import_operator(const Scope& scope, const Node& node, const std::string& source, Values inputs) {
  const auto [op, same_type] = find_operator(node);
  if (!op) fail(GMILL_UNSUPPORTED, "the operator is not supported");
  const std::optional<DType> half = shared_half_type(inputs);
  const bool keeps_type = same_type == SameType::All || (same_type == SameType::First && node.outputs.size() == 1);
  if (!half || !keeps_type) return (*op)(Call(scope, node, source, inputs));

  for (Value& input : inputs) {
    if (is_real(input)) input = input.unrounded ? input.unrounded : widen(input.tensor);
  }
  Values results = (*op)(Call(scope, node, source, inputs));
  for (Value& result : results) {
    if (is_real(result)) result.tensor = cast(result.unrounded = result.tensor, *half);
  }
  return results;
}

}  // namespace gmill::onnx
