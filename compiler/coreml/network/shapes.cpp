// Layers that rearrange a tensor.
#include <algorithm>

#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/known.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::layers {
namespace {

int64_t number(const Call& n) { return n.parameters<nn::Number>().value(); }
const Numbers& numbers(const Call& n) { return n.parameters<nn::Numbers>().values(); }
Axes axes_of(const Numbers& given, int rank) { return resolve_axes({given.begin(), given.end()}, rank); }

Axes sorted(Axes axes) {
  std::ranges::sort(axes);
  return axes;
}

// At least one, and all of one type.
Tensors parts(const Call& n) {
  const DType dtype = n[0].dtype();
  const bool agree = std::ranges::all_of(n.inputs, [&](Tensor x) { return x.dtype() == dtype; });
  return agree ? n.inputs : as_numbers(n.inputs);
}

Tensor shape(const Call& n) { return n.builder().from_dims(n[0].shape(), {n[0].rank()}); }

Tensor reshape_rank5(const Call& n) {
  const auto& p = n.parameters<nn::NumbersAndOptions>();
  const Tensor x = n[0];
  expect_rank(x, 5, "the input");
  Shape shape = to_shape(p.values());
  expect(shape.size() == 3 || shape.size() == 4, "its shape has ", shape.size(), " sizes");
  if (shape.size() == 3) shape.insert(shape.begin(), x.size(0));
  shape.insert(shape.begin() + 1, x.size(1));
  if (p.a() == 0) return reshape_inferring(x, shape);
  std::rotate(shape.begin() + 2, shape.begin() + 3, shape.end());
  return move_axis(reshape_inferring(move_axis(x, 2, 4), shape), 4, 2);
}

Tensor flatten(const Call& n) {
  const int channels = n.axis(channel_axis);
  const Tensor x = number(n) == 0 ? n[0] : move_axis(n[0], channels, channels + 2);
  return unsqueeze(merge_axes(x, channels, x.rank()), {channels + 1, channels + 2});
}

Tensor flatten_to_matrix(const Call& n) {
  return as_matrix(n[0], number(n) == n[0].rank() ? n[0].rank() : n.axis(number(n)));
}

Tensor reshape_keeping_rank(const Call& n) {
  Shape shape = to_shape(numbers(n));
  expect_rank(n[0], static_cast<int>(shape.size()), "the input");
  for (int axis = 0; axis < n[0].rank(); ++axis)
    if (shape[axis] == 0) shape[axis] = n[0].size(axis);
  return reshape_inferring(n[0], shape);
}

Tensor reshape_static(const Call& n) { return reshape_inferring(n[0], to_shape(numbers(n))); }
Tensor reshape_dynamic(const Call& n) { return reshape_inferring(n[0], n.sizes(1, {-1, any_size.max})); }

Tensor expand(const Call& n) {
  const Numbers& axes = numbers(n);
  return unsqueeze(n[0], sorted(axes_of(axes, n[0].rank() + axes.size())));
}

Tensor drop_axes(const Call& n) {
  const auto& p = n.parameters<nn::NumbersAndOptions>();
  const Tensor x = n[0];
  const bool takes_all = p.a() != 0;
  Axes axes = takes_all ? axis_range(0, x.rank()) : sorted(axes_of(p.values(), x.rank()));
  std::erase_if(axes, [&](int axis) { return x.size(axis) != 1 && (takes_all || x.size(axis).is_constant()); });
  return squeeze(x, axes);
}

// The batch is not among the axes that it numbers.
Tensor permute_rank5(const Call& n) {
  Axes order = axes_of(numbers(n), 4);
  if (order.empty()) return n[0];
  expect(order.size() == 4, "it must order four axes");
  for (int& axis : order) axis += axis > 0;
  order.insert(order.begin() + 1, 1);
  expect_rank(n[0], 5, "the input");
  return permute(n[0], order);
}

Tensor transpose(const Call& n) {
  const Axes order = axes_of(numbers(n), n[0].rank());
  expect_rank(n[0], static_cast<int>(order.size()), "the input");
  return permute(n[0], order);
}

Tensor reorganize(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  expect(p.b() >= 1 && p.b() <= any_size.max, "its block has size ", p.b());
  const BlockOrder order =
      option(p.a(), {BlockOrder::ChannelsInner, BlockOrder::ChannelsInner, BlockOrder::ChannelsOuter});
  return on_images(n[0], [&](Tensor x) { return (p.a() == 0 ? space_to_depth : depth_to_space)(x, p.b(), order); });
}

Tensor concat_rank5(const Call& n) {
  return concat(parts(n), n.axis(n.parameters<nn::Concat>().along_sequence() ? sequence_axis : channel_axis));
}

Tensor concat_any(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  const int axis = n.axis(p.a());
  return p.b() != 0 ? interleave(parts(n), axis) : concat(parts(n), axis);
}

Tensors split_evenly(const Call& n, int axis) {
  const int count = n.layer.outputs_size();
  return split(n[0], axis, Shape(count, floor_div(n[0].size(axis), count)));
}

Tensors split_any(const Call& n) {
  const auto& p = n.parameters<nn::Split>();
  const int axis = n.axis(p.axis());
  return p.sizes().empty() ? split_evenly(n, axis) : split(n[0], axis, to_shape(p.sizes()));
}

Tensor tile_axes(const Call& n) {
  const Shape counts = n.sizes_or(1, numbers(n));
  Tensor x = with_rank(n[0], std::max(n[0].rank(), static_cast<int>(counts.size())));
  int axis = x.rank() - static_cast<int>(counts.size());
  for (const Dim& count : counts) x = tile(x, axis++, count);
  return x;
}

Tensor reverse(const Call& n) {
  Tensor x = n[0];
  const Numbers& flags = numbers(n);
  for (int axis = 0; axis < flags.size(); ++axis)
    if (flags[axis] != 0) x = flip(x, n.axis(axis));
  return x;
}

Tensor windows(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  expect(p.b() >= 1 && p.c() >= 1, "its size and its step must be positive");
  return overlapping_frames(n[0], n.axis(p.a()), p.b(), p.c());
}

Dim bound(const Dim& given) {
  return given.is_constant() ? std::clamp<int64_t>(given.value(), INT32_MIN, INT32_MAX) : given;
}

Tensor slice_image(const Call& n) {
  const auto& p = n.parameters<nn::Slice>();
  const int axis = n.axis(option(p.axis(), {channel_axis, height_axis, width_axis}));
  return slice_between(n[0], axis, bound(p.start()), bound(p.end()), bound(p.step()));
}

// The inputs after the first stand for the parameters.
Tensor slice_axes(const Call& n) {
  const auto& p = n.parameters<nn::SliceND>();
  Tensor x = n[0];
  const auto list = [&](size_t input, const Numbers& fixed, int64_t otherwise) {
    Shape all = n.sizes_or(input, fixed, {INT32_MIN, INT32_MAX});
    all.resize(x.rank(), otherwise);  // coremltools writes five of each by default.
    return all;
  };
  const Shape starts = list(1, p.starts(), 0), ends = list(2, p.ends(), INT32_MAX), steps = list(3, p.steps(), 1);
  const Shape from_edge = list(4, p.start_masks(), 0), to_edge = list(5, p.end_masks(), 0);
  const Shape drops = list(6, p.squeeze_masks(), 0);
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto is_set = [&](const Shape& mask) { return fixed_size(mask[axis], "a mask") != 0; };
    const Dim backward = is_less(steps[axis], 0), start = bound(starts[axis]);
    if (is_set(drops)) {
      x = index(x, axis, is_set(from_edge) ? 0 : start + is_less(start, 0) * x.size(axis));
      continue;
    }
    x = slice_between(x, axis, is_set(from_edge) ? select(backward, INT32_MAX, 0) : start,
                      is_set(to_edge) ? select(backward, INT32_MIN, INT32_MAX) : bound(ends[axis]), bound(steps[axis]));
  }
  return x;
}

