// The standard attention operators.
#include "compiler/lower/attention.hpp"

#include <cmath>

#include "compiler/lower/indexing.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/lower/products.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

Tensor with_heads(const Call& n, Tensor x, std::string_view count) {
  if (x.rank() == 3) return split_heads(x, n.positive(count));
  expect_rank(x, 4, "an input whose heads are apart");
  return x;
}

// The given mask as an addend. One that is too short hides the rest of the keys.
Tensor additive_mask(Tensor given, const Dim& keys, DType dtype) {
  const Tensor mask = given.dtype() == DType::Bool ? restrict_mask({}, given, dtype) : cast(given, dtype);
  if (mask.rank() == 0) return mask;
  const Dim missing = keys - mask.size(-1);
  // Sizes that are not known yet are nearly always equal, and padding would copy the mask.
  if (!missing.is_constant() && !mask.size(-1).is_constant() && !keys.is_constant()) {
    mask.builder().constraints().equal(mask.size(-1), keys, "the last size of the mask");
    return mask;
  }
  return pad(mask, mask.rank() - 1, 0, missing, PadMode::Constant, mask.builder().scalar(dtype, -infinity));
}

// `past` keys come before the first query, unless the input of valid lengths says how many do.
void read_masks(const Call& n, Tensor q, const Dim& keys, const Dim& past, AttentionOptions& options) {
  Builder& builder = n.builder();
  const DType dtype = widen(q).dtype();
  const auto hide_unless = [&](Tensor visible) { options.mask = restrict_mask(options.mask, visible, dtype); };
  if (n.optional(3)) options.mask = additive_mask(n[3], keys, dtype);
  Tensor offset = size_as(builder, past);
  if (n.optional(6)) {
    const Tensor lengths = along(n[6], 0, 4);
    hide_unless(less(iota(builder, keys), lengths));
    offset = lengths - size_as(builder, q.size(2));
  }
  const auto ahead = [&] { return diagonal_offsets(builder, q.size(2), keys) - offset; };
  const int64_t left = n.integer("left_window_size", -1);
  const int64_t right = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (left >= 0) hide_unless(less_equal(-static_cast<double>(left), ahead()));
  if (right >= 0 && n.optional(6)) hide_unless(less_equal(ahead(), static_cast<double>(right)));
  if (right >= 0 && !n.optional(6)) options.causal_offset = past + right;
}

Values standard_attention(const Call& n) {
  const Tensor q = with_heads(n, n[0], "q_num_heads");
  Tensor k = with_heads(n, n[1], "kv_num_heads"), v = with_heads(n, n[2], "kv_num_heads");
  const Dim past = n.optional(4) ? n[4].size(2) : 0;
  if (n.optional(4)) {
    k = concat({n[4], k}, 2);
    v = concat({n[5], v}, 2);
  }
  AttentionOptions options{.softcap = n.real("softcap", 0)};
  if (n.has("scale")) options.scale = n.real("scale");
  read_masks(n, q, k.size(2), past, options);
  const Tensor y = attention(q, k, v, options);
  Values results{n[0].rank() == 3 ? merge_heads(y) : y, k, v};
  if (n.wants(3)) {
    const AttentionScores scores = attention_scores(q, k, options);
    const Tensor stages[] = {scores.product, scores.capped, scores.masked, scores.weights};
    results.emplace_back(cast(stages[resolve_axis(n.integer("qk_matmul_output_mode", 0), 4)], q.dtype()));
  }
  return results;
}

Tensor rotary(const Call& n) {
  const Tensor x = with_heads(n, n[0], "num_heads");
  const int64_t rotated = n.integer("rotary_embedding_dim", 0);
  const auto angles = [&](Tensor table) {
    return slice(n.optional(3) ? gather(table, n[3], 0) : table, 2, 0, floor_div(rotated > 0 ? rotated : x.size(3), 2));
  };
  const Tensor y = rotary_embedding(x, angles(n[1]), angles(n[2]), n.flag("interleaved"));
  return n[0].rank() == 3 ? merge_heads(y) : y;
}

Tensor flex_attention(const Call& n) {
  AttentionOptions options;
  if (n.has("scale")) options.scale = n.real("scale");
  if (!n.has("score_mod") && !n.has("prob_mod")) return attention(n[0], n[1], n[2], options);
  const auto modified = [&](const char* name, Tensor x) {
    if (!n.has(name)) return x;
    const Values results = n.import(n.graph(name), {x});
    expect(results.size() == 1 && results[0].tensor, "its ", name, " must give one tensor");
    return results[0].tensor;
  };
  const Tensor scores = attention_scores(n[0], n[1], options).product;
  const Tensor changed = modified("score_mod", cast(scores, n.dtype("softmax_precision", scores.dtype())));
  const Tensor weights = cast(modified("prob_mod", softmax(changed, {3})), scores.dtype());
  return cast(matmul(weights, repeat_heads(widen(n[2]), n[0].size(1))), n[0].dtype());
}

Values linear(const Call& n) {
  const int64_t key_heads = n.positive("kv_num_heads"), query_heads = n.positive("q_num_heads");
  const int64_t heads = n.integer("v_num_heads", 0) == 0 ? key_heads : n.positive("v_num_heads");
  const auto apart = [&](Tensor x, const Dim& count) {
    expect_rank(x, 3, "an input whose heads are joined");
    return split_axis(cast(x, DType::F32), 2, count);
  };
  const Tensor q = repeat(apart(n[0], query_heads), 2, heads / key_heads);
  const Tensor k = repeat(apart(n[1], key_heads), 2, heads / key_heads), v = apart(n[2], heads);
  const Shape state{v.size(0), heads, k.size(3), v.size(3)};
  const Tensors results = linear_attention(
      q, k, v,
      {.state = n.optional(3) ? reshape(cast(n[3], DType::F32), state) : full(n.builder(), DType::F32, state, 0),
       .decay = n.optional(4) ? apart(n[4], heads) : Tensor(),
       .rate = n.optional(5) ? apart(n[5], n[5].size(-1)) : Tensor()});
  const double given = n.real("scale", 0);
  const double scale = given != 0 ? given : 1 / std::sqrt(fixed_size(k.size(3), "the size of a head"));
  const DType stored = n.optional(3) ? n[3].dtype() : n[0].dtype();
  return {cast(merge_axes(results[0], 2, 4) * scale, n[0].dtype()), cast(results[1], stored), cast(results[2], stored)};
}

constexpr Operator table[] = {
    {"Attention", standard_attention},
    {"LinearAttention", linear},
    {"RotaryEmbedding", rotary},
    {"ai.onnx.preview.FlexAttention", flex_attention},
};

}  // namespace

Operators attention_operators() { return table; }

}  // namespace gmill::onnx
