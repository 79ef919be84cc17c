// Stretching images, or boxes within them, to a size, and choosing among boxes.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// Where n samples fall on pixels from 0 to e.
enum class Spacing : std::uint8_t {
  FromStart,        // i (e + 1) / n
  Corners,          // i e / (n - 1)
  CornersOrMiddle,  // The same, but a single sample is in the middle.
  Bins,             // (i + 0.5) max(e, 1) / n
  Pixels,           // (i + 0.5) (e + 1) / n - 0.5
};

// These give the last axes of x the `sizes`.
Tensor resize_nearest(Tensor x, const Shape& sizes);
Tensor resize_linear(Tensor x, const Shape& sizes, Spacing spacing);

struct Cropping {
  int64_t height = 1, width = 1;
  Spacing spacing = Spacing::FromStart;
  bool centred = false;      // A box is its centre and its size, or else its first and its last corner.
  bool height_first = true;  // In each of those pairs.
  bool normalized = false;   // 1 stands for the last pixel.
  double scale = 1;
  double outside_value = 0;
};

// [count, n, channels, height, width], from x [batch, channels, rows, columns], boxes [count, 4], and the images
// [count or 1, n] of the batch that each is cut from.
Tensor crop_and_resize(Tensor x, Tensor boxes, Tensor images, const Cropping& cropping);

// `limit` for each of the batch, best first. Unused places have zeros, and an index of -1. Integers are int32.
struct Detections {
  Tensor boxes, scores, indices, counts;
};

// Non-maximum suppression of boxes [batch, n, 4], each a centre and a size, by scores [batch, n, classes]. A box
// belongs to the class that it scores best in. The best box of all is kept even if it is not above `least_score`.
Detections detect(Tensor boxes, Tensor scores, const Dim& limit, Tensor overlap, Tensor least_score, bool per_class);

}  // namespace gmill::lower
