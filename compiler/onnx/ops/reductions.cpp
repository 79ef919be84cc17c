// Reductions and losses.
#include "compiler/lower/reductions.hpp"

#include <algorithm>

#include "compiler/lower/indexing.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

template <Reducer reducer>
Tensor over_axes(const Call& n) {
  Axes axes = resolve_axes(n.constant_operand("axes", 1).value_or(Integers{}), n[0].rank());
  if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = axis_range(0, n[0].rank());
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  const Tensor result = reducer(n[0], axes);
  return n.flag("keepdims", true) ? result : squeeze(result, axes);
}

Axes spatial_axes(const Call& n) { return axis_range(2, n[0].rank()); }

Tensor total(Tensor x) { return reshape(sum(x, axis_range(0, x.rank())), {}); }

Tensor likelihood_loss(const Call& n, Tensor log_probabilities) {
  const Tensor labels = cast(n[1], DType::I64);
  const Tensor ignored = n.has("ignore_index") ? equal(labels, reshape(n.operand("ignore_index", 3), {}))
                                               : full(n.builder(), DType::Bool, labels.shape(), 0);
  const Tensor classes = where(ignored, 0, labels);
  const Tensor picked = squeeze(gather_elements(widen(log_probabilities), unsqueeze(classes, {1}), 1), {1});
  const Tensor weights =
      where(ignored, 0, n.optional(2) ? gather(widen(n[2]), classes, 0) : n.builder().scalar(picked.dtype(), 1));
  const Tensor losses = where(ignored, 0, -picked * weights);
  const auto reduction = n.choice<std::optional<Reduction>>(
      "reduction", {{"mean", Reduction::Mean}, {"sum", Reduction::Sum}, {"none", std::nullopt}});
  const Tensor loss = !reduction                    ? losses
                      : reduction == Reduction::Sum ? total(losses)
                                                    : total(losses) / total(weights);
  return cast(loss, n[0].dtype());
}

Values cross_entropy_loss(const Call& n) {
  expect_rank_from(n[0], 2, "the scores");
  const Tensor log_probabilities = log_softmax(n[0], {1});
  return {likelihood_loss(n, log_probabilities), log_probabilities};
}

template <Reduction reduction>
Tensor running(const Call& n) {
  const int axis = resolve_axis(constant_integers(reshape(n[1], {}), "its axis")[0], n[0].rank());
  return cumulative(reduction, n[0], axis, n.flag("exclusive"), n.flag("reverse"));
}

constexpr Operator table[] = {
    {"CumProd", running<Reduction::Product>},
    {"CumSum", running<Reduction::Sum>},
    {"GlobalAveragePool", [](const Call& n) { return mean(n[0], spatial_axes(n)); }},
    {"GlobalLpPool",
     [](const Call& n) { return lp_norm(n[0], spatial_axes(n), static_cast<double>(n.positive("p", 2))); }},
    {"GlobalMaxPool", [](const Call& n) { return reduce(Reduction::Max, n[0], spatial_axes(n)); }},
    {"LogCumSumExp", [](const Call& n) { return cumulative_log_sum_exp(n[0], n.axis(0)); }},
    {"NegativeLogLikelihoodLoss", [](const Call& n) { return likelihood_loss(n, n[0]); }},
    {"ReduceL1", over_axes<l1_norm>},
    {"ReduceL2", over_axes<l2_norm>},
    {"ReduceLogSum", over_axes<log_sum>},
    {"ReduceLogSumExp", over_axes<log_sum_exp>},
    {"ReduceMax", over_axes<max_over>},
    {"ReduceMean", over_axes<mean>},
    {"ReduceMin", over_axes<min_over>},
    {"ReduceProd", over_axes<product_over>},
    {"ReduceSum", over_axes<sum>},
    {"ReduceSumSquare", over_axes<sum_of_squares>},
    {"SoftmaxCrossEntropyLoss", cross_entropy_loss},
};

}  // namespace

Operators reduction_operators() { return table; }

}  // namespace gmill::onnx
