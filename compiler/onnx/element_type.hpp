// ONNX's element types.
#pragma once

#include <optional>
#include <string>

#include "kernels/types.hpp"

namespace gmill::onnx {

// Files may hold other codes too.
enum class ElementType : int { Undefined = 0, UInt8 = 2, Int64 = 7 };

struct ElementInfo {
  const char* name = "an unknown type";
  std::optional<DType> dtype;  // What holds it, if anything can.
  int narrow_bits = 0;         // For the integers that are packed several to a byte. We hold each in a byte.
};

ElementInfo info(ElementType type);
// Refuses, by name, all but the types that graphs have.
DType to_dtype(ElementType type);

}  // namespace gmill::onnx
