// Operations that rearrange, join and pad.
#include <algorithm>

#include "compiler/coreml/ops/operations.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::ops {
namespace {

// A size of 0 copies the input's, counting axes from the last.
Tensor reshape_to(const Call& n) {
  const Tensor x = n.x();
  Shape shape = to_sizes(n["shape"], {-1, any_size.max});
  const bool from_data = !n.builder().known_dims(n["shape"]);
  int axis = x.rank() - static_cast<int>(shape.size());
  for (Dim& size : shape) {
    if (size == 0 || (from_data && size.range().min <= 0))
      size = size + is_equal(size, 0) * (axis < 0 ? 1 : x.size(axis));
    ++axis;
  }
  return reshape_inferring(x, shape);
}

Tensor reshape_like(const Call& n) {
  const Tensors models = n.tensors("ref_tensors");
  const int count = static_cast<int>(models.size());
  const Integers begins = n.integers("begins", count, -max_rank), ends = n.integers("ends", count, -any_size.max);
  const Integers to_last = n.integers("end_masks", count, 0);
  Shape shape;
  for (int i = 0; i < count; ++i) {
    const int rank = models[i].rank();
    const auto bound = [&](int64_t at) {
      return static_cast<int>(std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank));
    };
    shape = joined(shape, sizes_of(models[i], bound(begins[i]), to_last[i] != 0 ? rank : bound(ends[i])));
  }
  return reshape(n.x(), shape);
}

Tensor flatten(const Call& n) {
  const int rank = n.x().rank(), axis = n.integer("axis", 1) == rank ? rank : n.axis(rank, 1);
  return as_matrix(n.x(), axis);
}

// Only the axes that had size 1 when the model was converted go.
Tensor drop_axes(const Call& n) {
  const Tensor x = n.x();
  Axes axes = n.axes(x.rank());
  const std::optional<Integers> before = n.value("x").declared, after = n.output_sizes();
  const bool is_declared = before && std::ssize(*before) == x.rank();
  if (!after || std::ssize(*after) + std::ssize(axes) != x.rank())
    std::erase_if(axes, [&](int axis) { return (is_declared ? (*before)[axis] : x.size(axis)) != 1; });
  return squeeze(x, axes);
}

Tensor reverse(const Call& n) {
  Tensor x = n.x();
  for (const int axis : n.axes(x.rank())) x = flip(x, axis);
  return x;
}

Tensor join(const Call& n) {
  const Tensors parts = n.tensors("values");
  if (parts[0].rank() == 0) return stack(parts, 0);
  const int axis = n.axis(parts[0].rank());
  return n.flag("interleave") ? interleave(parts, axis) : concat(parts, axis);
}

Values cut(const Call& n) {
  const int axis = n.axis(n.x().rank());
  const Shape sizes = n.has("split_sizes") ? to_sizes(n["split_sizes"])
                                           : Shape(n.output_count(), floor_div(n.x().size(axis), n.output_count()));
  const Tensors parts = split(n.x(), axis, sizes);
  return {parts.begin(), parts.end()};
}

Tensor tile_axes(const Call& n) {
  const Shape counts = to_sizes(n["reps"]);
  Tensor x = n.x();
  expect(std::ssize(counts) == x.rank(), "it needs a count for each of the ", x.rank(), " axes");
  for (int axis = 0; axis < x.rank(); ++axis) x = tile(x, axis, counts[axis]);
  return x;
}

Tensor pad_last_axes(const Call& n) {
  const Shape amounts = to_sizes(n["pad"], {-any_size.max, any_size.max});
  const auto mode = n.choice<PadMode>(
      "mode", {{"constant", PadMode::Constant}, {"reflect", PadMode::Reflect}, {"replicate", PadMode::Edge}});
  Tensor x = n.x();
  expect(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * x.rank(), "its pad must have two sizes for an axis");
  const Tensor fill = n.builder().scalar(x.dtype(), n.real("constant_val", 0));
  int axis = x.rank() - static_cast<int>(amounts.size() / 2);
  for (size_t i = 0; i < amounts.size(); i += 2) x = pad(x, axis++, amounts[i], amounts[i + 1], mode, fill);
  return x;
}

