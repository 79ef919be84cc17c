// The elementwise program of an operator: all of a Map, or the epilogue of a product.
#pragma once

#include "runtime/ops/map.hpp"

namespace gmill {

// Null if it has none.
inline const Program* program_of(const Op& op) { return op.as<Map>() ? &op.as<Map>()->program : op.epilogue(); }

inline Op with_program(const Op& op, Program program) {
  if (op.as<Map>()) return Map{std::move(program)};
  Attribute epilogue{"epilogue"};
  AttributeWriter(epilogue).put(program);
  return op.with({&epilogue, 1});
}

}  // namespace gmill
