// Ways to filter a tile of a signal with fewer multiplications: transform the tile and the filter, multiply them point
// by point, and transform back.
#pragma once

#include <cstdint>
#include <vector>

namespace gmill {

struct Bilinear {
  // A tile of `inputs` positions gives as many points. A point is real, or two together are one complex number.
  int64_t taps, inputs, block;

  int64_t outputs() const { return inputs - taps + 1; }
};

// Row-major.
struct Transforms {
  std::vector<float> input;   // [points, inputs]
  std::vector<float> filter;  // [points / block, block of the input, block of the output, taps]
  std::vector<float> output;  // [outputs, points]
};

// More would cost accuracy.
inline constexpr int64_t winograd_points = 8;

// Winograd's on `winograd_points` for a block of 1. Fourier's, on any even number, for a block of 2.
Transforms transforms_of(const Bilinear& method);

}  // namespace gmill
