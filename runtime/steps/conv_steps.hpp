// The ways to run a convolution.
#pragma once

#include <optional>

#include "runtime/ops/conv.hpp"

namespace gmill {

// As a matrix product that gathers its taps. Its vectors run along the result's channels, or else, if `planar`, along
// its last axis.
std::unique_ptr<Step> make_product_conv(const Conv& op, bool planar, StepSetup& setup);

// Winograd's method needs both operands channels-last. It takes over from `direct` at the sizes where it is quicker.
bool may_suit_winograd(const Conv& op, Types inputs);
std::unique_ptr<Step> with_winograd(const Conv& op, std::unique_ptr<Step> direct, StepSetup& setup);

// A depthwise convolution, or with a reduction a pool, on operands whose channels have unit stride.
std::unique_ptr<Step> make_window_step(const std::vector<Window>& windows, const Program& epilogue,
                                       std::optional<Reduction> reduction, StepSetup& setup);

}  // namespace gmill
