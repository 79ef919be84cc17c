// The operators that a graph file can name.
#pragma once

#include <span>
#include <string_view>

namespace gmill {

std::span<const std::string_view> operator_names();

}  // namespace gmill
