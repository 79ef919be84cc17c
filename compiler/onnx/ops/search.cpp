// Operators that rank, select or count elements by their values.
#include "compiler/lower/search.hpp"

#include <algorithm>

#include "compiler/lower/indexing.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

Tensor flattened(Tensor x) { return merge_axes(x, 0, x.rank()); }

template <bool largest>
Tensor extreme(const Call& n) {
  const Tensor places = position_of_extreme(n[0], n.axis(0), largest, n.flag("select_last_index"));
  return n.flag("keepdims", true) ? places : squeeze(places, {n.axis(0)});
}

Values best(const Call& n) {
  const Ranked ranked = top_k(n[0], n.axis(-1), n.has("k") ? n.positive("k") : to_size(n[1]), n.flag("largest", true));
  return {ranked.values, ranked.positions};
}

Tensor compress(const Call& n) {
  const Tensor places = true_positions(flattened(n[1]));
  return n.has("axis") ? gather(n[0], places, n.axis()) : gather(flattened(n[0]), places, 0);
}

Values unique(const Call& n) {
  const Tensor x = n.has("axis") ? n[0] : flattened(n[0]);
  const int axis = n.has("axis") ? n.axis() : 0;
  const Distinct distinct = distinct_slices(x, axis, n.flag("sorted", true));
  return {gather(x, distinct.firsts, axis), distinct.firsts, distinct.inverse, distinct.counts};
}

Tensor non_max_suppression(const Call& n) {
  Builder& builder = n.builder();
  const auto or_else = [&](size_t input, DType dtype, double value) {
    return n.optional(input) ? n[input] : builder.scalar(dtype, value);
  };
  const Tensor first = slice(n[0], 2, 0, 2), second = slice(n[0], 2, 2, 2);
  const Tensor boxes = n.flag("center_point_box") ? concat({first - second * 0.5, first + second * 0.5}, 2)
                                                  : concat({minimum(first, second), maximum(first, second)}, 2);
  const Dim limit = to_size(clamp(or_else(2, DType::I64, 0), 0, any_size.max));
  return suppress_overlaps(boxes, n[1], limit, or_else(3, DType::F32, 0), or_else(4, DType::F32, -infinity));
}

// [rows, grams]: how often each of `grams` [grams, length] occurs in each row, with up to `skips` between its items.
Tensor count_grams(Tensor rows, Tensor grams, int64_t skips) {
  const int64_t length = grams.size(1).value();
  Tensor counts = full(rows.builder(), DType::F32, {rows.size(0), grams.size(0)}, 0);
  constexpr int64_t most_skips = 256;
  const int64_t tried = length == 1 ? 0 : std::min(skips, (rows.size(1).range().max - 1) / (length - 1) - 1);
  if (tried > most_skips) fail(GMILL_UNSUPPORTED, "its max_skip_count is ", skips, "; the most is ", most_skips);
  for (int64_t step = 1; step <= tried + 1; ++step) {
    const Tensor spans = overlapping_frames(rows, 1, (length - 1) * step + 1, 1);
    const Tensor matches = reduce(Reduction::Min, equal(unsqueeze(slice(spans, 2, 0, length, step), {2}), grams), {3});
    counts = counts + squeeze(sum(cast(matches, DType::F32), {1}), {1, 3});
  }
  return counts;
}

Tensor tf_idf(const Call& n) {
  expect_rank_from(n[0], 1, "the input");
  const Integers places = n.integers("ngram_indexes");
  expect(n.has("pool_int64s") && !places.empty(), "it needs a pool of integers, and their indexes");
  const Tensor rows = merge_axes(cast(n[0], DType::I64), 0, n[0].rank() - 1), pool = n.operand("pool_int64s", 1);
  const Integers starts = joined(n.integers("ngram_counts"), {pool.size(0).value()});
  Tensors parts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Dim size = Dim(starts[length]) - starts[length - 1];
    const Tensor grams = reshape(slice(pool, 0, starts[length - 1], size), {floor_div(size, length), length});
    const bool counted = n.integer("min_gram_length") <= length && length <= n.integer("max_gram_length");
    parts.push_back(scaled(count_grams(rows, grams, n.integer("max_skip_count")), counted ? 1 : 0));
  }
  Tensor counts = concat(parts, 1);
  if (n.text("mode") == "IDF") counts = minimum(counts, 1);
  if (n.text("mode") != "TF" && n.has("weights")) counts = counts * n.operand("weights", 1);
  const Dim width = Dim(std::ranges::max(places)) + 1;
  const Tensor zeros = full(n.builder(), DType::F32, {width, rows.size(0)}, 0);
  const Tensor columns = scatter_at(zeros, {n.operand("ngram_indexes", 1)}, swap_axes(counts, 0, 1), Combine::Add);
  return reshape(swap_axes(columns, 0, 1), joined(sizes_of(n[0], 0, n[0].rank() - 1), {width}));
}

constexpr Operator table[] = {
    {"ArgMax", extreme<true>},
    {"ArgMin", extreme<false>},
    {"Compress", compress},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", [](const Call& n) { return nonzero(n[0]); }},
    {"TfIdfVectorizer", tf_idf},
    {"TopK", best},
    {"Unique", unique},
};

}  // namespace

Operators search_operators() { return table; }

}  // namespace gmill::onnx
