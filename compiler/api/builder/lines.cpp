// Operations along axes: reductions, ranking and normalisation.
#include <algorithm>

#include "compiler/api/builder/handles.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"

using namespace gmill;
using namespace gmill::building;
using namespace gmill::lower;

namespace {

Tensor extreme_position(Tensor x, const Axes& axes, bool largest) {
  Axes others = axis_range(0, x.rank());
  Shape kept = x.shape();
  for (const int axis : axes) std::erase(others, axis), kept[axis] = 1;
  const int line = static_cast<int>(others.size());
  const Tensor lines = merge_axes(permute(x, joined(others, axes)), line, x.rank());
  return reshape(cast(position_of_extreme(lines, line, largest, false), DType::I32), kept);
}

Tensor reduced(gmill_reduction kind, Tensor x, const Axes& axes) {
  switch (kind) {
    case GMILL_REDUCTION_SUM: return sum(x, axes);
    case GMILL_REDUCTION_PRODUCT: return reduce(Reduction::Product, x, axes);
    case GMILL_REDUCTION_MEAN: return mean(x, axes);
    case GMILL_REDUCTION_MIN: return reduce(Reduction::Min, x, axes);
    case GMILL_REDUCTION_MAX: return reduce(Reduction::Max, x, axes);
    case GMILL_REDUCTION_SUM_OF_SQUARES: return sum_of_squares(x, axes);
    case GMILL_REDUCTION_L1_NORM: return lp_norm(x, axes, 1);
    case GMILL_REDUCTION_L2_NORM: return lp_norm(x, axes, 2);
    case GMILL_REDUCTION_LOG_SUM: return log_sum(x, axes);
    case GMILL_REDUCTION_LOG_SUM_EXP: return log_sum_exp(x, axes);
    case GMILL_REDUCTION_ARG_MIN: return extreme_position(x, axes, false);
    case GMILL_REDUCTION_ARG_MAX: return extreme_position(x, axes, true);
  }
  unknown_kind(kind);
}

// The scale and the bias are left to the caller.
Tensor normalized(gmill_normalization kind, Tensor x, const Axes& axes, double epsilon, Tensor mean, Tensor variance) {
  switch (kind) {
    case GMILL_NORMALIZATION_LAYER: return layer_norm(x, axes, epsilon);
    case GMILL_NORMALIZATION_RMS: return rms_norm(x, axes, epsilon);
    case GMILL_NORMALIZATION_L2: return l2_normalize(x, axes, epsilon);
    case GMILL_NORMALIZATION_INSTANCE: return layer_norm(x, axis_range(2, x.rank()), epsilon);
    case GMILL_NORMALIZATION_CHANNEL: return layer_norm(x, {1}, epsilon);
    case GMILL_NORMALIZATION_BATCH: return (x - mean) * (1 / sqrt(variance + epsilon));
  }
  unknown_kind(kind);
}

}  // namespace

gmill_status gmill_builder_reduce(gmill_builder* builder, gmill_reduction kind, const gmill_value* x, size_t count,
                                  const int64_t* axes, bool keep_axes, gmill_value** result) {
  return build(builder, "reduce", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x);
    const Axes listed = sorted_axes_of(axes, count, input.rank());
    const Tensor kept = reduced(kind, input, listed);
    return keep_axes ? kept : squeeze(kept, listed);
  });
}

gmill_status gmill_builder_cumulative_sum(gmill_builder* builder, const gmill_value* x, int64_t axis, bool exclusive,
                                          bool reverse, gmill_value** result) {
  return build(builder, "cumulative_sum", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x);
    const int line = resolve_axis(axis, input.rank());
    return cumulative(Reduction::Sum, input, line, exclusive, reverse);
  });
}

gmill_status gmill_builder_softmax(gmill_builder* builder, const gmill_value* x, int64_t axis, bool logarithm,
                                   gmill_value** result) {
  return build(builder, "softmax", result, [&](gmill_builder& b) {
    const Tensor input = b.read_floats(x);
    return (logarithm ? log_softmax : softmax)(input, {resolve_axis(axis, input.rank())});
  });
}

gmill_status gmill_builder_top_k(gmill_builder* builder, const gmill_value* x, int64_t axis, int64_t k, bool largest,
                                 gmill_value** elements, gmill_value** positions) {
  return attempt(builder, "top_k", [&](gmill_builder& b) {
    required(elements, "elements") = required(positions, "positions") = nullptr;
    const Tensor input = b.read(x);
    const Ranked best = top_k(input, resolve_axis(axis, input.rank()), bounded(k, 0, "k"), largest);
    *elements = b.hold(best.values);
    *positions = b.hold(cast(best.positions, DType::I32));
  });
}

gmill_status gmill_builder_arg_sort(gmill_builder* builder, const gmill_value* x, int64_t axis, bool descending,
                                    gmill_value** result) {
  return build(builder, "arg_sort", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x);
    const int line = resolve_axis(axis, input.rank());
    return cast(top_k(input, line, input.size(line), descending).positions, DType::I32);
  });
}

gmill_status gmill_builder_normalize(gmill_builder* builder, gmill_normalization kind, const gmill_value* x,
                                     const gmill_normalization_options* options, gmill_value** result) {
  return build(builder, "normalize", result, [&](gmill_builder& b) {
    const gmill_normalization_options& given = checked(options);
    const Tensor input = b.read_floats(x);
    const bool by_channel = kind >= GMILL_NORMALIZATION_INSTANCE, has_moments = kind == GMILL_NORMALIZATION_BATCH;
    if (by_channel) expect_rank_from(input, 2, "the input");
    demand(by_channel == (given.axis_count == 0), by_channel ? "this kind takes no axes" : "this kind needs axes");
    demand(has_moments == (given.mean != nullptr) && has_moments == (given.variance != nullptr),
           "a batch norm needs a mean and a variance, and no other kind takes them");
    demand(given.epsilon >= 0, "epsilon must be 0 or more");

    const auto parameter = [&](const gmill_value* value, const char* role) {
      const Tensor tensor = b.read_optional(value, role, input);
      if (!tensor) return tensor;
      if (by_channel) b.core.constraints().equal(tensor.shape(), {input.size(1)}, cat("the ", role));
      if (!by_channel) b.core.constraints().broadcasts_to(tensor.shape(), input.shape(), cat("the ", role));
      return widen(by_channel ? along(tensor, 1, input.rank()) : tensor);
    };
    const Axes axes = sorted_axes_of(given.axes, given.axis_count, input.rank());
    const Tensor centre = parameter(given.mean, "mean"), spread = parameter(given.variance, "variance");
    Tensor y = normalized(kind, widen(input), axes, given.epsilon, centre, spread);
    if (given.scale) y = y * parameter(given.scale, "scale");
    if (given.bias) y = y + parameter(given.bias, "bias");
    return cast(y, input.dtype());
  });
}
