#include "compiler/lower/resize.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/lower/products.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/gather.hpp"

namespace gmill::lower {
namespace {

Tensor real_size(Builder& builder, const Dim& size) { return size_as(builder, size, DType::F64); }
Tensor real_positions(Builder& builder, const Dim& length) { return cast(iota(builder, length), DType::F64); }

// float64 [size]: where each output falls on an input of `length`.
Tensor source_positions(const ResizedAxis& axis, Tensor length, Sampling sampling) {
  Builder& builder = length.builder();
  const Tensor i = real_positions(builder, axis.size), size = real_size(builder, axis.size);
  const auto centres = [&] { return (i + 0.5) * axis.from / axis.to; };
  const auto corners = [&] { return i * (length - 1) / maximum(size - 1, 1); };
  switch (sampling) {
    case Sampling::HalfPixel: return centres() - 0.5;
    case Sampling::HalfPixelSymmetric: return centres() - 0.5 + (length - size * axis.from / axis.to) * 0.5;
    case Sampling::HalfPixelOrFirst: return where(less(1, size), centres() - 0.5, 0);
    case Sampling::HalfPixelUnshifted: return centres();
    case Sampling::Asymmetric: return i * axis.from / axis.to;
    case Sampling::AlignCorners: return corners();
    case Sampling::Region: break;
  }
  const Tensor spread = where(less(1, size), corners(), (length - 1) * 0.5);
  return spread * (axis.region_end - axis.region_start) + axis.region_start * (length - 1);
}

Tensor nearest(Tensor position, Rounding rounding) {
  if (rounding == Rounding::HalfDown) return ceil(position - 0.5);
  if (rounding == Rounding::HalfUp) return floor(position + 0.5);
  return rounding == Rounding::Down ? floor(position) : ceil(position);
}

Tensor to_indices(Tensor position, Tensor length) { return cast(clamp(position, 0, length - 1), DType::I32); }

Tensor interpolate(Tensor x, const ResizedAxis& axis, Tensor position, Tensor length, const Resizing& resizing) {
  Builder& builder = x.builder();
  const double radius = resizing.interpolation == Interpolation::Linear ? 1 : 2;
  const Tensor stretch = resizing.antialias ? maximum(axis.from / axis.to, 1) : builder.scalar(DType::F64, 1);
  const Tensor reach = ceil(stretch * radius);
  const Tensor centre = unsqueeze(position, {1});
  const Tensor taps = floor(centre) + (real_positions(builder, to_size(reach) * 2) - reach + 1);

  Tensor weights = filter_weights(abs(taps - centre) / stretch, resizing);
  if (resizing.exclude_outside) weights = where(both(less_equal(0, taps), less(taps, length)), weights, 0);
  if (resizing.exclude_outside || resizing.antialias) {
    const Tensor total = sum(weights, {1});
    weights = weights / where(equal(total, 0), 1, total);
  }
  return weighted_sums(x, axis.axis, to_indices(taps, length), weights);
}

bool changes_nothing(Tensor x, const ResizedAxis& axis, Sampling sampling) {
  Builder& builder = x.builder();
  if (axis.size != x.size(axis.axis)) return false;
  if (sampling == Sampling::Region) {
    return builder.uniform_value(axis.region_start) == 0 && builder.uniform_value(axis.region_end) == 1;
  }
  return axis.to == axis.from || builder.uniform_value(axis.to / axis.from) == 1;
}

}  // namespace

Tensor filter_weights(Tensor distance, const Resizing& resizing) {
  if (resizing.interpolation == Interpolation::Linear) return maximum(1 - distance, 0);
  const double a = resizing.cubic_coefficient;
  const Tensor inner = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Tensor outer = (((distance - 5) * distance + 8) * distance - 4) * a;
  return where(less_equal(distance, 1), inner, where(less(distance, 2), outer, 0));
}

Tensor weighted_sums(Tensor x, int axis, Tensor indices, Tensor weights) {
  if (x.dtype() == DType::F32) {
    return x.builder().add(Resample{.axis = axis}, {x, indices, cast(weights, DType::F32)})[0];
  }
  const Tensor terms = gather(x, indices, axis) * unsqueeze(weights, axis_range(2, x.rank() - axis + 1));
  return squeeze(sum(terms, {axis + 1}), {axis + 1});
}

ResizedAxis resized_to(Tensor x, int axis, const Dim& size) {
  return {.axis = axis, .size = size, .to = real_size(x.builder(), size), .from = real_size(x.builder(), x.size(axis))};
}

ResizedAxis resized_by(Tensor x, int axis, Tensor scale) {
  Builder& builder = x.builder();
  ResizedAxis resized{.axis = axis, .to = cast(scale, DType::F64), .from = builder.scalar(DType::F64, 1)};
  const std::optional<double> known = builder.uniform_value(scale);
  expect(!known || *known > 0, "a scale must be positive");
  // A whole number of these parts scales a symbolic size exactly. Any other product is rounded to float32 first, so
  // that 10 times 0.7 is 7.
  constexpr int64_t parts = 1024;
  const double numerator = known.value_or(0) * parts;
  if (known && numerator == std::floor(numerator) && numerator <= any_size.max) {
    resized.size = floor_div(x.size(axis) * static_cast<int64_t>(numerator), parts);
  } else {
    resized.size = to_size(size_as(builder, x.size(axis), DType::F32) * cast(scale, DType::F32));
  }
  return resized;
}

ResizedAxis resized_by_about(Tensor x, int axis, double scale) {
  const ResizedAxis exact = resized_by(x, axis, x.builder().scalar(DType::F32, scale));
  return scale == std::floor(scale) ? exact : resized_to(x, axis, exact.size);
}

void keep_aspect_ratio(Tensor x, std::vector<ResizedAxis>& axes, Reduction which) {
  if (axes.empty()) return;
  Tensor to = axes[0].to, from = axes[0].from;
  for (const ResizedAxis& axis : axes) {
    const Tensor own = axis.to * from, best = to * axis.from;
    const Tensor better = which == Reduction::Min ? less(own, best) : less(best, own);
    to = where(better, axis.to, to);
    from = where(better, axis.from, from);
  }
  for (ResizedAxis& axis : axes) {
    axis.size = to_size(real_size(x.builder(), x.size(axis.axis)) * to / from + 0.5);
    axis.to = to;
    axis.from = from;
  }
}

Tensor resize(Tensor x, const std::vector<ResizedAxis>& axes, const Resizing& resizing) {
  const bool copies = resizing.interpolation == Interpolation::Nearest;
  const DType real = x.dtype() == DType::F32 || size_of(x.dtype()) <= 2 ? DType::F32 : DType::F64;
  Tensor result = copies ? x : cast(x, real);
  // The last axis costs most for each element, so it goes while the image is smallest.
  std::vector<ResizedAxis> ordered = axes;
  if (!axes.empty() && axes.back().size.typical() > x.size(axes.back().axis).typical()) std::ranges::reverse(ordered);
  for (const ResizedAxis& axis : ordered) {
    if (changes_nothing(x, axis, resizing.sampling)) continue;
    const Tensor length = real_size(x.builder(), x.size(axis.axis));
    const Tensor position = source_positions(axis, length, resizing.sampling);
    result = copies ? gather(result, to_indices(nearest(position, resizing.rounding), length), axis.axis)
                    : interpolate(result, axis, position, length, resizing);
    if (resizing.sampling == Sampling::Region) {
      const Tensor outside = either(less(position, 0), less(length - 1, position));
      result = where(along(outside, axis.axis, x.rank()), resizing.outside_value, result);
    }
  }
  return cast(copies || is_float(x.dtype()) ? result : round(result), x.dtype());
}

Tensor affine_grid(Tensor theta, const Shape& spatial, bool align_corners) {
  expect_rank(theta, 3, "theta");
  Builder& builder = theta.builder();
  const int count = static_cast<int>(spatial.size());
  const Tensor matrices = widen(theta);
  Tensors coordinates;
  for (int axis = count - 1; axis >= 0; --axis) {
    const Tensor i = real_positions(builder, spatial[axis]), size = real_size(builder, spatial[axis]);
    const Tensor unit = align_corners ? i / maximum(size - 1, 1) : (i + 0.5) / size;
    coordinates.push_back(broadcast_to(along(cast(unit * 2 - 1, matrices.dtype()), axis, count), spatial));
  }
  coordinates.push_back(full(builder, matrices.dtype(), spatial, 1));
  const Tensor points = matmul(merge_axes(stack(coordinates, count), 0, count), swap_axes(matrices, 1, 2));
  return cast(reshape(points, joined(joined({theta.size(0)}, spatial), {count})), theta.dtype());
}

}  // namespace gmill::lower
