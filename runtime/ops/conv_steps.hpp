// The ways to run a convolution.
#pragma once

#include "runtime/ops/conv.hpp"
#include "runtime/steps/weight_matrix.hpp"

namespace gmill {

// As a matrix product that gathers its taps, with a matrix of weights for each group. Its vectors run along the
// result's channels, or else, if `planar`, along its last axis.
std::unique_ptr<Step> make_product_conv(const Conv& op, const WeightMatrix& weights, int64_t groups, bool planar,
                                        StepSetup& setup);

// Winograd's method needs both operands channels-last.
bool may_suit_winograd(const Conv& op, const WeightMatrix& weights, int64_t groups);
// Along the channels: by Winograd's method at the sizes where it is quicker, and otherwise as a product.
std::unique_ptr<Step> make_dense_conv(const Conv& op, const WeightMatrix& weights, int64_t groups, StepSetup& setup);

}  // namespace gmill
