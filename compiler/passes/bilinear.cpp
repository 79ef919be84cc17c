#include "compiler/passes/bilinear.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace gmill {
namespace {

// The last point is at infinity, where a polynomial's value is its leading coefficient.
constexpr std::array<double, winograd_points - 1> finite_points{0, 1, -1, 2, -2, 0.5, -0.5};

double power_at(size_t point, int64_t exponent, int64_t count) {
  return point < finite_points.size() ? std::pow(finite_points[point], exponent) : exponent == count - 1 ? 1 : 0;
}

// Filtering is the transpose of multiplying two polynomials by evaluation and interpolation.
Transforms winograd(const Bilinear& method) {
  Transforms matrices;
  for (size_t point = 0; point < winograd_points; ++point) {
    std::array<double, winograd_points> vanishing{1};  // The polynomial that is zero at every other finite point.
    double value = 1;
    for (size_t other = 0; other < finite_points.size(); ++other) {
      if (other == point) continue;
      for (size_t i = vanishing.size(); i-- > 0;)
        vanishing[i] = (i > 0 ? vanishing[i - 1] : 0) - finite_points[other] * vanishing[i];
      if (point < finite_points.size()) value *= finite_points[point] - finite_points[other];
    }
    matrices.input.insert(matrices.input.end(), vanishing.begin(), vanishing.end());
    for (int64_t tap = 0; tap < method.taps; ++tap)
      matrices.filter.push_back(static_cast<float>(power_at(point, tap, method.taps) / value));
  }
  for (int64_t output = 0; output < method.outputs(); ++output)
    for (size_t point = 0; point < winograd_points; ++point)
      matrices.output.push_back(static_cast<float>(power_at(point, output, method.outputs())));
  return matrices;
}

// Points 0 and 1 are the lowest and the highest frequency, which are both real.
Transforms fourier(const Bilinear& method) {
  const int64_t n = method.inputs;
  const auto wave = [&](int64_t point, int64_t position) {
    const int64_t frequency = point == 1 ? n / 2 : point / 2;
    const double angle = 2 * std::numbers::pi * static_cast<double>(frequency * position % n) / static_cast<double>(n);
    return static_cast<float>(point > 1 && point % 2 == 1 ? std::sin(angle) : std::cos(angle));
  };
  Transforms matrices;
  for (int64_t point = 0; point < n; ++point) {
    for (int64_t position = 0; position < n; ++position) matrices.input.push_back(wave(point, position));
    for (const int64_t to : {point & ~1, point | 1}) {
      for (int64_t tap = 0; tap < method.taps; ++tap) {
        const float turned = to == point ? wave(point & ~1, tap) : wave(point | 1, to < point ? tap : -tap);
        matrices.filter.push_back(point > 1 ? turned : to == point ? wave(point, tap) : 0);
      }
    }
  }
  for (int64_t output = 0; output < method.outputs(); ++output)
    for (int64_t point = 0; point < n; ++point)
      matrices.output.push_back(wave(point, output) * (point > 1 ? 2.F : 1.F) / static_cast<float>(n));
  return matrices;
}

}  // namespace

Transforms transforms_of(const Bilinear& method) { return method.block == 1 ? winograd(method) : fourier(method); }

}  // namespace gmill
