// A bank of filters that are each even or odd about their centre, as the cosines and sines of a Fourier basis are,
// needs half the weights and half the multiplications once the ends of each frame are added and subtracted.
#include <algorithm>
#include <cmath>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/elementwise.hpp"
#include "compiler/passes/filter.hpp"
#include "compiler/passes/rules.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill::rules {
namespace {

// Below these, folding the frames costs more than it saves.
constexpr int64_t min_taps = 64, min_filters = 64;

// How many columns from `first` on are their own mirror image times `sign`, to the last bit of the largest weight.
int64_t mirrored_columns(const std::vector<float>& weights, int64_t columns, int64_t first, float sign) {
  const int64_t taps = std::ssize(weights) / columns;
  for (int64_t column = first; column < columns; ++column) {
    float largest = 0, error = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const float weight = weights[tap * columns + column];
      largest = std::max(largest, std::abs(weight));
      error = std::max(error, std::abs(weight - sign * weights[(taps - 1 - tap) * columns + column]));
    }
    // A sine at the highest frequency is all rounding error, so the column before it gives the scale too.
    for (int64_t tap = 0; tap < taps && column > 0; ++tap)
      largest = std::max(largest, 0x1p-16F * std::abs(weights[tap * columns + column - 1]));
    if (error > 0x1p-23F * largest) return column - first;
  }
  return columns - first;
}

}  // namespace

Tensor fold_symmetric_taps(const Rewriter& rewriter, Tensor y) {
  const std::optional<Filter> filter = filter_of(y);
  if (!filter || y.rank() != 3 || filter->x.size(1) != 1 || !rewriter.may_round()) return {};
  const Window& window = filter->conv.windows[0];
  const int64_t taps = window.size, half = ceil_div(taps, 2), columns = y.size(1).value();
  if (taps < min_taps || columns < min_filters || window.dilation != 1) return {};
  if (!all_elements(filter->weights, [](float number) { return std::isfinite(number); })) return {};
  const std::vector<float> elements = floats_of(filter->weights);
  const int64_t even = mirrored_columns(elements, columns, 0, 1);
  if (even + mirrored_columns(elements, columns, even, -1) < columns) return {};

  const Tensor x = pad(filter->x, 2, window.before, window.after);
  const auto frames = [&](int64_t start, int64_t step) {
    return emit(View{{0, 0, start}, {{y.size(0), 0}, {y.size(2), 2, window.stride}, {half, 2, step}}}, {x});
  };
  // A centre tap is counted twice.
  std::vector<float> shares(half, 1);
  if (taps % 2 == 1) shares.back() = 0.5;
  const Tensor weights = slice(reshape(filter->weights, {taps, columns}), 0, 0, half) *
                         y.builder().constant(DType::F32, {half, 1}, shares.data());
  const Tensor front = frames(0, 1), back = frames(taps - 1, -1);
  const Tensors parts{emit(MatMul{}, {front + back, slice(weights, 1, 0, even)}),
                      emit(MatMul{}, {front - back, slice(weights, 1, even, columns - even)})};
  return permute(concat(parts, 2), {0, 2, 1});
}

}  // namespace gmill::rules
