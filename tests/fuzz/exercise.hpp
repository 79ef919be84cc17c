// Does with a graph what hosts do. Any status is acceptable but an internal error, which aborts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graphmill/stream.h"

// Each target defines this.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);  // NOLINT(readability-identifier-naming)

namespace gmill::fuzz {

// How often an input has been taken all the way: executed, pushed, or read as arrays.
inline int64_t successes = 0;

inline constexpr size_t memory_limit = 16 << 20;

bool succeeds(gmill_status status);
// Caps memory, and starts the clock of the cancel callback that follows.
void set_limits();
bool is_late(void* user);
// Takes the graph, which may be null, and gives libFuzzer's verdict on the input. One that gave no graph is kept out of
// the corpus, which would otherwise fill with inputs that are refused at once.
int exercise(gmill_graph* graph);

}  // namespace gmill::fuzz
