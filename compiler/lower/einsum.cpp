// An equation becomes permutations around batched matrix products.
#include <algorithm>

#include "compiler/lower/products.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::lower {
namespace {

// One character for each axis. Those under an ellipsis get characters that sort before all letters.
using Labels = std::string;

constexpr std::string_view ellipsis_labels = "0123456789:;";
static_assert(ellipsis_labels.size() >= max_rank);

struct Factor {
  Tensor value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels filter(Labels labels, Predicate keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Axes axes_of(const Factor& factor, const Labels& labels) {
  Axes axes;
  for (const char label : labels) axes.push_back(static_cast<int>(factor.labels.find(label)));
  return axes;
}

// Ellipses align at their last axes, as in broadcasting.
Labels parse_term(std::string term, size_t ellipsis_rank) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  expect(std::ranges::all_of(term, is_letter), "the equation has '", term, "' where it needs letters");
  if (dots != std::string::npos) term.insert(dots, ellipsis_labels.substr(ellipsis_labels.size() - ellipsis_rank));
  return term;
}

Factor parse_factor(const std::string& term, Tensor value) {
  const size_t letters = parse_term(term, 0).size();
  const auto rank = static_cast<size_t>(value.rank());
  const Labels labels = parse_term(term, rank - std::min(rank, letters));
  expect(labels.size() == rank, "the equation's term '", term, "' does not fit the shape ", value.shape());
  return {widen(value), labels};
}

// A label that is repeated within one factor walks its diagonal.
Factor take_diagonals(Factor factor) {
  for (int axis = 0; axis < factor.value.rank(); ++axis) {
    const size_t twin = factor.labels.find(factor.labels[axis], axis + 1);
    if (twin == Labels::npos) continue;
    const Tensor square = move_axis(factor.value, static_cast<int>(twin), axis + 1);
    const Dim side = square.builder().constraints().equal(square.size(axis), square.size(axis + 1), "a repeated axis");
    factor.value = slice(merge_axes(square, axis, axis + 2), axis, 0, side, side + 1);
    factor.labels.erase(twin, 1);
    return take_diagonals(factor);
  }
  return factor;
}

Factor sum_all_but(const Factor& factor, const Labels& kept) {
  const Axes axes = axes_of(factor, filter(factor.labels, [&](char label) { return !has(kept, label); }));
  return {squeeze(sum(factor.value, axes), axes), filter(factor.labels, [&](char label) { return has(kept, label); })};
}

// [batch..., rows, columns]
Tensor as_matrices(const Factor& factor, const Labels& batch, const Labels& rows, const Labels& columns) {
  const auto sizes = [&](const Labels& labels) { return sizes_of(factor.value, axes_of(factor, labels)); };
  const Shape shape = joined(sizes(batch), {element_count(sizes(rows)), element_count(sizes(columns))});
  return reshape(permute(factor.value, axes_of(factor, batch + rows + columns)), shape);
}

// Gives `labels` in `factor` the sizes that they broadcast to with `other`.
void broadcast_with(Factor& factor, const Factor& other, const Labels& labels) {
  Shape shape = factor.value.shape();
  for (const char label : labels) {
    Dim& size = shape[factor.labels.find(label)];
    const Dim others = other.value.size(static_cast<int>(other.labels.find(label)));
    size = factor.value.builder().constraints().broadcast({size}, {others})[0];
  }
  factor.value = broadcast_to(factor.value, shape);
}

// `needed` are the labels that the output or a later factor has.
Factor contract(Factor a, Factor b, const Labels& needed) {
  a = sum_all_but(a, b.labels + needed);
  b = sum_all_but(b, a.labels + needed);
  const Labels batch = filter(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
  const Labels depth = filter(a.labels, [&](char label) { return !has(needed, label); });
  const Labels rows = filter(a.labels, [&](char label) { return !has(b.labels, label); });
  const Labels columns = filter(b.labels, [&](char label) { return !has(a.labels, label); });
  broadcast_with(a, b, depth);
  broadcast_with(b, a, depth);

  const Tensor left = as_matrices(a, batch, rows, depth), right = as_matrices(b, batch, depth, columns);
  const Tensor product = depth.empty() ? left * right : matmul(left, right);
  const Shape own = joined(sizes_of(a.value, axes_of(a, rows)), sizes_of(b.value, axes_of(b, columns)));
  return {reshape(product, joined(sizes_of(product, 0, product.rank() - 2), own)), batch + rows + columns};
}

// `all` has the labels of every operand. Without an arrow, the output has the ellipsis and the unrepeated letters.
Labels output_labels(const std::optional<std::string>& term, Labels all) {
  std::ranges::sort(all);
  const Labels broadcast = filter(Labels(ellipsis_labels), [&](char label) { return has(all, label); });
  const auto is_free = [&](char label) { return !has(broadcast, label) && std::ranges::count(all, label) == 1; };
  if (!term) return broadcast + filter(all, is_free);
  Labels output = parse_term(*term, broadcast.size());
  const auto is_valid = [&](char label) { return has(all, label) && std::ranges::count(output, label) == 1; };
  expect(std::ranges::all_of(output, is_valid), "the equation's output '", *term, "' repeats or invents a letter");
  return output;
}

}  // namespace

Tensor einsum(std::string_view equation, const Tensors& operands) {
  std::string terms = filter(std::string(equation), [](char c) { return c != ' '; });
  std::optional<std::string> output_term;
  if (const size_t arrow = terms.find("->"); arrow != std::string::npos) {
    output_term = terms.substr(arrow + 2);
    terms.resize(arrow);
  }
  expect(std::ranges::count(terms, ',') + 1 == std::ssize(operands), "the equation '", equation,
         "' needs one term for each of ", operands.size(), " operands");

  std::vector<Factor> factors;
  Labels all;
  size_t start = 0;
  for (const Tensor operand : operands) {
    const size_t end = terms.find(',', start);
    const Factor factor = parse_factor(terms.substr(start, end - start), operand);
    all += factor.labels;
    factors.push_back(take_diagonals(factor));
    start = end + 1;
  }
  const Labels output = output_labels(output_term, all);

  Factor result = factors[0];
  for (size_t next = 1; next < factors.size(); ++next) {
    Labels needed = output;
    for (size_t later = next + 1; later < factors.size(); ++later) needed += factors[later].labels;
    result = contract(result, factors[next], needed);
  }
  result = sum_all_but(result, output);
  return cast(permute(result.value, axes_of(result, output)), operands[0].dtype());
}

}  // namespace gmill::lower
