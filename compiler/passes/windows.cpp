// What a convolution's windows can absorb, and what they need not read. These rules run before it has an epilogue.
#include <algorithm>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/passes/filter.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/conv.hpp"

namespace gmill::rules {
namespace {

// A window this long may be a filter that was designed, and padded with zeros, rather than learned.
constexpr int64_t long_window = 16;
// Copying this many elements costs more than the few small steps that avoid it.
constexpr int64_t large_copy = 2048;
constexpr int64_t max_separate_taps = 8;

bool is_zero(Tensor x) { return x.builder().uniform_value(x) == 0.0; }

// Both ends are included.
Range nonzero_taps(Tensor weights, int axis) {
  const Shape shape = weights.shape();
  const int64_t taps = shape[axis].value(), inner = element_count(Shape(shape.begin() + axis + 1, shape.end())).value();
  if (taps < long_window || !is_readable(weights)) return {0, taps - 1};
  Range found{taps, -1};
  const std::vector<float> elements = floats_of(weights);
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    if (elements[i] != 0) found = {std::min(found.min, i / inner % taps), std::max(found.max, i / inner % taps)};
  return found;
}

// The taps that meet more than padding.
Range reaching_taps(const Window& window, const Dim& inputs, const Dim& outputs) {
  return {ceil_div(window.before - (outputs - 1) * window.stride, window.dilation).range().min,
          floor_div(window.before + inputs - 1, window.dilation).range().max};
}

}  // namespace

// A pool cannot do this, since it skips its own padding rather than reading zeros.
Tensor fold_padding(const Rewriter& rewriter, Tensor y) {
  auto conv = producer<Conv>(y);
  std::optional<Parts> parts = conv ? parts_of(conv.inputs[0]) : std::nullopt;
  if (!parts || parts->axis < 2) return {};
  Conv padded = *conv.op;
  Window& window = padded.windows[parts->axis - 2];
  Tensors& rest = parts->tensors;
  const size_t count = rest.size();
  for (; rest.size() > 1 && is_zero(rest.back()); rest.pop_back())
    window.after = window.after + rest.back().size(parts->axis);
  for (; rest.size() > 1 && is_zero(rest.front()); rest.erase(rest.begin()))
    window.before = window.before + rest.front().size(parts->axis);
  const bool is_shared = !rewriter.is_single_use(conv.inputs[0]) || !rewriter.is_single_use(parts->joined);
  if (rest.size() == count || (rest.size() > 1 && is_shared)) return {};
  conv.inputs[0] = concat(rest, parts->axis);
  return emit(padded, conv.inputs);
}

// Channels that are shifted copies of each other, as PyTorch's unfold makes, are the taps of a window.
Tensor fold_unfolding(const Rewriter& /*rewriter*/, Tensor y) {
  const auto conv = producer<Conv>(y);
  const auto merged = conv ? producer<Reshape>(conv.inputs[0]) : Producer<Reshape>();
  if (!merged || !producer<View>(merged.inputs[0]) || conv->depthwise || !has_constant_weights(y)) return {};
  Filter filter = *filter_of(y);
  const int64_t channels = filter.weights.size(-2).value();
  for (const Dim& size : merged.inputs[0].shape()) {
    const int64_t taps = size.constant().value_or(0);
    if (taps < 2 || channels % taps != 0) continue;
    Shape split = filter.x.shape();
    split[1] = floor_div(split[1], taps);
    split.insert(split.begin() + 2, taps);
    const auto unfolded = producer<View>(reshape(merged.inputs[0], split));
    if (!unfolded || unfolded.inputs != inputs_of(merged.inputs[0])) continue;

    View view = *unfolded.op;
    const ViewAxis tap = view.axes[2];
    view.axes.erase(view.axes.begin() + 2);
    const auto position = std::ranges::find(view.axes.begin() + 2, view.axes.end(), tap.source, &ViewAxis::source);
    if (tap.source < 0 || position == view.axes.end() || !proves_at_most(1, position->size)) continue;
    const auto axis = static_cast<int>(position - view.axes.begin());
    Window& window = filter.conv.windows[axis - 2];
    const int64_t stride = position->step.constant().value_or(0), dilation = tap.step.constant().value_or(0);
    if (!is_pointwise(window) || stride < 1 || dilation < 1) continue;
    window = {taps, stride, dilation};
    *position = {(position->size - 1) * stride + window.span(), tap.source};
    filter.x = emit(view, unfolded.inputs);

    Shape rows = filter.weights.shape();
    rows[rows.size() - 2] = channels / taps;
    rows.insert(rows.end() - 1, taps);
    Axes order = row_major(static_cast<int>(rows.size()));
    std::swap(order[axis - 1], order[order.size() - 2]);
    filter.weights = permute(reshape(filter.weights, rows), order);
    return filter.emitted();
  }
  return {};
}

// Drops the taps at either end that are zero, or that only ever meet padding.
Tensor trim_taps(const Rewriter& /*rewriter*/, Tensor y) {
  std::optional<Filter> filter = filter_of(y);
  for (int axis = 2; filter && axis < y.rank(); ++axis) {
    Window& window = filter->conv.windows[axis - 2];
    const Range nonzero = nonzero_taps(filter->weights, axis - 1);
    const Range reaching = reaching_taps(window, filter->x.size(axis), y.size(axis));
    const int64_t first = std::max(nonzero.min, reaching.min), last = std::min(nonzero.max, reaching.max);
    if (first > last || last - first + 1 == window.size) continue;

    const Dim before = window.before - first * window.dilation;
    const Dim after = window.after - (window.size - 1 - last) * window.dilation;
    const Dim start = max(-before, 0), kept = filter->x.size(axis) - start + min(after, 0);
    if (!before.is_constant() || !after.is_constant() || !proves_at_most(1, kept)) continue;
    window = {last - first + 1, window.stride, window.dilation, max(before, 0), max(after, 0)};
    filter->x = slice(filter->x, axis, start, kept);
    filter->weights = slice(filter->weights, axis - 1, first, window.size);
    return filter->emitted();
  }
  return {};
}

// Over a long history and a short chunk, a dilated window reads a few runs. Only those need to be joined.
Tensor join_only_taps(const Rewriter& /*rewriter*/, Tensor y) {
  auto conv = producer<Conv>(y);
  const auto history = conv ? producer<Concat>(conv.inputs[0]) : Producer<Concat>();
  if (!history || history->axis < 2 || is_constant(y)) return {};
  const int axis = history->axis;
  Conv closer = *conv.op;
  Window& window = closer.windows[axis - 2];
  const int64_t run = y.size(axis).constant().value_or(0);
  if (run == 0 || !is_sliding(window)) return {};
  Shape skipped = conv.inputs[0].shape();
  skipped[axis] = (window.size - 1) * (window.dilation - run);
  if (window.size > max_separate_taps || element_count(skipped).typical() < large_copy) return {};

  Tensors runs;
  for (int64_t tap = 0; tap < window.size; ++tap)
    runs.push_back(slice(conv.inputs[0], axis, tap * window.dilation, run));
  window.dilation = run;
  conv.inputs[0] = concat(runs, axis);
  return emit(closer, conv.inputs);
}

}  // namespace gmill::rules
