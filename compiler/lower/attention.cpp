#include "compiler/lower/attention.hpp"

#include <cmath>

#include "compiler/lower/indexing.hpp"
#include "compiler/lower/loop.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/lower/products.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/attention.hpp"

namespace gmill::lower {
namespace {

// The part of the scale that is known at compile time.
double scale_of(Tensor q, const AttentionOptions& options) {
  return options.scale.value_or(1 / std::sqrt(q.size(3).constant().value_or(1)));
}

// The queries, times the rest.
Tensor prescaled(Tensor q, const AttentionOptions& options) {
  const Tensor wide = widen(q);
  return options.scale || q.size(3).is_constant() ? wide : wide / sqrt(size_as(q.builder(), q.size(3), wide.dtype()));
}

// [batch, groups, heads in a group, ...], so that shared keys and values broadcast instead of being copied.
Tensor group_heads(Tensor x, const Dim& groups) {
  return x.size(1) == 1 || x.size(1) == groups ? unsqueeze(x, {2}) : split_axis(x, 1, groups);
}

}  // namespace

Tensor split_heads(Tensor x, const Dim& heads) {
  expect_rank(x, 3, "an input whose heads are joined");
  return swap_axes(split_axis(x, 2, heads), 1, 2);
}

Tensor merge_heads(Tensor x) { return merge_axes(swap_axes(x, 1, 2), 2, 4); }

Tensor repeat_heads(Tensor x, const Dim& heads) {
  return x.size(1) == heads ? x : repeat(x, 1, floor_div(heads, x.size(1)));
}

Tensor restrict_mask(Tensor mask, Tensor visible, DType dtype) {
  return where(visible, mask ? mask : visible.builder().scalar(dtype, 0), -infinity);
}

AttentionScores attention_scores(Tensor q, Tensor k, const AttentionOptions& options) {
  Builder& builder = q.builder();
  AttentionScores scores;
  scores.product =
      matmul(prescaled(q, options), swap_axes(repeat_heads(widen(k), q.size(1)), 2, 3)) * scale_of(q, options);
  scores.capped = options.softcap > 0 ? tanh(scores.product / options.softcap) * options.softcap : scores.product;

  const DType dtype = scores.product.dtype();
  Tensor mask = options.mask ? cast(options.mask, dtype) : Tensor();
  if (options.causal_offset) {
    const Tensor ahead = diagonal_offsets(builder, q.size(2), k.size(2));
    mask = restrict_mask(mask, less_equal(ahead, size_as(builder, *options.causal_offset)), dtype);
  }
  scores.masked = mask ? scores.capped + mask : scores.capped;
  const Tensor blind = equal(reduce(Reduction::Max, scores.masked, {3}), -infinity);
  scores.weights = where(blind, 0, softmax(scores.masked, {3}));
  return scores;
}

Tensor attention(Tensor q, Tensor k, Tensor v, const AttentionOptions& options) {
  for (const Tensor operand : {q, k, v}) expect_rank(operand, 4, "each of the queries, keys and values");
  if (options.softcap > 0 || q.dtype() == DType::F64 || v.dtype() == DType::F64) {
    const Tensor weights = attention_scores(q, k, options).weights;
    return cast(matmul(weights, repeat_heads(cast(v, weights.dtype()), q.size(1))), q.dtype());
  }
  Tensors operands{prescaled(q, options), widen(k), widen(v)};
  if (options.mask) operands.push_back(with_rank(cast(options.mask, DType::F32), 4));
  const bool grouped = k.size(1) != q.size(1) && k.size(1) != 1;
  if (grouped) {
    for (Tensor& operand : operands) operand = group_heads(operand, k.size(1));
  }
  const Attention op{.scale = static_cast<float>(scale_of(q, options)),
                     .causal = options.causal_offset.has_value(),
                     .causal_offset = options.causal_offset.value_or(0),
                     .zero_masked_rows = true};
  const Tensor result = q.builder().add(op, operands)[0];
  return cast(grouped ? merge_axes(result, 1, 3) : result, q.dtype());
}

Tensors linear_attention(Tensor q, Tensor k, Tensor v, const LinearAttention& options) {
  const auto step = [&](Tensor count, const Tensors& carried) -> Iteration {
    const auto now = [&](Tensor x) { return gather(count.builder().capture(x), count, 1); };
    const Tensor key = unsqueeze(now(k), {3}), value = unsqueeze(now(v), {2});
    const Tensor kept = options.decay ? exp(unsqueeze(now(options.decay), {3})) * carried[0] : carried[0];
    const Tensor added = options.rate ? unsqueeze(now(options.rate), {3}) * (value - sum(kept * key, {2})) : value;
    const Tensor state = kept + key * added;
    return {{state}, {merge_axes(matmul(split_axis(now(q), 1, v.size(2)), state), 1, 3), state}};
  };
  const Iteration last = loop(q.builder(), q.size(1), {options.state}, step);
  return {swap_axes(last.emitted[0], 0, 1), last.carried[0], swap_axes(last.emitted[1], 0, 1)};
}

Tensor rotary_embedding(Tensor x, Tensor cosines, Tensor sines, bool interleaved) {
  expect_rank(x, 4, "the input");
  for (const Tensor angles : {cosines, sines}) expect_rank(angles, 3, "the cosines and sines");
  const Dim pairs = cosines.size(2), step = interleaved ? 2 : 1;
  const Tensor v = widen(x);
  const Tensor real = slice(v, 3, 0, pairs, step), imaginary = slice(v, 3, interleaved ? 1 : pairs, pairs, step);
  const Tensor c = unsqueeze(widen(cosines), {1}), s = unsqueeze(widen(sines), {1});
  const Tensors turned{real * c - imaginary * s, real * s + imaginary * c};
  const Tensor rotated = interleaved ? merge_axes(stack(turned, 4), 3, 5) : concat(turned, 3);
  return assign(x, {0, 0, 0, 0}, cast(rotated, x.dtype()));
}

}  // namespace gmill::lower