Tensor slice_by_size(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  return slice(n[0], n.axis(p.c()), to_size(n[1]), p.b());
}

Tensor repeat_sequence(const Call& n) { return tile(n[0], n.axis(sequence_axis), std::max<int64_t>(number(n), 1)); }
Tensor stack_parts(const Call& n) { return stack(parts(n), resolve_axis(number(n), n[0].rank() + 1)); }

constexpr Kind table[] = {
    {300, "reshape", reshape_rank5},
    {301, "flatten", flatten},
    {310, "permute", permute_rank5},
    {320, "concat", concat_rank5},
    {330, "split", [](const Call& n) { return split_evenly(n, n.axis(channel_axis)); }},
    {340, "sequenceRepeat", repeat_sequence},
    {345, "reorganizeData", reorganize},
    {350, "slice", slice_image},
    {600, "copy", [](const Call& n) { return n[0]; }},
    {920, "tile", tile_axes},
    {925, "stack", stack_parts},
    {960, "reverse", reverse},
    {975, "splitND", split_any},
    {980, "concatND", concat_any},
    {985, "transpose", transpose},
    {995, "sliceStatic", slice_axes},
    {1000, "sliceDynamic", slice_axes},
    {1005, "slidingWindows", windows},
    {1065, "getShape", shape},
    {1100, "broadcastToLike", [](const Call& n) { return broadcast_to(n[0], n[1].shape()); }},
    {1105, "broadcastToStatic", [](const Call& n) { return broadcast_to(n[0], to_shape(numbers(n))); }},
    {1110, "broadcastToDynamic", [](const Call& n) { return broadcast_to(n[0], n.sizes(1)); }},
    {1120, "squeeze", drop_axes},
    {1125, "expandDims", expand},
    {1130, "flattenTo2D", flatten_to_matrix},
    {1135, "reshapeLike", [](const Call& n) { return reshape(n[0], n[1].shape()); }},
    {1140, "reshapeStatic", reshape_static},
    {1145, "reshapeDynamic", reshape_dynamic},
    {1150, "rankPreservingReshape", reshape_keeping_rank},
    {1470, "sliceBySize", slice_by_size},
};

}  // namespace

Kinds shape_kinds() { return table; }

}  // namespace gmill::coreml::layers
