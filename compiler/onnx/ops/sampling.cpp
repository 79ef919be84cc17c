// Resizing, and sampling at coordinates.
#include "compiler/lower/resize.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

Interpolation interpolation(const Call& n) {
  return n.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                          {"linear", Interpolation::Linear},
                                          {"bilinear", Interpolation::Linear},
                                          {"cubic", Interpolation::Cubic}});
}

Resizing read_resizing(const Call& n) {
  return {.interpolation = interpolation(n),
          .sampling = n.choice<Sampling>("coordinate_transformation_mode",
                                         {{"half_pixel", Sampling::HalfPixel},
                                          {"half_pixel_symmetric", Sampling::HalfPixelSymmetric},
                                          {"pytorch_half_pixel", Sampling::HalfPixelOrFirst},
                                          {"tf_half_pixel_for_nn", Sampling::HalfPixelUnshifted},
                                          {"asymmetric", Sampling::Asymmetric},
                                          {"align_corners", Sampling::AlignCorners},
                                          {"tf_crop_and_resize", Sampling::Region}}),
          .rounding = n.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                          {"round_prefer_ceil", Rounding::HalfUp},
                                                          {"floor", Rounding::Down},
                                                          {"ceil", Rounding::Up}}),
          .cubic_coefficient = n.real("cubic_coeff_a", -0.75),
          .antialias = n.flag("antialias"),
          .exclude_outside = n.flag("exclude_outside"),
          .outside_value = n.real("extrapolation_value", 0)};
}

// Upsample, and Resize before opset 11, whose nearest neighbour rounds up when it shrinks.
template <bool may_shrink>
Tensor resize_by_scales(const Call& n) {
  const Tensors scales = elements_of(n.has("scales") ? n.operand("scales", 1) : n[1], n[0].rank());
  Resizing resizing{.interpolation = interpolation(n), .sampling = Sampling::Asymmetric};
  Tensor x = n[0];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool rounds = may_shrink && resizing.interpolation == Interpolation::Nearest;
    resizing.rounding = rounds && constant_number(scales[axis], "its scales") < 1 ? Rounding::Up : Rounding::Down;
    x = resize(x, {resized_by(x, axis, scales[axis])}, resizing);
  }
  return x;
}

std::vector<ResizedAxis> resized_axes(const Call& n, const Axes& axes) {
  std::vector<ResizedAxis> resized;
  if (!n.optional(3) || n[3].shape() == Shape{0}) {
    const Tensors scales = elements_of(n[2], std::ssize(axes));
    for (size_t i = 0; i < axes.size(); ++i) resized.push_back(resized_by(n[0], axes[i], scales[i]));
    return resized;
  }
  const Shape sizes = to_sizes(n[3]);
  expect(sizes.size() == axes.size(), "it needs a size for each of the axes ", axes, ", not ", sizes);
  for (size_t i = 0; i < axes.size(); ++i) resized.push_back(resized_to(n[0], axes[i], sizes[i]));
  const auto kept = n.choice<std::optional<Reduction>>(
      "keep_aspect_ratio_policy", {{"stretch", {}}, {"not_larger", Reduction::Min}, {"not_smaller", Reduction::Max}});
  if (kept) keep_aspect_ratio(n[0], resized, *kept);
  return resized;
}

Tensor resize_axes(const Call& n) {
  if (n.opset() < 11) return resize_by_scales<true>(n);
  const Resizing resizing = read_resizing(n);
  const Axes axes = n.has("axes") ? resolve_axes(n.integers("axes"), n[0].rank()) : axis_range(0, n[0].rank());
  std::vector<ResizedAxis> resized = resized_axes(n, axes);
  if (resizing.sampling == Sampling::Region) {
    const Tensors bounds = elements_of(cast(n[1], DType::F64), 2 * std::ssize(axes));
    for (size_t i = 0; i < axes.size(); ++i) {
      resized[i].region_start = bounds[i];
      resized[i].region_end = bounds[axes.size() + i];
    }
  }
  return resize(n[0], resized, resizing);
}

Tensor affine_coordinates(const Call& n) {
  const Shape sizes = to_sizes(n[1]);
  expect(sizes.size() > 2, "its size ", sizes, " has no spatial axes");
  return affine_grid(n[0], {sizes.begin() + 2, sizes.end()}, n.flag("align_corners"));
}

constexpr Operator table[] = {
    {"AffineGrid", affine_coordinates},
    {"Resize", resize_axes},
    {"Upsample", resize_by_scales<false>},
};

}  // namespace

Operators sampling_operators() { return table; }

}  // namespace gmill::onnx
