// What goes into an importer, and what comes out.
#pragma once

#include <functional>

#include "compiler/options.hpp"
#include "runtime/ir/function.hpp"

namespace gmill {

struct ModelFile {
  std::string path;                  // Empty for a model in memory.
  std::span<const std::byte> bytes;  // Only for that.
};

// A node of the model, as gmill_layer describes it.
struct Layer {
  std::string name, operation;
  std::vector<std::string> inputs, outputs;
};

// A function that has not been optimised yet.
struct Source {
  Function function;
  // The inputs that stand for reloadable weights, so that no pass relies on their values, and those values.
  std::map<std::string, std::shared_ptr<const Weight>> reloadable;
  // The same model again, with that for CompileOptions::least_length.
  std::function<Function(int64_t least_length)> import_for_length;
  // The model's nodes that give more than constants, each after those that it reads.
  std::vector<Layer> layers;
};

}  // namespace gmill
