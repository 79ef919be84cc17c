// What goes into an importer, and what comes out.
#pragma once

#include "compiler/options.hpp"
#include "runtime/ir/function.hpp"

namespace gmill {

struct ModelFile {
  std::string path;                  // Empty for a model in memory.
  std::span<const std::byte> bytes;  // Only for that.
};

// A function that has not been optimised yet.
struct Source {
  Function function;
  // The inputs that stand for reloadable weights, so that no pass relies on their values, and those values.
  std::map<std::string, std::shared_ptr<const Weight>> reloadable;
};

}  // namespace gmill
