// The attributes of convolutions and pools, which other families of operators have too.
#pragma once

#include "compiler/onnx/call.hpp"

namespace gmill::onnx {

// One for each spatial axis of x, whose size `taps` gives.
std::vector<Window> read_windows(const Call& n, const Shape& spatial, const Shape& taps);
std::vector<Window> convolution_windows(const Call& n, Tensor x, Tensor weights);
// As AveragePool.
Tensor average_windows(const Call& n, Tensor x);

}  // namespace gmill::onnx
