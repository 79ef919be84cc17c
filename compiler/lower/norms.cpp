#include "compiler/lower/norms.hpp"

#include "compiler/lower/activations.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/lines.hpp"

namespace gmill::lower {
namespace {

Tensor any_softmax(Tensor x, const Axes& axes, bool logarithm) {
  const Tensor v = widen(x);
  if (v.dtype() == DType::F32) return cast(x.builder().add(Softmax{.axes = axes, .log = logarithm}, {v})[0], x.dtype());
  const Tensor lowered = v - reduce(Reduction::Max, v, axes);
  if (!logarithm) return exp(lowered) / sum(exp(lowered), axes);
  // The ones that the peaks give are summed apart, or a small remainder would vanish beside them.
  const Tensor peaks = cast(equal(lowered, 0), v.dtype());
  return lowered - log1p(sum(exp(lowered) - peaks, axes) + (sum(peaks, axes) - 1));
}

// Whether a scale or a bias has one element for each position of a line, as the core operator takes them.
bool spans_line(Tensor parameter, Tensor x, const Axes& axes) {
  const int first = x.rank() - static_cast<int>(axes.size());
  return !parameter || (axes == axis_range(first, x.rank()) && parameter.shape() == sizes_of(x, axes));
}

Tensor affine(Tensor x, Tensor scale, Tensor bias) {
  for (const Tensor parameter : {scale, bias}) {
    if (parameter) x.builder().constraints().broadcasts_to(parameter.shape(), x.shape(), "the scale or bias");
  }
  if (scale) x = x * cast(scale, x.dtype());
  return bias ? x + cast(bias, x.dtype()) : x;
}

Tensor normalize(Tensor x, const Axes& axes, double epsilon, bool centred, Tensor scale, Tensor bias) {
  Builder& builder = x.builder();
  Tensor v = widen(x);
  if (v.dtype() != DType::F32 || axes.empty()) {
    if (centred) v = v - mean(v, axes);
    return affine(v / sqrt(mean(v * v, axes) + epsilon), scale, bias);
  }
  const Norm norm{.axes = axes, .epsilon = static_cast<float>(epsilon), .centred = centred};
  if (!scale || !spans_line(scale, x, axes) || !spans_line(bias, x, axes)) {
    return affine(builder.add(norm, {v})[0], scale, bias);
  }
  if (!bias) bias = full(builder, DType::F32, scale.shape(), 0);
  return builder.add(norm, {v, cast(scale, DType::F32), cast(bias, DType::F32)})[0];
}

// Aligns a parameter's first axis with the channels of x.
Tensor per_channel(Tensor parameter, Tensor x) {
  Shape shape = parameter.shape();
  shape.resize(std::max(parameter.rank(), x.rank() - 1), 1);
  return reshape(parameter, shape);
}

}  // namespace

Tensor softmax(Tensor x, const Axes& axes) { return any_softmax(x, axes, false); }
Tensor log_softmax(Tensor x, const Axes& axes) { return any_softmax(x, axes, true); }

Tensor hardmax(Tensor x, int axis) {
  const Tensor position = positions(x.builder(), x.size(axis), axis, x.rank());
  return cast(equal(position, position_of_extreme(x, axis, true, false)), x.dtype());
}

Tensor layer_norm(Tensor x, const Axes& axes, double epsilon, Tensor scale, Tensor bias) {
  return normalize(x, axes, epsilon, true, scale, bias);
}

Tensor rms_norm(Tensor x, const Axes& axes, double epsilon, Tensor scale) {
  return normalize(x, axes, epsilon, false, scale, {});
}

Tensor instance_norm(Tensor x, double epsilon, Tensor scale, Tensor bias) {
  expect_rank_from(x, 2, "the input");
  const Tensor normal = layer_norm(x, axis_range(2, x.rank()), epsilon);
  return cast(affine(normal, per_channel(scale, x), per_channel(bias, x)), x.dtype());
}

Tensor group_norm(Tensor x, const Dim& groups, double epsilon, Tensor scale, Tensor bias) {
  expect_rank_from(x, 2, "the input");
  const Tensor grouped = split_axis(x, 1, groups);
  const Tensor normal = reshape(layer_norm(grouped, axis_range(2, grouped.rank()), epsilon), x.shape());
  return cast(affine(normal, per_channel(scale, x), per_channel(bias, x)), x.dtype());
}

Tensor batch_norm(Tensor x, double epsilon, Tensor scale, Tensor bias, Tensor mean, Tensor variance) {
  const Tensor v = widen(x);
  const Tensor factor = cast(scale, v.dtype()) / sqrt(cast(variance, v.dtype()) + epsilon);
  const Tensor offset = cast(bias, v.dtype()) - cast(mean, v.dtype()) * factor;
  return cast(affine(v, per_channel(factor, x), per_channel(offset, x)), x.dtype());
}

Tensor lp_normalize(Tensor x, int axis, double p) {
  // Dividing by the largest magnitude first keeps the powers from overflowing or vanishing.
  const Tensor v = widen(x);
  const Tensor largest = reduce(Reduction::Max, abs(v), {axis});
  const Tensor unit = v / where(both(less(0, largest), less(largest, infinity)), largest, 1);
  const Tensor norm = lp_norm(unit, {axis}, p);
  return cast(unit / where(equal(norm, 0), 1, norm), x.dtype());
}

Tensor l2_normalize(Tensor x, const Axes& axes, double epsilon) { return x / sqrt(sum_of_squares(x, axes) + epsilon); }

Tensor local_response_norm(Tensor x, int64_t size, double alpha, double beta, double bias) {
  expect_rank_from(x, 2, "the input");
  const Tensor v = widen(x);
  const Tensor squares = sliding_windows(pad(v * v, 1, (size - 1) / 2, size / 2), 1, {Window{.size = size}});
  const Tensor energy = squeeze(sum(squares, {x.rank()}), {x.rank()});
  return cast(v * map(Opcode::Pow, {energy * (alpha / static_cast<double>(size)) + bias, -beta}), x.dtype());
}

}  // namespace gmill::lower
