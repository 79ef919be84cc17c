// From a model to a graph: import, optimise, write, open.
#pragma once

#include <string>

#include "compiler/options.hpp"

namespace gmill {

// `function` picks one of the model's functions, or is null for all. The caller owns the graph.
gmill_graph* compile_file(const std::string& path, const char* function, const CompileOptions& options);

}  // namespace gmill
