// From models to a graph: import, optimise, write, open. The caller owns the graph.
#pragma once

#include <span>
#include <string>

#include "compiler/import/source.hpp"

namespace gmill {

gmill_graph* compile(std::vector<Source> sources, const CompileOptions& options);

// `function` picks one of the model's functions, or is null for all.
std::vector<Source> import_model(const ModelFile& model, const char* function, const CompileOptions& options);
gmill_graph* compile_model(const ModelFile& model, const char* function, const CompileOptions& options);

// Its weights stay in the graph, which must outlive it.
Module module_of(const gmill_graph* graph);

// Each name, unless it is null, is for the only function of its graph.
gmill_graph* combine(std::span<const gmill_graph* const> graphs, const char* const* names,
                     const CompileOptions& options);

}  // namespace gmill