Tensor crop(const Call& n) {
  expect_rank_from(n.x(), 2, "the input");
  const Integers rows = n.integers("crop_height", 2, 0), columns = n.integers("crop_width", 2, 0);
  const int last = n.x().rank() - 1;
  return pad(pad(n.x(), last - 1, -rows[0], -rows[1]), last, -columns[0], -columns[1]);
}

Tensor space_to_batch(const Call& n) {
  expect_rank(n.x(), 4, "the input");
  const Integers block = n.integers("block_shape", 2, 1), margins = n.integers("paddings", 4, 0);
  const Tensor x = pad(pad(n.x(), 2, margins[0], margins[1]), 3, margins[2], margins[3]);
  const Shape apart{x.size(0), x.size(1), floor_div(x.size(2), block[0]), block[0], floor_div(x.size(3), block[1]),
                    block[1]};
  return merge_axes(permute(reshape(x, apart), {3, 5, 0, 1, 2, 4}), 0, 3);
}

Tensor batch_to_space(const Call& n) {
  expect_rank(n.x(), 4, "the input");
  const Integers block = n.integers("block_shape", 2, 1), margins = n.integers("crops", 4, 0);
  const Tensor apart = permute(split_axis(split_axis(n.x(), 0, block[0]), 1, block[1]), {2, 3, 4, 0, 5, 1});
  const Tensor x = merge_axes(merge_axes(apart, 4, 6), 2, 4);
  return pad(pad(x, 2, -margins[0], -margins[1]), 3, -margins[2], -margins[3]);
}

Tensor frames(const Call& n) {
  return overlapping_frames(n.x(), n.axis(n.x().rank()), n.positive("size"), n.positive("stride", 1));
}

constexpr Operation table[] = {
    {"batch_to_space", batch_to_space},
    {"concat", join},
    {"crop", crop},
    {"depth_to_space",
     [](const Call& n) { return depth_to_space(n.x(), n.positive("block_size"), BlockOrder::ChannelsInner); }},
    {"expand_dims",
     [](const Call& n) {
       return unsqueeze(n.x(), n.axes(n.x().rank() + static_cast<int>(n.integers("axes").size())));
     }},
    {"flatten2d", flatten},
    {"identity", [](const Call& n) { return Values{n.value("x")}; }},
    {"pad", pad_last_axes},
    {"pixel_shuffle",
     [](const Call& n) { return depth_to_space(n.x(), n.positive("upscale_factor"), BlockOrder::ChannelsOuter); }},
    {"pixel_unshuffle",
     [](const Call& n) { return space_to_depth(n.x(), n.positive("downscale_factor"), BlockOrder::ChannelsOuter); }},
    {"reshape", reshape_to},
    {"reshape_like", reshape_like},
    {"reverse", reverse},
    {"shape", [](const Call& n) { return n.builder().from_dims(n.x().shape(), {n.x().rank()}, DType::I32); }},
    {"sliding_windows", frames},
    {"space_to_batch", space_to_batch},
    {"space_to_depth",
     [](const Call& n) { return space_to_depth(n.x(), n.positive("block_size"), BlockOrder::ChannelsInner); }},
    {"split", cut},
    {"squeeze", drop_axes},
    {"stack", [](const Call& n) { return stack(n.tensors("values"), n.axis(n.tensors("values")[0].rank() + 1)); }},
    {"tile", tile_axes},
    {"transpose", [](const Call& n) { return permute(n.x(), resolve_axes(n.integers("perm"), n.x().rank())); }},
};

}  // namespace

Operations shape_operations() { return table; }

}  // namespace gmill::coreml::ops
