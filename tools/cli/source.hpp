// Gets the graph that a command works on.
#pragma once

#include <optional>

#include "tools/cli/commands.hpp"
#include "tools/common/api.hpp"

namespace gmill::tools {

GraphHandle compile_source(const SourceOptions& source, const std::optional<std::string>& graph_path);

// Compiles a model in memory, or opens a graph file. The file's extension tells which it is.
GraphHandle open_source(const SourceOptions& source);

}  // namespace gmill::tools
