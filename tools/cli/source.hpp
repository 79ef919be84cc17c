// Gets the graph that a command works on.
#pragma once

#include <filesystem>
#include <optional>

#include "tools/cli/commands.hpp"
#include "tools/common/compiler.hpp"

namespace gmill::tools {

bool names_a_model(const std::filesystem::path& path);

GraphHandle compile_source(const SourceOptions& source, const std::optional<std::string>& graph_path);

std::vector<Layer> layers_of(const SourceOptions& source);

// Compiles a model in memory, or opens a graph file. The file's first bytes tell which it is.
GraphHandle open_source(const SourceOptions& source);

}  // namespace gmill::tools
