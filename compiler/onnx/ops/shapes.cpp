// Operators that only move elements, or that tell a tensor's shape.
#include <algorithm>

#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

Tensor required(const Call& n, std::string_view name, size_t input) {
  return n.has(name) ? n.operand(name, input) : n[input];
}

// The axes to which `count` numbers apply, which by default are the first.
Axes listed_axes(const Call& n, size_t input, size_t count) {
  const std::optional<Integers> given = n.constant_operand("axes", input);
  const Axes axes = given ? resolve_axes(*given, n[0].rank()) : axis_range(0, static_cast<int>(count));
  expect(axes.size() == count && std::ssize(axes) <= n[0].rank(), "it has ", count, " numbers for the axes ", axes,
         " of a tensor of rank ", n[0].rank());
  return axes;
}

Tensor shape_of(const Call& n) {
  const int64_t rank = n[0].rank();
  const auto bound = [&](int64_t axis) {
    return static_cast<int>(std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank));
  };
  const Shape sizes = sizes_of(n[0], bound(n.integer("start", 0)), bound(n.integer("end", rank)));
  return n.builder().from_dims(sizes, {std::ssize(sizes)});
}

Tensor reshape_to(const Call& n) {
  const Tensor given = required(n, "shape", 1);
  Shape shape = to_sizes(given, {-1, any_size.max});
  // A size that is read off another shape is 0 only for an empty tensor. Anything else would fail the count.
  const bool from_data = !n.builder().known_dims(given);
  for (int axis = 0; axis < std::ssize(shape) && !n.flag("allowzero"); ++axis) {
    Dim& size = shape[axis];
    if (size == 0 || (from_data && axis < n[0].rank())) size = size + is_equal(size, 0) * n[0].size(axis);
  }
  return reshape_inferring(n[0], shape);
}

Tensor flatten(const Call& n) {
  const int rank = n[0].rank(), axis = n.integer("axis", 1) == rank ? rank : n.axis(1);
  return as_matrix(n[0], axis);
}

// A dynamic axis stays, so long as it does not turn out to be 1.
Tensor squeeze_all(Tensor x) {
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.size(axis) == 1) {
      axes.push_back(axis);
    } else {
      x.builder().constraints().equal(is_equal(x.size(axis), 1), 0, "the count of dynamic axes of size 1 in a Squeeze");
    }
  }
  return squeeze(x, axes);
}

Tensor squeeze_axes(const Call& n) {
  const Integers axes = n.constant_operand("axes", 1).value_or(Integers{});
  return axes.empty() ? squeeze_all(n[0]) : squeeze(n[0], resolve_axes(axes, n[0].rank()));
}

Tensor unsqueeze_axes(const Call& n) {
  const Integers axes = constant_integers(required(n, "axes", 1), "its axes");
  return unsqueeze(n[0], resolve_axes(axes, n[0].rank() + static_cast<int>(axes.size())));
}

Tensor transpose(const Call& n) {
  Axes reversed = axis_range(0, n[0].rank());
  std::ranges::reverse(reversed);
  return permute(n[0], n.has("perm") ? resolve_axes(n.integers("perm"), n[0].rank()) : reversed);
}

Tensor expand(const Call& n) {
  return broadcast_to(n[0], n.builder().constraints().broadcast(n[0].shape(), to_sizes(n[1])));
}

Tensor tile_axes(const Call& n) {
  const Shape counts = to_sizes(n[1]);
  expect(std::ssize(counts) == n[0].rank(), "it needs a count for each of ", n[0].rank(), " axes, not ", counts);
  Tensor x = n[0];
  if (2 * x.rank() > max_rank) {
    for (int axis = 0; axis < x.rank(); ++axis) x = tile(x, axis, counts[axis]);
    return x;
  }
  // One view of all the repeats needs only one copy.
  Shape single, repeated, joined;
  for (int axis = 0; axis < x.rank(); ++axis) {
    single.insert(single.end(), {1, x.size(axis)});
    repeated.insert(repeated.end(), {counts[axis], x.size(axis)});
    joined.push_back(counts[axis] * x.size(axis));
  }
  return reshape(broadcast_to(reshape(x, single), repeated), joined);
}

