// The fused operators of a compiled graph, in the form of a model's layers.
#pragma once

#include "compiler/import/source.hpp"

namespace gmill {

// As gmill_graph_list_layers describes them. No name means the only function.
std::vector<Layer> graph_layers(const gmill_graph* graph, const std::string& function);

}  // namespace gmill
