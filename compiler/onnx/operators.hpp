// The operators that can be imported. To add one, write its function in ops/ and name it in that file's table.
#pragma once

#include <span>

#include "compiler/onnx/call.hpp"

namespace gmill::onnx {

using namespace lower;  // NOLINT(google-build-using-namespace): the vocabulary in which operators are written

class Operator {
 public:
  // A name outside the standard domain starts with its own, as in "com.microsoft.Gelu".
  constexpr Operator(std::string_view name, Tensor (*import)(const Call&)) : name_(name), one_(import) {}
  constexpr Operator(std::string_view name, Values (*import)(const Call&)) : name_(name), several_(import) {}

  std::string_view name() const { return name_; }
  Values operator()(const Call& call) const { return one_ ? Values{one_(call)} : several_(call); }

 private:
  std::string_view name_;
  Tensor (*one_)(const Call&) = nullptr;
  Values (*several_)(const Call&) = nullptr;
};

using Operators = std::span<const Operator>;

Operators attention_operators();
Operators cast_operators();
Operators control_operators();
Operators elementwise_operators();
Operators fused_attention_operators();
Operators generator_operators();
Operators indexing_operators();
Operators norm_operators();
Operators packing_operators();
Operators product_operators();
Operators quantized_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators sampling_operators();
Operators search_operators();
Operators sequence_operators();
Operators shape_operators();
Operators window_operators();

std::string full_type(const Node& node);
bool is_supported(const Node& node);

// A chain of arithmetic on 16-bit floats stays in float32 from end to end. That is faster than rounding at each node,
// and does not overflow.
Values import_operator(const Scope& scope, const Node& node, const std::string& source, Values inputs);

}  // namespace gmill::onnx