Tensor join(const Call& n) {
  // Exporters leave empty vectors among tensors of any rank.
  Tensors parts = n.tensors();
  std::erase_if(parts, [](Tensor part) { return part.shape() == Shape{0}; });
  return parts.empty() ? n[0] : concat(parts, resolve_axis(n.integer("axis", 1), parts[0].rank()));
}

Values split_parts(const Call& n) {
  const int axis = n.axis(0);
  const Tensor given = n.operand("split", 1);
  if (given && given.shape() != Shape{0}) return to_values(split(n[0], axis, to_sizes(given)));
  const int64_t count = n.positive("num_outputs", n.output_count());
  expect(count == static_cast<int64_t>(n.output_count()), "it has ", n.output_count(), " outputs, not ", count);
  const Dim length = n[0].size(axis), part = n.opset() >= 18 ? ceil_div(length, Dim(count)) : floor_div(length, count);
  Shape sizes(count, part);
  if (n.opset() >= 18) sizes.back() = length - part * (count - 1);
  return to_values(split(n[0], axis, sizes));
}

Tensor slice_axes(const Call& n) {
  const Shape starts = slice_bounds(required(n, "starts", 1)), ends = slice_bounds(required(n, "ends", 2));
  const Shape steps = n.optional(4) ? slice_bounds(n[4]) : Shape(starts.size(), 1);
  expect(ends.size() == starts.size() && steps.size() == starts.size(), "it needs an end and a step for each start");
  const Axes axes = listed_axes(n, 3, starts.size());
  Tensor x = n[0];
  for (size_t i = 0; i < axes.size(); ++i) x = slice_between(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Tensor pad_axes(const Call& n) {
  const Shape amounts = to_sizes(required(n, "pads", 1), {-any_size.max, any_size.max});
  const Axes axes = listed_axes(n, 3, amounts.size() / 2);
  const auto mode = n.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                               {"edge", PadMode::Edge},
                                               {"reflect", PadMode::Reflect},
                                               {"wrap", PadMode::Wrap}});
  Tensor x = n[0], fill = n.operand("value", 2);
  if (fill) fill = fill.shape() == Shape{0} ? Tensor() : cast(fill, x.dtype());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim &before = amounts[i], &after = amounts[axes.size() + i];
    // A crop may reach into a constant that the other end adds. The other modes repeat only what the crop leaves.
    if (mode == PadMode::Constant) {
      const Dim size = before + x.size(axes[i]) + after;
      x = slice(pad(x, axes[i], max(before, 0), max(after, 0), mode, fill), axes[i], max(-before, 0), size);
    } else {
      x = pad(x, axes[i], before, after, mode);
    }
  }
  return x;
}

Tensor center_crop_pad(const Call& n) {
  const Shape sizes = to_sizes(n[1]);
  const Axes axes = listed_axes(n, 2, sizes.size());
  Tensor x = n[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const Dim kept = min(sizes[i], x.size(axes[i])), before = floor_div(sizes[i] - kept, 2);
    x = pad(slice(x, axes[i], floor_div(x.size(axes[i]) - kept, 2), kept), axes[i], before, sizes[i] - kept - before);
  }
  return x;
}

BlockOrder block_order(const Call& n) {
  return n.choice<BlockOrder>("mode", {{"DCR", BlockOrder::ChannelsInner}, {"CRD", BlockOrder::ChannelsOuter}});
}

constexpr Operator table[] = {
    {"CenterCropPad", center_crop_pad},
    {"Concat", join},
    {"DepthToSpace", [](const Call& n) { return depth_to_space(n[0], n.positive("blocksize"), block_order(n)); }},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Pad", pad_axes},
    {"Reshape", reshape_to},
    {"Shape", shape_of},
    {"Size", [](const Call& n) { return size_as(n.builder(), element_count(n[0].shape())); }},
    {"Slice", slice_axes},
    {"SpaceToDepth", [](const Call& n) { return space_to_depth(n[0], n.positive("blocksize"), block_order(n)); }},
    {"Split", split_parts},
    {"Squeeze", squeeze_axes},
    {"Tile", tile_axes},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze_axes},
};

}  // namespace

Operators shape_operators() { return table; }

}  // namespace gmill::onnx
