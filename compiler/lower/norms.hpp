// Softmax and the normalisations. Channels are axis 1, and axes are in increasing order.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

Tensor softmax(Tensor x, const Axes& axes);
Tensor log_softmax(Tensor x, const Axes& axes);
// 1 at the first maximum along `axis`, and 0 elsewhere.
Tensor hardmax(Tensor x, int axis);

// The scale and the bias are optional, and broadcast to x. These two give float32 for the 16-bit floats.
Tensor layer_norm(Tensor x, const Axes& axes, double epsilon, Tensor scale = {}, Tensor bias = {});
Tensor rms_norm(Tensor x, const Axes& axes, double epsilon, Tensor scale = {});

// The scale, the bias and the moments have an element for each channel.
Tensor instance_norm(Tensor x, double epsilon, Tensor scale, Tensor bias);
Tensor group_norm(Tensor x, const Dim& groups, double epsilon, Tensor scale, Tensor bias);
// They may instead have an element for each channel and position.
Tensor batch_norm(Tensor x, double epsilon, Tensor scale, Tensor bias, Tensor mean, Tensor variance);

// x over its norm along `axis`. A line of zeros stays so.
Tensor lp_normalize(Tensor x, int axis, double p);
// x / sqrt(its sum of squares + epsilon).
Tensor l2_normalize(Tensor x, const Axes& axes, double epsilon);
// x / (bias + alpha * the mean square of `size` neighbouring channels) ^ beta.
Tensor local_response_norm(Tensor x, int64_t size, double alpha, double beta, double bias);

}  // namespace gmill::lower
