// Draws a model or a graph in Graphviz's DOT language.
#pragma once

#include "tools/common/compiler.hpp"
#include "tools/common/runner.hpp"

namespace gmill::tools {

// Each layer lies in the box of the first step that computes it. One that needs no step is dashed.
// A compiled graph's layers are fused already, so they come with no steps.
std::string dot_text(const Signature& signature, const std::vector<Layer>& layers, const std::vector<Step>& steps);

}  // namespace gmill::tools
