// Reads a graph file, trusting nothing in it: every node goes through its operator's shape rule again.
#pragma once

#include "runtime/ir/function.hpp"
#include "runtime/system.hpp"

namespace gmill {

// The weights stay where they are, and keep the file alive.
Module read_module(const SharedBytes& file, bool check_weights);

}  // namespace gmill
