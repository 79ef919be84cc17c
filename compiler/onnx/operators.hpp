// The operators that can be imported. To add one, write its function in ops/ and name it in that file's table.
#pragma once

#include <span>

#include "compiler/import/named_import.hpp"
#include "compiler/onnx/call.hpp"

namespace gmill::onnx {

// A name outside the standard domain starts with its own, as in "com.microsoft.Gelu".
using Operator = NamedImport<Call, Values>;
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
