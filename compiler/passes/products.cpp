// Work that a MatMul or a Conv can take on for nothing. These rules run before products have epilogues.
#include <algorithm>
#include <cmath>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/conv.hpp"

namespace gmill::rules {
namespace {

bool is_finite(float number) { return std::isfinite(number); }

}  // namespace

// (product + bias) * scale, as in a batch norm.
Tensor fold_output_scale(const Rewriter& rewriter, Tensor y) {
  Tensor scaled, scale, product, bias;
  if (!matches(y, (any(scaled) * any(scale, is_constant)) | call(Opcode::Neg, any(scaled)))) return {};
  const auto bare = any(product, has_constant_weights);
  if (!matches(scaled, bare | (bare + any(bias, is_constant)))) return {};
  if (!rewriter.is_single_use(scaled) || !rewriter.is_single_use(product) || !rewriter.may_round()) return {};
  if (!scale) scale = y.builder().scalar(DType::F32, -1);

  const Op op = op_of(product);
  Tensor channels = on_axes(scale, product.shape(), {channel_axis(op, product.rank())});
  if (!channels || !all_elements(channels, is_finite)) return {};
  const Tensor x = inputs_of(product)[0], weights = inputs_of(product)[1];
  if (op.as<Conv>()) channels = reshape(channels, {weights.size(0), 1, weights.size(2)});
  const Tensor folded = emit(op, {x, weights * channels});
  return bias ? folded + bias * scale : folded;
}

Tensor fold_input_scale(const Rewriter& rewriter, Tensor y) {
  if (!has_constant_weights(y) || !rewriter.may_round()) return {};
  const Tensors inputs = inputs_of(y);
  Tensor x;
  double scale = 0;
  if (!matches(inputs[0], any(x) * number(scale)) || !std::isfinite(scale)) return {};
  // Weights that others share would be stored twice.
  if (!rewriter.is_single_use(inputs[0]) || !rewriter.is_single_use(inputs[1])) return {};
  return emit(op_of(y), {x, inputs[1] * scale});
}

// Only after a product: elsewhere, a model may add and subtract a large number in order to round.
Tensor merge_biases(const Rewriter& rewriter, Tensor y) {
  Tensor product, inner, first, second;
  const auto bare = any(product, is_bare_product), shift = any(second, is_constant);
  const auto biased = any(inner) & (bare + any(first, is_constant));
  if (matches(y, bare - shift)) return product + -second;
  if (!matches(y, (biased + shift) | (biased - shift)) || !rewriter.is_single_use(inner) || !rewriter.may_round())
    return {};
  return product + (opcode_of(y) == Opcode::Add ? first + second : first - second);
}

// A sum of one term is a multiplication, which can join its neighbours in one step.
Tensor multiply_if_shallow(const Rewriter& /*rewriter*/, Tensor y) {
  if (!is_bare_product(y)) return {};
  const Tensor x = inputs_of(y)[0], weights = inputs_of(y)[1];
  if (weights.size(-2) != 1) return {};
  const auto conv = producer<Conv>(y);
  if (!conv) return x * weights;
  if (weights.size(0) != 1 || !std::ranges::all_of(conv->windows, is_pointwise)) return {};
  Shape channels(y.rank() - 1, 1);
  channels[0] = y.size(1);
  return x * reshape(weights, channels);
}

}  // namespace gmill::rules
