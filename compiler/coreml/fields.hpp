// Core ML tells the kind of a model or of a layer by the number of the field that holds it.
#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/import/bytes.hpp"

namespace gmill::coreml {

struct Field {
  uint32_t number = 0;     // 0 if there is none.
  std::string_view bytes;  // As much of it as there is.
};

// The first field of an encoded message that is itself a message, with a number from `first` to `last`.
Field find_field(std::string_view message, uint32_t first, uint32_t last);

}  // namespace gmill::coreml
