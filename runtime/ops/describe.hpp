// How profiles and messages call an operator.
#pragma once

#include "runtime/ops/map.hpp"

namespace gmill {

// Its name, with the operations of its program.
inline std::string describe(const Op& op) {
  if (const Map* map = op.as<Map>()) return map->program.empty() ? "Copy" : cat("Map(", describe(map->program), ")");
  const Program* epilogue = op.epilogue();
  return epilogue && !epilogue->empty() ? cat(op.name(), "(", describe(*epilogue), ")") : cat(op.name());
}

}  // namespace gmill
