#include "compiler/lower/shaping.hpp"

#include <algorithm>

#include "compiler/lower/known.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::lower {
namespace {

// Equal factors cancel first, so that the quotient stays simple, and is right when they are zero.
Dim remaining_size(Shape whole, const Shape& taken) {
  Dim divisor = 1;
  for (const Dim& size : taken) {
    const auto match = std::ranges::find(whole, size);
    if (match == whole.end()) {
      divisor = divisor * size;
    } else {
      whole.erase(match);
    }
  }
  return floor_div(element_count(whole), divisor);
}

// Where a bound of a slice falls on an axis of `length`, kept from `low` to `high`.
Dim resolve_bound(const Dim& bound, const Dim& length, const Dim& low, const Dim& high) {
  if (proves_at_most(any_size.max, bound)) return high;
  if (proves_at_most(bound, -any_size.max)) return min(low, high);
  return min(max(bound + length * is_less(bound, 0), low), high);
}

// In the common cases this names the length only once, so that sizes stay simple along a chain of slices.
Dim forward_distance(const Dim& start, const Dim& end, const Dim& length) {
  const Dim last = proves_at_most(any_size.max, end) ? length
                   : proves_at_most(end, -1)         ? length + end
                                                     : resolve_bound(end, length, 0, length);
  if (proves_at_most(0, start)) return max(last - start, 0);
  if (proves_at_most(start, -any_size.max)) return max(last, 0);
  return max(min(last - (start + length * is_less(start, 0)), last), 0);
}

Tensor broadcast_new_axis(Tensor x, int axis, const Dim& count) {
  const Tensor expanded = unsqueeze(x, {axis});
  Shape shape = expanded.shape();
  shape[axis] = count;
  return broadcast_to(expanded, shape);
}

Tensor assign_from(Tensor x, const Shape& starts, Tensor update, int axis) {
  if (axis == std::ssize(starts)) return update;
  const Dim& start = starts[axis];
  const Dim end = start + update.size(axis);
  Tensors parts;
  if (start != 0) parts.push_back(slice(x, axis, 0, start));
  parts.push_back(assign_from(slice(x, axis, start, end - start), starts, update, axis + 1));
  if (end != x.size(axis)) parts.push_back(slice(x, axis, end, x.size(axis) - end));
  return concat(parts, axis);
}

}  // namespace

Tensor swap_axes(Tensor x, int a, int b) {
  Axes order = axis_range(0, x.rank());
  std::swap(order[resolve_axis(a, x.rank())], order[resolve_axis(b, x.rank())]);
  return permute(x, order);
}

Tensor transposed_if(bool asked, Tensor x) {
  return asked && x.rank() > 1 ? swap_axes(x, x.rank() - 2, x.rank() - 1) : x;
}

Tensor move_axis(Tensor x, int from, int to) {
  Axes order = axis_range(0, x.rank());
  std::erase(order, from);
  order.insert(order.begin() + to, from);
  return permute(x, order);
}

Tensor split_axis(Tensor x, int axis, const Dim& outer) {
  Shape shape = x.shape();
  shape[resolve_axis(axis, x.rank())] = floor_div(x.size(axis), outer);
  shape.insert(shape.begin() + axis, outer);
  return reshape(x, shape);
}

Tensor merge_axes(Tensor x, int first, int last) {
  Shape shape = sizes_of(x, 0, first);
  shape.push_back(element_count(sizes_of(x, first, last)));
  return reshape(x, joined(shape, sizes_of(x, last, x.rank())));
}

Tensor as_matrix(Tensor x, int axis) {
  return reshape(x, {element_count(sizes_of(x, 0, axis)), element_count(sizes_of(x, axis, x.rank()))});
}

Tensor with_rank(Tensor x, int rank) { return unsqueeze(x, axis_range(0, rank - x.rank())); }

Tensor reshape_inferring(Tensor x, Shape shape) {
  expect(std::ranges::count(shape, Dim(-1)) <= 1, "the shape ", shape, " has more than one -1");
  if (const auto unknown = std::ranges::find(shape, Dim(-1)); unknown != shape.end()) {
    Shape others = shape;
    std::erase(others, Dim(-1));
    *unknown = remaining_size(x.shape(), others);
    return reshape(x, shape);
  }
  // Which size is -1, if any, may be known only at run time.
  const auto may_be_unknown = [](const Dim& size) { return size.range().min < 0; };
  if (std::ranges::none_of(shape, may_be_unknown)) return reshape(x, shape);
  Dim taken = 1;
  for (const Dim& size : shape) taken = taken * (may_be_unknown(size) ? max(size, -size) : size);
  const Dim rest = floor_div(element_count(x.shape()), taken);
  for (Dim& size : shape) {
    if (may_be_unknown(size)) size = max(size, is_less(size, 0) * rest);
  }
  return reshape(x, shape);
}

