// Multi-head attention, and rotary position embeddings. Tensors are [batch, heads, sequence, features].
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// From [batch, sequence, heads * features], and back.
Tensor split_heads(Tensor x, const Dim& heads);
Tensor merge_heads(Tensor x);

// A query that sees no key gives zeros.
struct AttentionOptions {
  std::optional<double> scale;  // By default, one over the root of the number of features.
  double softcap = 0;           // If positive, scores are squashed to within it.
  Tensor mask;                  // Added to the scores, to which it broadcasts. See restrict_mask.
  // If set, query i sees only the keys up to i + causal_offset.
  std::optional<Dim> causal_offset;
};

// A mask that also hides the keys where `visible` is false. `mask` may be absent.
Tensor restrict_mask(Tensor mask, Tensor visible, DType dtype);

// For keys or values: a copy of each head for each of the queries' heads that it serves.
Tensor repeat_heads(Tensor x, const Dim& heads);

// Each head of the keys and values serves a run of neighbouring heads of the queries.
Tensor attention(Tensor q, Tensor k, Tensor v, const AttentionOptions& options);

// The scores [batch, heads, queries, keys] after each stage, for models that output them.
struct AttentionScores {
  Tensor product, capped, masked, weights;
};
AttentionScores attention_scores(Tensor q, Tensor k, const AttentionOptions& options);

// Attention whose memory is a matrix [key features, value features] for each head, to which each token adds.
// Tensors are [batch, sequence, heads, features], and the keys have a head for each of the values'.
struct LinearAttention {
  Tensor state;  // [batch, heads, key features, value features]
  Tensor decay;  // Optional. The logarithm of what the state keeps, for each head or each feature of its keys.
  Tensor rate;   // Optional. If given, a token adds that share of what the state lacks of its value.
};
// Gives the outputs, the last state, and the state after each token.
Tensors linear_attention(Tensor q, Tensor k, Tensor v, const LinearAttention& options);

// Rotates pairs of the first features, by angles [batch, sequence, pairs]. A pair is two neighbours if `interleaved`,
// and otherwise has one from each half.
Tensor rotary_embedding(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

}  // namespace gmill::lower
