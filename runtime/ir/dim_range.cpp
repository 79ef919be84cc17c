// What can be known of a size's value.
#include <algorithm>

#include "runtime/ir/dim_terms.hpp"

namespace gmill {
namespace {

constexpr int64_t unlimited = Range::unlimited;

bool is_unlimited(int64_t limit) { return limit == unlimited || limit <= -unlimited; }

int64_t saturating_product(int64_t a, int64_t b) {
  return combine_numbers(DimOp::Mul, a, b).value_or((a < 0) == (b < 0) ? unlimited : -unlimited);
}

// `open` is the value that means no limit at this end of a range.
int64_t sum_of_limits(int64_t a, int64_t b, int64_t open) {
  return a == open || b == open ? open : combine_numbers(DimOp::Add, a, b).value_or(open);
}

Range corners(Range a, Range b, auto&& combine) {
  const auto [min, max] =
      std::minmax({combine(a.min, b.min), combine(a.min, b.max), combine(a.max, b.min), combine(a.max, b.max)});
  return {min, max};
}

Range quotient_range(Range a, Range b) {
  if (b.min < 0) return {};
  Range result = corners(a, {std::max<int64_t>(b.min, 1), std::max<int64_t>(b.max, 1)},
                         [](int64_t x, int64_t y) { return is_unlimited(x) ? x : checked(DimOp::FloorDiv, x, y); });
  if (b.min == 0) result = {std::min<int64_t>(result.min, 0), std::max<int64_t>(result.max, 0)};
  return result;
}

Range evaluate(const Dim& dim, auto&& of_atom) {
  const int64_t constant = DimAlgebra::constant_term(dim);
  Range total{constant, constant};
  for (const Term& term : DimAlgebra::terms(dim)) {
    Range product{term.coefficient, term.coefficient};
    for (const auto& atom : term.atoms) product = combine_ranges(DimOp::Mul, product, of_atom(*atom));
    total = combine_ranges(DimOp::Add, total, product);
  }
  return total;
}

Range typical_point(const Atom& atom) {
  if (atom.symbol) {
    const auto [min, max] = atom.symbol->range;
    const int64_t value = std::min(max, sum_of_limits(std::max<int64_t>(min, 0), 224, unlimited));
    return {value, value};
  }
  int64_t value = atom.operands[0].typical();
  for (size_t i = 1; i < atom.operands.size(); ++i) {
    value = combine_numbers(atom.op, value, atom.operands[i].typical()).value_or(unlimited);
  }
  return {value, value};
}

// Ranges alone lose the link between s and min(s, 512), so this also tries the bounds that an atom's operands give.
bool proves_non_negative(const Dim& dim, int depth) {
  const Range range = dim.range();
  if (range.min >= 0) return true;
  if (range.max < 0 || depth == 0 || DimAlgebra::weight(dim) > 64) return false;
  const auto is_small = [](int64_t number) { return -(1 << 20) < number && number < (1 << 20); };
  const auto is_safe = [&](const Dim& part) {
    return std::ranges::all_of(DimAlgebra::all_terms(part), is_small, &Term::coefficient);
  };
  if (!is_safe(dim)) return false;
  for (const Term& term : DimAlgebra::terms(dim)) {
    const Atom& atom = *term.atoms[0];
    if (term.atoms.size() > 1 || atom.symbol || !std::ranges::all_of(atom.operands, is_safe)) continue;
    const Dim rest = dim - DimAlgebra::sum({term});
    const auto holds_for = [&](const Dim& value) {
      return proves_non_negative(rest + value * term.coefficient, depth - 1);
    };
    if (atom.op == DimOp::FloorDiv) {
      const int64_t divisor = atom.operands[1].constant().value_or(0);
      if (divisor <= 0) continue;
      const Dim worst = term.coefficient > 0 ? atom.operands[0] - (divisor - 1) : atom.operands[0];
      if (proves_non_negative(rest * divisor + worst * term.coefficient + (divisor - 1), depth - 1)) return true;
    } else if (atom.op == (term.coefficient > 0 ? DimOp::Max : DimOp::Min)
                   ? std::ranges::any_of(atom.operands, holds_for)
                   : std::ranges::all_of(atom.operands, holds_for)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<int64_t> combine_numbers(DimOp op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case DimOp::Add: return __builtin_add_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case DimOp::Mul: return __builtin_mul_overflow(a, b, &result) ? std::nullopt : std::optional(result);
    case DimOp::FloorDiv:
      if (b == 0 || b == -1) return combine_numbers(DimOp::Mul, a, b);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case DimOp::Min: return std::min(a, b);
    case DimOp::Max: return std::max(a, b);
    case DimOp::Broadcast: return a == 1 ? b : a;
    default: return std::nullopt;
  }
}

Range combine_ranges(DimOp op, Range a, Range b) {
  switch (op) {
    case DimOp::Add: return {sum_of_limits(a.min, b.min, -unlimited), sum_of_limits(a.max, b.max, unlimited)};
    case DimOp::Mul: return corners(a, b, saturating_product);
    case DimOp::FloorDiv: return quotient_range(a, b);
    case DimOp::Min: return {std::min(a.min, b.min), std::min(a.max, b.max)};
    case DimOp::Max: return {std::max(a.min, b.min), std::max(a.max, b.max)};
    case DimOp::Broadcast: return {std::min(a.min, b.min), std::max(a.max, b.max)};
    default: return {};
  }
}

Range Dim::range() const {
  return evaluate(*this, [](const Atom& atom) { return atom.symbol ? atom.symbol->range : atom.range; });
}

int64_t Dim::typical() const { return terms_ ? evaluate(*this, typical_point).max : constant_; }

bool proves_at_most(const Dim& a, const Dim& b) {
  const Range left = a.range(), right = b.range();
  if (a.is_constant() && b.is_constant()) return a.value() <= b.value();
  if (left.max <= right.min) return true;
  const auto is_huge = [](const Dim& dim) { return is_unlimited(DimAlgebra::constant_term(dim)); };
  return left.min <= right.max && !is_huge(a) && !is_huge(b) && proves_non_negative(b - a, 3);
}

void assume_non_negative(const Dim& dim) {
  const auto terms = DimAlgebra::terms(dim);
  if (terms.size() != 1 || terms[0].atoms.size() != 1) return;
  const Atom& atom = *terms[0].atoms[0];
  const int64_t coefficient = terms[0].coefficient;
  const bool is_lower = coefficient > 0;
  const int64_t magnitude = checked(DimOp::Mul, coefficient, coefficient < 0 ? -1 : 1);
  const int64_t slack = checked(DimOp::FloorDiv, DimAlgebra::constant_term(dim), magnitude);
  const int64_t limit = is_lower ? checked(DimOp::Mul, slack, -1) : slack;
  if (atom.symbol) {
    Range& range = atom.symbol->range;
    (is_lower ? range.min : range.max) = std::clamp(limit, range.min, range.max);
  } else if (atom.op == DimOp::FloorDiv && atom.operands[1].constant() > 0) {
    const Dim &dividend = atom.operands[0], &divisor = atom.operands[1];
    assume_non_negative(is_lower ? dividend - divisor * limit : divisor * limit + divisor - 1 - dividend);
  } else if (atom.op == (is_lower ? DimOp::Min : DimOp::Max)) {
    for (const Dim& operand : atom.operands) assume_non_negative(is_lower ? operand - limit : limit - operand);
  }
}

}  // namespace gmill
