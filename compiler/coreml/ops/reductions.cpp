// Reductions, and operations that rank elements.
#include "compiler/lower/reductions.hpp"

#include "compiler/coreml/ops/operations.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::ops {
namespace {

Tensor kept_if_asked(const Call& n, Tensor reduced, const Axes& axes) {
  return n.flag("keep_dims") ? reduced : squeeze(reduced, axes);
}

template <Reducer reducer>
Tensor over_axes(const Call& n) {
  const Axes axes = n.axes(n.x().rank());
  return kept_if_asked(n, reducer(n.x(), axes), axes);
}

template <bool largest>
Tensor extreme(const Call& n) {
  const int axis = n.axis(n.x().rank(), -1);
  return kept_if_asked(n, cast(position_of_extreme(n.x(), axis, largest, false), DType::I32), {axis});
}

Ranked ranked(const Call& n, const std::optional<Dim>& count) {
  const int axis = n.axis(n.x().rank(), -1);
  const Ranked best = top_k(n.x(), axis, count.value_or(n.x().size(axis)), !n.flag("ascending"));
  return {best.values, cast(best.positions, DType::I32)};
}

Values top(const Call& n) {
  const Dim count = n.has("k") ? to_size(n["k"]) : 1;
  const auto [values, positions] = ranked(n, count == -1 ? std::nullopt : std::optional(count));
  return {values, positions};
}

Tensor running_sum(const Call& n) {
  const int axis = n.axis(n.x().rank(), 0);
  return cumulative(Reduction::Sum, n.x(), axis, n.flag("exclusive"), n.flag("reverse"));
}

constexpr Operation table[] = {
    {"argsort", [](const Call& n) { return ranked(n, {}).positions; }},
    {"cumsum", running_sum},
    {"reduce_argmax", extreme<true>},
    {"reduce_argmin", extreme<false>},
    {"reduce_l1_norm", over_axes<l1_norm>},
    {"reduce_l2_norm", over_axes<l2_norm>},
    {"reduce_log_sum", over_axes<log_sum>},
    {"reduce_log_sum_exp", over_axes<log_sum_exp>},
    {"reduce_max", over_axes<max_over>},
    {"reduce_mean", over_axes<mean>},
    {"reduce_min", over_axes<min_over>},
    {"reduce_prod", over_axes<product_over>},
    {"reduce_sum", over_axes<sum>},
    {"reduce_sum_square", over_axes<sum_of_squares>},
    {"topk", top},
};

}  // namespace

Operations reduction_operations() { return table; }

}  // namespace gmill::coreml::ops
