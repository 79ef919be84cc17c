// Depthwise convolution and pooling, one line of output at a time.
#pragma once

#include <optional>

#include "runtime/ir/op.hpp"

namespace gmill {

// A depthwise convolution, or with a reduction a pool, on operands whose channels have unit stride.
std::unique_ptr<Step> make_window_step(const std::vector<Window>& windows, const Program& epilogue,
                                       std::optional<Reduction> reduction, StepSetup& setup);

}  // namespace gmill
