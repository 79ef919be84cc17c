// Resizing, sampling at coordinates, and Fourier transforms.
#include "compiler/lower/sampling.hpp"
#include "compiler/lower/resize.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/lower/signal.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/windows.hpp"

namespace gmill::onnx {
namespace {

Interpolation interpolation(const Call& n) {
  return n.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                          {"linear", Interpolation::Linear},
                                          {"bilinear", Interpolation::Linear},
                                          {"cubic", Interpolation::Cubic},
                                          {"bicubic", Interpolation::Cubic}});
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

Tensor sample_grid(const Call& n) {
  const auto outside = n.choice<Outside>(
      "padding_mode", {{"zeros", Outside::Zeros}, {"border", Outside::Border}, {"reflection", Outside::Reflection}});
  return grid_sample(n[0], n[1],
                     {n.has("mode") ? interpolation(n) : Interpolation::Linear, outside, n.flag("align_corners")});
}

Tensor roi_align(const Call& n) {
  const bool half_pixel =
      n.choice<bool>("coordinate_transformation_mode", {{"half_pixel", true}, {"output_half_pixel", false}});
  return align_regions(n[0], n[1], n[2],
                       {.height = n.positive("output_height", 1),
                        .width = n.positive("output_width", 1),
                        .scale = n.real("spatial_scale", 1),
                        .half_pixel = n.opset() >= 16 && half_pixel,
                        .samples = n.integer("sampling_ratio", 0),
                        .maximum = n.choice<bool>("mode", {{"avg", false}, {"max", true}})});
}

Tensor max_roi_pool(const Call& n) {
  const Integers bins = n.integers("pooled_shape");
  expect(bins.size() == 2, "its pooled_shape must be a height and a width, not ", bins);
  return max_pool_regions(n[0], slice(n[1], 1, 1, 4), index(n[1], 1, 0),
                          {bins[0], bins[1], n.real("spatial_scale", 1)});
}

Tensor deform_conv(const Call& n) {
  const std::vector<Window> windows = read_windows(n, sizes_of(n[0], 2, n[0].rank()), sizes_of(n[1], 2, n[1].rank()));
  return deformable_conv(n[0], n[1], n.optional(3), windows, n.positive("group", 1),
                         {n[2], n.optional(4), n.positive("offset_group", 1)});
}

Tensor dft(const Call& n) {
  const int axis = n.optional(2) ? resolve_axis(constant_integers(reshape(n[2], {}), "its axis")[0], n[0].rank())
                                 : n.axis(n.opset() < 20 ? 1 : -2);
  const bool inverse = n.flag("inverse"), one_sided = n.flag("onesided");
  const Dim size = n[0].size(axis), length = n.optional(1)          ? to_size(n[1])
                                             : inverse && one_sided ? (size - 1) * 2
                                                                    : size;
  return fourier_transform(n[0], axis, {length, inverse, one_sided});
}

Tensor stft(const Call& n) {
  const Tensor signal = n[0].rank() == 2 ? unsqueeze(n[0], {2}) : n[0];
  expect_rank(signal, 3, "the signal");
  const Dim step = to_size(n[1]), length = n.optional(2)   ? n[2].size(0)
                                           : n.optional(3) ? to_size(n[3])
                                                           : signal.size(1);
  n.builder().constraints().at_least(step, 1, "the step");
  Tensor frames = widen(overlapping_frames(signal, 1, length, step));
  if (n.optional(2)) frames = frames * along(widen(n[2]), 2, 4);
  return cast(fourier_transform(frames, 2, {.length = length, .one_sided = n.flag("onesided", true)}), n[0].dtype());
}

constexpr Operator table[] = {
    {"AffineGrid", affine_coordinates},
    {"DFT", dft},
    {"DeformConv", deform_conv},
    {"GridSample", sample_grid},
    {"MaxRoiPool", max_roi_pool},
    {"Resize", resize_axes},
    {"RoiAlign", roi_align},
    {"STFT", stft},
    {"Upsample", resize_by_scales<false>},
    {"com.microsoft.GridSample", sample_grid},
};

}  // namespace

Operators sampling_operators() { return table; }

}  // namespace gmill::onnx
