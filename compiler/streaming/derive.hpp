// Automatic streaming: from an offline function to the step that computes each of its frames once, as soon as it can.
#pragma once

#include "runtime/ir/stream_form.hpp"

namespace gmill::streaming {

// The streamed inputs share one symbol for their length, whose range leaves out short inputs so that sizes are simple.
// `time_axes` is as in the form. The step is not yet optimised.
StreamForm derive_stream(Function offline, const std::vector<int>& time_axes);

}  // namespace gmill::streaming
