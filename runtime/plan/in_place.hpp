// Lets a stream update a state where it lies, when most of it stays the same.
#pragma once

#include "runtime/plan/placement.hpp"

namespace gmill {

// Whether an input and an output, which lie alike, can share their memory and so save a copy. If they can, it drops
// the copies that would change nothing.
bool share_memory(PlacedFunction& placed, int input_buffer, int output_buffer);

}  // namespace gmill