Tensor slice_between(Tensor x, int axis, const Dim& start, const Dim& end, const Dim& step) {
  const Dim length = x.size(axis);
  const Dim backward = is_less(step, 0);
  const Dim stride = max(step, -step);
  x.builder().constraints().at_least(stride, 1, "the magnitude of the slice's step");
  const Dim first = resolve_bound(start, length, 0, length - backward);
  const Dim last = resolve_bound(end, length, -backward, length - backward);
  const Dim distance =
      backward == 0 ? forward_distance(start, end, length) : max(select(backward, first - last, last - first), 0);
  return slice(x, axis, max(first, 0), ceil_div(distance, max(stride, 1)), step);
}

Tensor assign(Tensor x, const Shape& starts, Tensor update) { return assign_from(x, starts, update, 0); }

Tensors split(Tensor x, int axis, const Shape& sizes) {
  Tensors parts;
  Dim start = 0;
  for (const Dim& size : sizes) {
    parts.push_back(slice(x, axis, start, size));
    start = start + size;
  }
  x.builder().constraints().equal(start, x.size(axis), "the total size of the parts");
  return parts;
}

Tensor stack(const Tensors& parts, int axis) {
  Tensors expanded;
  for (const Tensor part : parts) expanded.push_back(unsqueeze(part, {axis}));
  return concat(expanded, axis);
}

Tensor interleave(const Tensors& parts, int axis) { return merge_axes(stack(parts, axis + 1), axis, axis + 2); }

Tensor tile(Tensor x, int axis, const Dim& count) {
  return count == 1 ? x : merge_axes(broadcast_new_axis(x, axis, count), axis, axis + 2);
}

Tensor repeat(Tensor x, int axis, const Dim& count) {
  return count == 1 ? x : merge_axes(broadcast_new_axis(x, axis + 1, count), axis, axis + 2);
}

Tensor split_into_runs(Tensor x, int axis, const Dim& length) {
  const Dim runs = ceil_div(x.size(axis), length);
  Shape shape = x.shape();
  shape[axis] = length;
  shape.insert(shape.begin() + axis, runs);
  return reshape(pad(x, axis, 0, runs * length - x.size(axis)), shape);
}

Tensor sliding_windows(Tensor x, int first, const std::vector<Window>& windows) {
  View view = View::identity(x.shape());
  int axis = first;
  for (const Window& window : windows) {
    const Dim count = floor_div(x.size(axis) - window.span(), window.stride) + 1;
    view.axes.at(axis) = {.size = count, .source = axis, .step = window.stride};
    view.axes.push_back({.size = window.size, .source = axis, .step = window.dilation});
    ++axis;
  }
  return x.builder().add(view, {x})[0];
}

Tensor overlapping_frames(Tensor x, int axis, const Dim& length, const Dim& step) {
  View view = View::identity(x.shape());
  view.axes[resolve_axis(axis, x.rank())].size = length;
  view.axes.insert(view.axes.begin() + axis, {max(floor_div(x.size(axis) - length, step) + 1, 0), axis, step});
  return x.builder().add(view, {x})[0];
}

Tensor depth_to_space(Tensor x, int64_t block, BlockOrder order) {
  expect_rank(x, 4, "the input");
  const Dim batch = x.size(0), channels = floor_div(x.size(1), Dim(block) * block);
  const Dim height = x.size(2), width = x.size(3);
  const Tensor blocks = order == BlockOrder::ChannelsInner
                            ? permute(reshape(x, {batch, block, block, channels, height, width}), {0, 3, 4, 1, 5, 2})
                            : permute(reshape(x, {batch, channels, block, block, height, width}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {batch, channels, height * block, width * block});
}

Tensor space_to_depth(Tensor x, int64_t block, BlockOrder order) {
  expect_rank(x, 4, "the input");
  const Dim height = floor_div(x.size(2), block), width = floor_div(x.size(3), block);
  const Tensor blocks = reshape(x, {x.size(0), x.size(1), height, block, width, block});
  const Axes moved = order == BlockOrder::ChannelsInner ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4};
  return merge_axes(permute(blocks, moved), 1, 4);
}

}  // namespace gmill::lower
