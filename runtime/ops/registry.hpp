// The operators that a graph file can name.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

std::span<const std::string_view> operator_names();

// Throws if the name or an attribute is unknown. Absent attributes keep their defaults.
Op make_op(std::string_view name, std::span<const Attribute> attributes);

}  // namespace gmill
