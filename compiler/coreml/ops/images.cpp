// Resizing, sampling and boxes. Images have their height and width last.
#include "compiler/coreml/ops/operations.hpp"
#include "compiler/lower/boxes.hpp"
#include "compiler/lower/sampling.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::ops {
namespace {

Spacing spacing_of(const Call& n) {
  return n.choice<Spacing>("sampling_mode", {{"default", Spacing::FromStart},
                                             {"strict_align_corners", Spacing::Corners},
                                             {"align_corners", Spacing::CornersOrMiddle},
                                             {"offset_corners", Spacing::Bins},
                                             {"unalign_corners", Spacing::Pixels}});
}

Shape target_sizes(const Call& n) { return {n.positive("target_size_height", 1), n.positive("target_size_width", 1)}; }

// A size of 0 keeps the input's.
Tensor resize_to(const Call& n) {
  const Tensor x = n.x();
  const Shape shape = to_sizes(n["shape"]);
  const int64_t count = n.positive("resized_dims");
  expect(count <= std::ssize(shape) && count <= x.rank(), "its resized_dims cannot be ", count);
  const bool from_data = !n.builder().known_dims(n["shape"]);
  Shape sizes(shape.end() - count, shape.end());
  for (int i = 0; i < count; ++i)
    if (from_data || sizes[i] == 0) sizes[i] = sizes[i] + is_equal(sizes[i], 0) * x.size(i - static_cast<int>(count));
  const bool nearest = n.choice<bool>("interpolation_mode", {{"linear", false}, {"nearest_neighbor", true}});
  return nearest ? resize_nearest(x, sizes) : resize_linear(x, sizes, spacing_of(n));
}

Tensor upsample(const Call& n, const Resizing& resizing) {
  const Tensor x = n.x();
  expect_rank_from(x, 2, "the input");
  const std::vector axes{resized_by_about(x, x.rank() - 2, n.real("scale_factor_height", 1)),
                         resized_by_about(x, x.rank() - 1, n.real("scale_factor_width", 1))};
  return resize(x, axes, resizing);
}

Tensor upsample_bilinear(const Call& n) {
  const Sampling sampling = n.flag("align_corners", true)        ? Sampling::AlignCorners
                            : n.flag("half_pixel_centers", true) ? Sampling::HalfPixel
                                                                 : Sampling::Asymmetric;
  return upsample(n, {.interpolation = Interpolation::Linear, .sampling = sampling});
}

// The points are [batch, height, width, 2], each as x and then y.
Tensor sample_points(const Call& n, Tensor points) {
  const Tensor x = n.x();
  expect_rank(x, 4, "the input");
  expect_rank(points, 4, "the coordinates");
  const auto to_unit = n.choice<Tensor (*)(Tensor)>("coordinates_mode",
                                                    {{"unnormalized", nullptr},
                                                     {"normalized_minus_one_to_one", [](Tensor at) { return at; }},
                                                     {"normalized_zero_to_one", [](Tensor at) { return at * 2 - 1; }}});
  Tensors coordinates;
  for (const int axis : {2, 3}) {
    const Tensor given = index(cast(points, x.dtype()), 3, 3 - axis);
    coordinates.push_back(to_unit ? to_pixels(to_unit(given), x.size(axis), n.flag("align_corners")) : given);
  }
  const GridSampling sampling{n.choice<Interpolation>("sampling_mode", {{"bilinear", Interpolation::Linear},
                                                                        {"nearest", Interpolation::Nearest}}),
                              n.choice<Outside>("padding_mode", {{"constant", Outside::Zeros},
                                                                 {"border", Outside::Border},
                                                                 {"reflection", Outside::Reflection},
                                                                 {"symmetric", Outside::Reflection}}),
                              n.text("padding_mode", "") == "reflection"};
  const double fill = sampling.outside == Outside::Zeros ? n.real("padding_value", 0) : 0;
  const Tensor images = positions(n.builder(), x.size(0), 0, 3);
  return shifted(move_axis(sample_at(shifted(x, -fill), images, coordinates, sampling), 3, 1), fill);
}

Tensor affine(const Call& n) {
  expect_rank(n["transform_matrix"], 2, "the matrices");
  const Shape sizes{n.positive("output_height"), n.positive("output_width")};
  return sample_points(n, affine_grid(split_axis(n["transform_matrix"], 1, 2), sizes, n.flag("align_corners")));
}

Tensor crop_boxes(const Call& n, Tensor boxes, Tensor images) {
  const auto [centred, height_first] =
      n.choice<std::pair<bool, bool>>("box_coordinate_mode", {{"corners_height_first", {false, true}},
                                                              {"corners_width_first", {false, false}},
                                                              {"center_size_height_first", {true, true}},
                                                              {"center_size_width_first", {true, false}}});
  return crop_and_resize(n.x(), boxes, images,
                         {.height = n.positive("target_height", 1),
                          .width = n.positive("target_width", 1),
                          .spacing = spacing_of(n),
                          .centred = centred,
                          .height_first = height_first,
                          .normalized = n.flag("normalized_coordinates"),
                          .scale = n.real("spatial_scale", 1),
                          .outside_value = n.real("pad_value", 0)});
}

Tensor crop_resize(const Call& n) {
  if (n.has("boxes")) {
    const Tensor images = n.has("box_indices") ? n["box_indices"] : iota(n.builder(), n["boxes"].size(0));
    return squeeze(crop_boxes(n, n["boxes"], along(images, 0, 2)), {1});
  }
  expect_rank(n["roi"], 5, "the regions");
  const Tensor regions = merge_axes(n["roi"], 1, 5);
  if (regions.size(1) == 5) return crop_boxes(n, slice(regions, 1, 1, 4), slice(regions, 1, 0, 1));
  return crop_boxes(n, regions, positions(n.builder(), n.x().size(0), 1, 2));
}

// From iOS 17 on, which has no score_threshold, the boxes run along the last axis.
Values suppress(const Call& n) {
  for (const char* operand : {"boxes", "scores"}) expect_rank(n[operand], 3, "each of the boxes and the scores");
  const auto turned = [&](Tensor x) { return n.has("score_threshold") ? x : swap_axes(x, 1, 2); };
  const Tensor least_score = n.builder().scalar(DType::F32, n.real("score_threshold", -infinity));
  const Detections kept = detect(turned(n["boxes"]), turned(n["scores"]), n.positive("max_boxes"), n["iou_threshold"],
                                 least_score, n.flag("per_class_suppression"));
  return {turned(kept.boxes), turned(kept.scores), kept.indices, kept.counts};
}

constexpr Operation table[] = {
    {"affine", affine},
    {"crop_resize", crop_resize},
    {"non_maximum_suppression", suppress},
    {"resample", [](const Call& n) { return sample_points(n, n["coordinates"]); }},
    {"resize", resize_to},
    {"resize_bilinear", [](const Call& n) { return resize_linear(n.x(), target_sizes(n), spacing_of(n)); }},
    {"resize_nearest_neighbor", [](const Call& n) { return resize_nearest(n.x(), target_sizes(n)); }},
    {"upsample_bilinear", upsample_bilinear},
    {"upsample_nearest_neighbor",
     [](const Call& n) { return upsample(n, {.sampling = Sampling::Asymmetric, .rounding = Rounding::Down}); }},
};

}  // namespace

Operations image_operations() { return table; }

}  // namespace gmill::coreml::ops
