// The operations that can be imported. To add one, write its function and name it in that file's table.
#pragma once

#include <span>

#include "compiler/coreml/ops/call.hpp"
#include "compiler/import/named_import.hpp"

namespace gmill::coreml::ops {

using Operation = NamedImport<Call, Values>;
using Operations = std::span<const Operation>;

Operations compression_operations();
Operations control_operations();
Operations elementwise_operations();
Operations image_operations();
Operations indexing_operations();
Operations layer_operations();
Operations list_operations();
Operations recurrent_operations();
Operations reduction_operations();
Operations shape_operations();
Operations source_operations();

// Null if it is not supported.
const Operation* find_operation(std::string_view type);

}  // namespace gmill::coreml::ops
