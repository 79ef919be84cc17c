// Pools over x [batch, channels, spatial axes], with a window for each spatial axis.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

struct Pooling {
  std::vector<Window> windows;
  // Keeps a last window that runs past the padding, unless it would start after the input's end.
  bool ceil_mode = false;
};

Tensor max_pool(Tensor x, const Pooling& pooling);
// For each window, the least of the int64 `labels`, which have x's shape, among its maxima.
Tensor max_pool_labels(Tensor x, Tensor labels, const Pooling& pooling);
// The part of a window that runs past the padding is never counted.
Tensor average_pool(Tensor x, const Pooling& pooling, bool count_padding);
Tensor lp_pool(Tensor x, const Pooling& pooling, double p);

// Adds up overlapping patches [batch, channels * taps, positions] as [batch, channels, image...].
// `taps` has the size of each window, in place of the window's own.
Tensor fold_patches(Tensor patches, const Shape& image, const Shape& taps, const std::vector<Window>& windows);

}  // namespace gmill::lower
