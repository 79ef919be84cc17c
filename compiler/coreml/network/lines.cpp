// Products, norms and reductions.
#include <algorithm>

#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/known.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/lower/products.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::layers {
namespace {

Axes axes_from(const Call& n, int first) { return axis_range(n.axis(first), n[0].rank()); }

// [inputs, outputs]
Tensor matrix(const Call& n, const auto& p) {
  return swap_axes(n.weights(p.weights(), {p.outputs(), p.inputs()}), 0, 1);
}

Tensor biased(const Call& n, const auto& p, Tensor x) { return x + n.weights(p.bias(), {p.outputs()}); }

Tensor dense(const Call& n, const auto& p, Tensor x) {
  const Tensor product = matmul(x, matrix(n, p));
  return p.is_biased() ? biased(n, p, product) : product;
}

Tensor as_pixel(Tensor x) { return unsqueeze(x, {x.rank(), x.rank() + 1}); }
Tensor flat_image(const Call& n, Tensor x) { return merge_axes(x, n.axis(channel_axis), x.rank()); }

Tensor inner_product(const Call& n) {
  const auto& p = n.parameters<nn::Dense>();
  return n[0].rank() <= 3 ? dense(n, p, n.real()) : as_pixel(dense(n, p, flat_image(n, n.real())));
}

// The last axis of the positions has size 1.
Tensor embedded(const Call& n, Tensor positions) {
  const auto& p = n.parameters<nn::Dense>();
  const Tensor rows = gather(matrix(n, p), squeeze(positions, {positions.rank() - 1}), 0);
  return p.is_biased() || p.is_biased_nd() ? biased(n, p, rows) : rows;
}

Tensor batched_matmul(const Call& n) {
  const auto& p = n.parameters<nn::MatMul>();
  if (!n.has(1)) return dense(n, p, n.real());
  const Tensor a = n.real(0), b = n.real(1);
  return matmul(transposed_if(p.transpose_a(), a.rank() == 1 ? unsqueeze(a, {0}) : a),
                transposed_if(p.transpose_b(), b.rank() == 1 ? unsqueeze(b, {1}) : b));
}

Tensor dot(const Call& n) {
  const Axes axes = axes_from(n, channel_axis);
  const Tensor a = n.real(0), b = n.real(1), product = sum(a * b, axes);
  return n.parameters<nn::Number>().value() != 0 ? product / (lp_norm(a, axes, 2) * lp_norm(b, axes, 2)) : product;
}

Tensor batchnorm(const Call& n) {
  const auto& p = n.parameters<nn::BatchNorm>();
  const double epsilon = given_or(p.epsilon(), 1e-5);
  const auto vector = [&](const nn::Weights& stored) { return n.weights(stored, {p.channels()}); };
  const Tensor scale = vector(p.scale()), bias = vector(p.bias());
  return on_images(n.real(), [&](Tensor x) {
    if (!p.computes_moments()) return batch_norm(x, epsilon, scale, bias, vector(p.mean()), vector(p.variance()));
    if (p.per_instance()) return instance_norm(x, epsilon, scale, bias);
    return layer_norm(x, {0, 2, 3}, epsilon, along(scale, 1, 4), along(bias, 1, 4));
  });
}

Tensor mean_variance(const Call& n) {
  const auto& p = n.parameters<nn::MeanVariance>();
  const Axes axes = axes_from(n, p.across_channels() ? channel_axis : height_axis);
  const Tensor x = n.real();
  return p.normalizes_variance() ? layer_norm(x, axes, given_or(p.epsilon(), 1e-6)) : x - mean(x, axes);
}

Tensor layer_normalization(const Call& n) {
  const auto& p = n.parameters<nn::LayerNorm>();
  const Shape shape = to_shape(p.shape());
  return layer_norm(n.real(), axes_from(n, -p.shape_size()), given_or(p.epsilon(), 1e-5), n.weights(p.scale(), shape),
                    n.weights(p.bias(), shape));
}

Tensor normalize_length(const Call& n) {
  return l2_normalize(n.real(), axes_from(n, channel_axis), given_or(n.parameters<nn::Scalars>().a(), 1e-6));
}

Tensor local_response(const Call& n) {
  const auto& p = n.parameters<nn::LocalResponse>();
  expect(p.size() >= 1 && p.size() <= any_size.max, "its size is ", p.size());
  return on_images(
      n.real(), [&](Tensor x) { return local_response_norm(x, p.size(), p.alpha(), p.beta(), given_or(p.bias(), 1)); });
}

Tensor position_of_max(Tensor x, const Axes& axes) {
  expect(axes.size() == 1, "it must search along one axis");
  return position_of_extreme(x, axes[0], true, false);
}

Tensor reduce_image(const Call& n) {
  constexpr int64_t sum_of_logs = 3;
  const auto& p = n.parameters<nn::Reduce>();
  const Reducer reducer = option<Reducer>(
      p.kind(), {sum, mean, product_over, sum, sum_of_squares, l1_norm, l2_norm, max_over, min_over, position_of_max});
  const auto [first, count] = option<std::pair<int, int>>(p.axes(), {{-3, 3}, {-2, 2}, {-3, 1}, {-2, 1}, {-1, 1}});
  const Tensor x = p.kind() == sum_of_logs ? log(n.real() + given_or(p.epsilon(), 1e-6)) : n.real();
  return reducer(x, axis_range(n.axis(first), n.axis(first) + count));
}

// `exact` says that it keeps whole numbers whole.
template <Reducer reducer, bool exact = false>
Tensor reduce_axes(const Call& n) {
  const auto& p = n.parameters<nn::NumbersAndOptions>();
  const bool keeps_axes = p.a() != 0, takes_all = p.b() != 0;
  Axes axes = takes_all ? axes_from(n, 0) : resolve_axes({p.values().begin(), p.values().end()}, n[0].rank());
  std::ranges::sort(axes);
  const Tensor result = reducer(exact ? as_numbers({n[0]})[0] : n.real(), axes);
  return keeps_axes ? result : squeeze(result, axes);
}

template <bool largest>
Tensor find_extreme(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  const Tensor positions = position_of_extreme(n.real(), n.axis(p.a()), largest, false);
  return p.b() != 0 ? squeeze(positions, {n.axis(p.a())}) : positions;
}

Tensors top(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  const Ranked best = top_k(n.real(), n.axis(p.a()), n.has(1) ? to_size(n[1]) : p.b(), p.c() == 0);
  return {best.values, best.positions};
}

Tensor sorting_order(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  const int axis = n.axis(p.a());
  return top_k(n.real(), axis, n[0].size(axis), p.b() != 0).positions;
}

Tensor cumulative_sum(const Call& n) {
  const auto& p = n.parameters<nn::Integers>();
  const int axis = n.axis(n.has(1) ? static_cast<int64_t>(constant_number(n[1], "its axis")) : p.a());
  return cumulative(Reduction::Sum, n.real(), axis, p.b() != 0, p.c() != 0);
}

constexpr Kind table[] = {
    {140, "innerProduct", inner_product},
    {150, "embedding", [](const Call& n) { return as_pixel(embedded(n, flat_image(n, n.whole(0)))); }},
    {160, "batchnorm", batchnorm},
    {165, "mvn", mean_variance},
    {170, "l2normalize", normalize_length},
    {175, "softmax", [](const Call& n) { return softmax(n.real(), {n.axis(channel_axis)}); }},
    {180, "lrn", local_response},
    {270, "dot", dot},
    {280, "reduce", reduce_image},
    {950, "softmaxND", [](const Call& n) { return softmax(n.real(), {n.axis(n.parameters<nn::Number>().value())}); }},
    {1015, "topK", top},
    {1020, "argMin", find_extreme<false>},
    {1025, "argMax", find_extreme<true>},
    {1040, "embeddingND", [](const Call& n) { return embedded(n, n.whole(0)); }},
    {1045, "batchedMatmul", batched_matmul},
    {1250, "reduceL1", reduce_axes<l1_norm>},
    {1255, "reduceL2", reduce_axes<l2_norm>},
    {1260, "reduceMax", reduce_axes<max_over, true>},
    {1265, "reduceMin", reduce_axes<min_over, true>},
    {1270, "reduceSum", reduce_axes<sum, true>},
    {1275, "reduceProd", reduce_axes<product_over, true>},
    {1280, "reduceMean", reduce_axes<mean>},
    {1285, "reduceLogSum", reduce_axes<log_sum>},
    {1290, "reduceSumSquare", reduce_axes<sum_of_squares>},
    {1295, "reduceLogSumExp", reduce_axes<log_sum_exp>},
    {1350, "layerNormalization", layer_normalization},
    {1455, "cumSum", cumulative_sum},
    {1461, "argSort", sorting_order},
};

}  // namespace

Kinds line_kinds() { return table; }

}  // namespace gmill::coreml::layers
