// Convolutions of x [batch, channels, spatial axes], with a window for each spatial axis. The bias is optional.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// The end of an axis that takes the larger half of an odd padding.
enum class ExtraPadding : std::uint8_t { After, Before };

// `window`, with `total` divided between its ends.
Window with_padding(Window window, const Dim& total, ExtraPadding extra);
// `window`, padded so that an input of `size` gives size / stride outputs, rounded up.
Window with_same_padding(const Window& window, const Dim& size, ExtraPadding extra);
// Refuses more spatial axes than the core operators take.
int spatial_rank(Tensor x);

// From [outputs, channels / groups, taps...] to the matrices that Conv takes.
Tensor core_weights(Tensor weights, int64_t groups, bool depthwise);

// The weights are [outputs, channels / groups, taps...].
Tensor conv(Tensor x, Tensor weights, Tensor bias, const std::vector<Window>& windows, int64_t groups);

// The weights are [channels, outputs / groups, taps...]. A window's padding is cropped from the output, and here it may
// be negative, which extends the output.
Tensor conv_transpose(Tensor x, Tensor weights, Tensor bias, const std::vector<Window>& windows, int64_t groups);
// The size that an input of `size` gives.
Dim transposed_size(const Window& window, const Dim& size);

}  // namespace gmill::lower
