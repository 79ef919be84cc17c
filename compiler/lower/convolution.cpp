#include "compiler/lower/convolution.hpp"

#include "compiler/lower/shaping.hpp"
#include "runtime/ops/conv.hpp"

namespace gmill::lower {
namespace {

// Puts zeros between the taps of `axis`.
Tensor dilate(Tensor weights, int axis, const Window& window) {
  const Tensor spaced = pad(unsqueeze(weights, {axis + 1}), axis + 1, 0, window.dilation - 1);
  return slice(merge_axes(spaced, axis, axis + 2), axis, 0, window.span());
}

// Output q * stride + phase of a transposed convolution sums input q - j times tap j * stride + phase, over j.
// So each phase is an ordinary convolution, through the window that this returns. It is padded to give just the
// values of q that the output needs, or more where that would take negative padding.
Window phase_window(const Window& window) {
  Window phase = window.stride == 1 ? window : Window{.size = ceil_div(window.span(), window.stride)};
  phase.before = max(phase.span() - 1 - floor_div(window.before, window.stride), 0);
  phase.after = max(ceil_div(window.span() - window.after, Dim(window.stride)) - 1, 0);
  return phase;
}

// From [channels, outputs / groups, taps...] to [groups * phases * outputs / groups, channels / groups, taps...].
Tensor phase_weights(Tensor weights, const std::vector<Window>& windows, int64_t groups) {
  Tensor result = split_axis(weights, 0, groups);
  Axes phases, taps;
  int axis = 3;
  for (const Window& window : windows) {
    if (window.stride > 1 && window.dilation > 1) result = dilate(result, axis, window);
    result = flip(split_into_runs(result, axis, window.stride), axis);
    taps.push_back(axis++);
    phases.push_back(axis++);
  }
  result = permute(result, joined(joined({0}, phases), joined({2, 1}, taps)));
  return merge_axes(result, 0, static_cast<int>(phases.size()) + 2);
}

// From [batch, groups * phases * outputs / groups, spatial axes] to [batch, outputs, spatial axes times their strides].
Tensor interleave_phases(Tensor x, const Shape& strides, int64_t groups, const Dim& group_outputs) {
  const int count = static_cast<int>(strides.size());
  const Shape apart = joined(joined({x.size(0), groups}, strides), joined({group_outputs}, sizes_of(x, 2, x.rank())));
  Axes order{0, 1, count + 2};
  Shape shape{x.size(0), group_outputs * groups};
  for (int i = 0; i < count; ++i) {
    order.insert(order.end(), {count + 3 + i, 2 + i});
    shape.push_back(x.size(2 + i) * strides[i]);
  }
  return reshape(permute(reshape(x, apart), order), shape);
}

}  // namespace

Tensor core_weights(Tensor weights, int64_t groups, bool depthwise) {
  const Tensor flat = merge_axes(weights, 2, weights.rank());
  if (depthwise) return permute(flat, {1, 2, 0});
  return merge_axes(permute(split_axis(flat, 0, groups), {0, 3, 2, 1}), 1, 3);
}

Window with_padding(Window window, const Dim& total, ExtraPadding extra) {
  const Dim half = floor_div(total, 2);
  window.before = extra == ExtraPadding::After ? half : total - half;
  window.after = total - window.before;
  return window;
}

Window with_same_padding(const Window& window, const Dim& size, ExtraPadding extra) {
  const Dim covered = (ceil_div(size, Dim(window.stride)) - 1) * window.stride + window.span();
  return with_padding(window, max(covered - size, 0), extra);
}

int spatial_rank(Tensor x) {
  expect_rank_from(x, 3, "the input");
  if (x.rank() > 5) fail(GMILL_UNSUPPORTED, "windows cover at most 3 spatial axes, but the input is ", x.shape());
  return x.rank() - 2;
}

Tensor conv(Tensor x, Tensor weights, Tensor bias, const std::vector<Window>& windows, int64_t groups) {
  expect_rank(weights, spatial_rank(x) + 2, "the weights");
  Constraints& constraints = x.builder().constraints();
  constraints.equal(x.size(1), weights.size(1) * groups, "the number of input channels");
  const Conv op{.windows = windows, .depthwise = groups > 1 && weights.size(0) == groups && weights.size(1) == 1};
  const Tensor matrices = core_weights(exact_float32(weights, "convolution"), groups, op.depthwise);
  Tensor result = x.builder().add(op, {exact_float32(x, "convolution"), matrices})[0];
  if (bias) {
    constraints.equal(bias.shape(), {weights.size(0)}, "the bias");
    result = result + along(cast(bias, DType::F32), 1, x.rank());
  }
  return cast(result, x.dtype());
}

Dim transposed_size(const Window& window, const Dim& size) {
  return (size - 1) * window.stride + window.span() - window.before - window.after;
}

Tensor conv_transpose(Tensor x, Tensor weights, Tensor bias, const std::vector<Window>& windows, int64_t groups) {
  expect_rank(weights, spatial_rank(x) + 2, "the weights");
  std::vector<Window> phase_windows;
  Shape strides;
  for (const Window& window : windows) {
    phase_windows.push_back(phase_window(window));
    strides.emplace_back(window.stride);
  }
  // The bias goes before the phases are interleaved, where it can join the convolution's epilogue.
  if (bias) bias = merge_axes(tile(reshape(bias, {groups, weights.size(1)}), 1, element_count(strides)), 0, 2);
  Tensor result = conv(x, phase_weights(weights, windows, groups), bias, phase_windows, groups);
  result = interleave_phases(result, strides, groups, weights.size(1));
  for (int i = 0; i < std::ssize(windows); ++i) {
    const Dim first = (phase_windows[i].span() - 1 - phase_windows[i].before) * strides[i];
    result = slice(result, 2 + i, windows[i].before - first, transposed_size(windows[i], x.size(2 + i)));
  }
  return result;
}

}  // namespace gmill::lower
