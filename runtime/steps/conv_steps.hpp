// The ways to run a convolution.
#pragma once

#include <optional>

#include "runtime/ops/conv.hpp"

namespace gmill {

// As a matrix product that gathers its taps. Its vectors run along the result's channels, or else, if `planar`, along
// its last axis.
std::unique_ptr<Step> make_product_conv(const Conv& op, bool planar, StepSetup& setup);

// A depthwise convolution, or with a reduction a pool, on operands whose channels have unit stride.
std::unique_ptr<Step> make_window_step(const std::vector<Window>& windows, const Program& epilogue,
                                       std::optional<Reduction> reduction, StepSetup& setup);

}  // namespace gmill
