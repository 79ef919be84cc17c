// New values for the reloadable weights of a graph file.
#pragma once

#include "runtime/graph/graph.hpp"

namespace gmill {

// Counts each name once, since several functions may have it. Null past the last.
const Reloadable* reloadable_at(const Module& module, size_t index);
gmill_tensor describe_tensor(const Reloadable& reloadable);

// A copy of the graph's file, with those weights replaced.
SharedBytes reloaded_file(const Graph& graph, std::span<const gmill_tensor> weights);

}  // namespace gmill
