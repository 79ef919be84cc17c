// Parsers take text, and files come as bytes.
#pragma once

#include <span>
#include <string_view>

namespace gmill {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace gmill
