// Resizing, one axis at a time. Indices and weights are ordinary tensors, which fold away when the sizes are fixed.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

enum class Interpolation : std::uint8_t { Nearest, Linear, Cubic };
enum class Rounding : std::uint8_t { HalfDown, HalfUp, Down, Up };

// Where output position i falls on the input.
enum class Sampling : std::uint8_t {
  HalfPixel,           // (i + 0.5) / scale - 0.5
  HalfPixelSymmetric,  // The same, but centred when the output's size was rounded.
  HalfPixelOrFirst,    // The same as HalfPixel, but a single output reads position 0.
  HalfPixelUnshifted,  // (i + 0.5) / scale
  Asymmetric,          // i / scale
  AlignCorners,        // The first and last outputs fall on the first and last inputs.
  Region,              // They fall on the ends of a region.
};

struct Resizing {
  Interpolation interpolation = Interpolation::Nearest;
  Sampling sampling = Sampling::HalfPixel;
  Rounding rounding = Rounding::HalfDown;  // For Nearest.
  double cubic_coefficient = -0.75;
  bool antialias = false;        // Stretches the filter when shrinking.
  bool exclude_outside = false;  // Drops the taps beyond the edges, instead of repeating the edges.
  double outside_value = 0;      // For the positions of a region that lie beyond the input.
};

// The tensors are float64 scalars.
struct ResizedAxis {
  int axis = 0;
  Dim size;
  // The scale is to / from. Dividing last keeps exact the positions that lie halfway between two inputs.
  Tensor to, from;
  Tensor region_start, region_end;  // As fractions of the axis.
};

// The weight of a tap that lies `distance` pixels away, for linear or cubic interpolation.
Tensor filter_weights(Tensor distance, const Resizing& resizing);
// Resample, for float32 or float64.
Tensor weighted_sums(Tensor x, int axis, Tensor indices, Tensor weights);

ResizedAxis resized_to(Tensor x, int axis, const Dim& size);
// `scale` is a float32 scalar. The size rounds down.
ResizedAxis resized_by(Tensor x, int axis, Tensor scale);
// The same, but a fractional scale only gives the size, from which the true scale follows.
ResizedAxis resized_by_about(Tensor x, int axis, double scale);
// Gives all the axes the least or the greatest of their scales.
void keep_aspect_ratio(Tensor x, std::vector<ResizedAxis>& axes, Reduction which);

Tensor resize(Tensor x, const std::vector<ResizedAxis>& axes, const Resizing& resizing);

// The coordinates [batch, spatial axes, last axis first] to which the matrices `theta` take a grid from -1 to 1.
Tensor affine_grid(Tensor theta, const Shape& spatial, bool align_corners);

}  // namespace gmill::lower
