#include "compiler/lower/pooling.hpp"

#include <algorithm>

#include "compiler/lower/indexing.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/pool.hpp"

namespace gmill::lower {
namespace {

// Rounding up is the same as stride - 1 more padding. A window can start within it only if it is a whole span.
std::vector<Window> rounded_windows(const Pooling& pooling) {
  std::vector<Window> windows = pooling.windows;
  if (!pooling.ceil_mode) return windows;
  for (Window& window : windows) window.after = min(window.after + window.stride - 1, window.span() - 1);
  return windows;
}

Tensor pool(Reduction reduction, Tensor x, const std::vector<Window>& windows) {
  return x.builder().add(Pool{.reduction = reduction, .windows = windows}, {exact_float32(x, "pooling")})[0];
}

Tensor padded_windows(Tensor x, const std::vector<Window>& windows, double fill) {
  const Tensor value = x.builder().scalar(x.dtype(), fill);
  int axis = 2;
  for (const Window& window : windows) x = pad(x, axis++, window.before, window.after, PadMode::Constant, value);
  return sliding_windows(x, 2, windows);
}

// How many taps of each window fall on the input or on its declared padding.
Tensor padded_counts(Tensor x, const Pooling& pooling) {
  std::vector<Window> windows = rounded_windows(pooling);
  Shape padded{1, 1};
  Dim taps = 1;
  bool overruns = false;
  for (int i = 0; i < std::ssize(windows); ++i) {
    const Dim counted = min(pooling.windows[i].after, windows[i].after);
    padded.push_back(windows[i].before + x.size(2 + i) + counted);
    windows[i].before = 0;
    windows[i].after = windows[i].after - counted;
    overruns = overruns || windows[i].after != 0;
    taps = taps * windows[i].size;
  }
  if (!overruns) return size_as(x.builder(), taps, DType::F32);
  return pool(Reduction::Sum, full(x.builder(), DType::F32, padded, 1), windows);
}

}  // namespace

Tensor max_pool(Tensor x, const Pooling& pooling) {
  const std::vector<Window> windows = rounded_windows(pooling);
  if (x.dtype() != DType::F64) return cast(pool(Reduction::Max, x, windows), x.dtype());
  const Axes taps = axis_range(x.rank(), 2 * x.rank() - 2);
  return squeeze(reduce(Reduction::Max, padded_windows(x, windows, -infinity), taps), taps);
}

Tensor max_pool_labels(Tensor x, Tensor labels, const Pooling& pooling) {
  constexpr double no_label = 0x1p62;
  const std::vector<Window> windows = rounded_windows(pooling);
  const Axes taps = axis_range(x.rank(), 2 * x.rank() - 2);
  const Tensor v = x.dtype() == DType::F64 ? x : cast(x, DType::F32);
  const Tensor smaller = less(padded_windows(v, windows, -infinity), unsqueeze(max_pool(v, pooling), taps));
  const Tensor candidates = where(smaller, no_label, padded_windows(labels, windows, no_label));
  return squeeze(reduce(Reduction::Min, candidates, taps), taps);
}

Tensor average_pool(Tensor x, const Pooling& pooling, bool count_padding) {
  const auto is_padded = [](const Window& window) { return window.before != 0 || window.after != 0; };
  if (count_padding && std::ranges::any_of(pooling.windows, is_padded)) {
    return cast(pool(Reduction::Sum, x, rounded_windows(pooling)) / padded_counts(x, pooling), x.dtype());
  }
  return cast(pool(Reduction::Mean, x, rounded_windows(pooling)), x.dtype());
}

Tensor lp_pool(Tensor x, const Pooling& pooling, double p) {
  const Tensor total = pool(Reduction::Sum, map(Opcode::Pow, {abs(widen(x)), p}), rounded_windows(pooling));
  return cast(p == 2 ? sqrt(total) : map(Opcode::Pow, {total, 1 / p}), x.dtype());
}

Tensor fold_patches(Tensor patches, const Shape& image, const Shape& taps, const std::vector<Window>& windows) {
  expect_rank(patches, 3, "the input");
  Builder& builder = patches.builder();
  const int count = static_cast<int>(windows.size());
  Shape padded, steps;
  Tensors targets;  // Each is over [taps..., steps...].
  for (int i = 0; i < count; ++i) {
    const Window& window = windows[i];
    padded.push_back(window.before + image[i] + window.after);
    steps.push_back(floor_div(padded[i] - (taps[i] - 1) * window.dilation - 1, window.stride) + 1);
    targets.push_back(positions(builder, taps[i], i, 2 * count) * size_as(builder, window.dilation) +
                      positions(builder, steps[i], count + i, 2 * count) * size_as(builder, window.stride));
  }
  const Shape planes{patches.size(0), floor_div(patches.size(1), element_count(taps))};
  const Tensor apart = reshape(patches, joined(planes, joined(taps, steps)));
  const Tensor updates = permute(apart, joined(axis_range(2, apart.rank()), {0, 1}));
  Tensor result = scatter_at(full(builder, patches.dtype(), joined(padded, planes), 0), targets, updates, Combine::Add);
  for (int i = 0; i < count; ++i) result = slice(result, i, windows[i].before, image[i]);
  return permute(result, joined({count, count + 1}, axis_range(0, count)));
}

}  // namespace gmill::lower
