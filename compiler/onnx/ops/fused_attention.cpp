// The attention operators that ONNX Runtime's optimiser leaves in models.
#include "compiler/lower/attention.hpp"
#include "compiler/lower/indexing.hpp"
#include "compiler/lower/products.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/quantized.hpp"

namespace gmill::onnx {
namespace {

void refuse(bool used, std::string_view feature) {
  if (used) fail(GMILL_UNSUPPORTED, feature, " is not supported");
}

// [batch, heads, sequence, features]
struct Heads {
  Tensor q, k, v;
};

// Boolean, over [batch, heads, queries, keys]. A vector holds the end of each sequence, and perhaps then its start.
Tensor visible_keys(Tensor mask, const Dim& batch, const Dim& keys) {
  refuse(mask.rank() < 1 || mask.rank() > 3, "a mask of this rank");
  if (mask.rank() > 1) return unsqueeze(less(0, mask), mask.rank() == 2 ? Axes{1, 2} : Axes{1});
  const Tensor key = iota(mask.builder(), keys), bounds = cast(mask, DType::I64);
  const Tensor before_end = less(key, along(slice(bounds, 0, 0, batch), 0, 4));
  const Tensor starts = slice(pad(bounds, 0, 0, batch * 2 - mask.size(0)), 0, batch, batch);
  return both(before_end, less_equal(along(starts, 0, 4), key));
}

AttentionOptions read_options(const Call& n, Tensor bias) {
  AttentionOptions options{.softcap = n.real("softcap", 0), .mask = bias ? widen(bias) : bias};
  if (n.real("scale", 0) != 0) options.scale = n.real("scale");
  return options;
}

// The keys and values include the past ones.
Tensor attend(const Call& n, const Heads& heads, Tensor padding, Tensor bias) {
  refuse(n.flag("past_present_share_buffer"), "a cache that is shared between past and present");
  AttentionOptions options = read_options(n, bias);
  if (padding) {
    const Tensor penalty =
        where(visible_keys(padding, heads.q.size(0), heads.k.size(2)), 0, n.real("mask_filter_value", -10000));
    options.mask = bias ? options.mask + penalty : penalty;
  }
  if (n.flag("unidirectional")) options.causal_offset = heads.k.size(2) - heads.q.size(2);
  return merge_heads(attention(heads.q, heads.k, heads.v, options));
}

// `projected` holds the queries, keys and values side by side, and `past` stacks the earlier keys and values.
Values attend_projected(const Call& n, Tensor projected, Tensor padding, Tensor past, Tensor bias) {
  refuse(n.flag("do_rotary"), "do_rotary");
  const Integers given = n.integers("qkv_hidden_sizes");
  const Shape widths =
      given.size() == 3 ? Shape(given.begin(), given.end()) : Shape(3, floor_div(projected.size(-1), 3));
  Tensors parts = split(projected, 2, widths);
  for (Tensor& part : parts) part = split_heads(part, n.positive("num_heads"));
  for (int i = 1; past && i <= 2; ++i) parts[i] = concat({index(past, 0, i - 1), parts[i]}, 2);
  Values results{attend(n, {parts[0], parts[1], parts[2]}, padding, bias)};
  if (n.wants(1)) results.emplace_back(stack({parts[1], parts[2]}, 0));
  return results;
}

Values projecting_attention(const Call& n) {
  const Tensor product = matmul(n[0], n[1]);
  return attend_projected(n, n.optional(2) ? product + n[2] : product, n.optional(3), n.optional(4), n.optional(5));
}

Values quantized_attention(const Call& n) {
  const Tensor product = quantized_matmul(n[0], {n[3], n.optional(6)}, n[1], {n[4], n.optional(7)});
  return attend_projected(n, cast(product, n[2].dtype()) + n[2], n.optional(5), n.optional(8), {});
}

Heads read_heads(const Call& n) {
  const int64_t count = n.positive("num_heads");
  // Several may come in one tensor [batch, sequence, heads, which, features].
  const auto unpacked = [](Tensor x, int which) { return swap_axes(index(x, 3, which), 1, 2); };
  Dim start = 0;
  const auto biased = [&](Tensor x) {
    if (!n.optional(3)) return x;
    const Dim width = x.size(1) * x.size(3);
    start = start + width;
    return x + reshape(slice(n[3], 0, start - width, width), {x.size(1), 1, x.size(3)});
  };
  if (n[0].rank() == 5) return {biased(unpacked(n[0], 0)), biased(unpacked(n[0], 1)), biased(unpacked(n[0], 2))};
  const Tensor q = biased(split_heads(n[0], count));
  if (n[1].rank() == 5) return {q, biased(unpacked(n[1], 0)), biased(unpacked(n[1], 1))};
  // Keys and values whose heads are apart come from a cache, and have their bias already.
  if (n[1].rank() == 4) return {q, n[1], n[2]};
  return {q, biased(split_heads(n[1], count)), biased(split_heads(n[2], count))};
}

Values multi_head_attention(const Call& n) {
  refuse(n.optional(8) || n.optional(9), "a cache that is shared between past and present");
  Heads heads = read_heads(n);
  if (n.optional(6)) heads = {heads.q, concat({n[6], heads.k}, 2), concat({n[7], heads.v}, 2)};
  return {attend(n, heads, n.optional(4), n.optional(5)), heads.k, heads.v};
}

Tensor rotate(Tensor x, Tensor places, Tensor cosines, Tensor sines, bool interleaved) {
  return rotary_embedding(x, gather(cosines, places, 0), gather(sines, places, 0), interleaved);
}

Heads read_grouped_heads(const Call& n) {
  const int64_t heads = n.positive("num_heads"), shared = n.positive("kv_num_heads");
  if (n.optional(1)) return {split_heads(n[0], heads), split_heads(n[1], shared), split_heads(n[2], shared)};
  const Tensors parts = split(split_heads(n[0], heads + 2 * shared), 1, {heads, shared, shared});
  return {parts[0], parts[1], parts[2]};
}

// Each sequence of the batch has its own length. Its new keys and values are written after its own past ones.
Values group_query_attention(const Call& n) {
  refuse(n.integer("smooth_softmax", 0) == 1 || n.optional(11), "a sink in the softmax");
  for (size_t input = 12; input < n.values().size(); ++input)
    refuse(!n.value(input).empty(), "a quantised or normalised cache");
  Builder& builder = n.builder();
  Heads heads = read_grouped_heads(n);
  const Dim batch = heads.q.size(0), length = heads.q.size(2), total = to_size(n[6]);
  const Tensor ends = along(cast(n[5], DType::I64), 0, 2) + 1;
  const Tensor places = maximum(ends - size_as(builder, length), 0) + iota(builder, length);
  if (n.flag("do_rotary")) {
    for (Tensor* x : {&heads.q, &heads.k})
      *x = rotate(*x, n.optional(9) ? n[9] : places, n[7], n[8], n.flag("rotary_interleaved"));
  }
  const auto cached = [&](Tensor past, Tensor fresh) {
    if (!past) return fresh;
    const Tensors at{positions(builder, batch, 0, 3), positions(builder, fresh.size(1), 1, 3), unsqueeze(places, {1})};
    return scatter_at(pad(past, 2, 0, max(total - past.size(2), 0)), at, fresh, Combine::Replace);
  };
  const Tensor k = cached(n.optional(3), heads.k), v = cached(n.optional(4), heads.v);

  AttentionOptions options = read_options(n, n.optional(10) ? slice(n[10], 3, 0, total) : Tensor());
  const Tensor key = iota(builder, total), query = unsqueeze(places, {1, 3});
  Tensor visible = both(less_equal(key, query), less(key, unsqueeze(ends, {2, 3})));
  if (const int64_t window = n.integer("local_window_size", -1); window >= 0) {
    visible = both(visible, less(query - key, static_cast<double>(window)));
  }
  options.mask = restrict_mask(options.mask, visible, DType::F32);
  return {merge_heads(attention(heads.q, slice(k, 2, 0, total), slice(v, 2, 0, total), options)), k, v};
}

Tensor rotary(const Call& n) {
  refuse(n.flag("is_packed_batching"), "packed batching");
  const Dim pairs = n.integer("rotary_embedding_dim", 0) > 0 ? n.positive("rotary_embedding_dim") / 2 : n[2].size(1);
  const Dim heads = n.integer("num_heads", 0) > 0 ? n.positive("num_heads") : floor_div(n[0].size(-1), pairs * 2);
  const Tensor x = n[0].rank() == 3 ? split_heads(n[0], heads) : n[0];
  // One number is the place of the first token.
  const Tensor places = n[1].rank() == 2 ? n[1] : reshape(n[1], {1, 1}) + iota(n.builder(), x.size(2));
  const Tensor y = rotate(x, places, slice(n[2], 1, 0, pairs), slice(n[3], 1, 0, pairs), n.flag("interleaved"));
  return n[0].rank() == 3 ? merge_heads(y) : y;
}

constexpr Operator table[] = {
    {"com.microsoft.Attention", projecting_attention},
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
    {"com.microsoft.RotaryEmbedding", rotary},
};

}  // namespace

Operators fused_attention_operators() { return table; }

}  // namespace gmill::onnx
