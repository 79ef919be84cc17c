// What `inspect` says about streaming.
#pragma once

#include "tools/common/runner.hpp"

namespace gmill::tools {

// The states or the timing of a function that can stream. For any other, the outputs that look like states.
void print_streaming(const gmill_graph* graph, const Signature& signature);

}  // namespace gmill::tools
