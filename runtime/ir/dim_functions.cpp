// The operations that leave polynomials, each simplified as far as is cheap.
#include <algorithm>
#include <numeric>

#include "runtime/ir/dim_terms.hpp"

namespace gmill {
namespace {

std::optional<Term> divide_term(Term dividend, const Term& divisor) {
  const int64_t quotient = checked(DimOp::FloorDiv, dividend.coefficient, divisor.coefficient);
  if (combine_numbers(DimOp::Mul, quotient, divisor.coefficient) != dividend.coefficient) return std::nullopt;
  dividend.coefficient = quotient;
  for (const auto& atom : divisor.atoms) {
    const auto found =
        std::ranges::find_if(dividend.atoms, [&](const auto& x) { return std::is_eq(order(*x, *atom)); });
    if (found == dividend.atoms.end()) return std::nullopt;
    dividend.atoms.erase(found);
  }
  return dividend;
}

// Long division, by leading terms.
std::optional<Dim> divide_exactly(Dim remainder, const Dim& divisor) {
  Dim quotient;
  for (int round = 0; round < 32 && !remainder.is_constant(); ++round) {
    const auto term = divide_term(DimAlgebra::terms(remainder).back(), DimAlgebra::terms(divisor).back());
    if (!term) return std::nullopt;
    quotient = quotient + DimAlgebra::sum({*term});
    remainder = remainder - DimAlgebra::sum({*term}) * divisor;
  }
  return remainder == 0 ? std::optional(quotient) : std::nullopt;
}

Dim floor_div_by(const Dim& dividend, int64_t divisor) {
  const int64_t constant = DimAlgebra::constant_term(dividend);
  std::vector<Term> whole{{checked(DimOp::FloorDiv, constant, divisor), {}}}, rest;
  int64_t common = divisor;
  for (const Term& term : DimAlgebra::terms(dividend)) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.atoms});
    } else {
      rest.push_back(term);
      common = std::gcd(common, term.coefficient % divisor);
    }
  }
  Dim quotient = DimAlgebra::sum(whole);
  if (rest.empty()) return quotient;
  for (Term& term : rest) term.coefficient /= common;
  const Dim variable = DimAlgebra::sum(rest);
  const int64_t offset = (constant % divisor + (constant % divisor < 0 ? divisor : 0)) / common;
  divisor /= common;
  const Atom* inner = DimAlgebra::atom(variable);
  if (inner && inner->op == DimOp::FloorDiv && inner->operands[1].constant() > 0) {
    return quotient + floor_div(inner->operands[0] + inner->operands[1] * offset, inner->operands[1] * divisor);
  }
  return quotient + DimAlgebra::opaque(DimOp::FloorDiv, {variable + offset, divisor});
}

// For operations that are associative, commutative and idempotent.
Dim over_set(DimOp op, const Dim& a, const Dim& b) {
  std::vector<Dim> operands;
  for (const Dim& dim : {a, b}) {
    const Atom* atom = DimAlgebra::atom(dim);
    if (atom && atom->op == op) {
      operands.insert(operands.end(), atom->operands.begin(), atom->operands.end());
    } else {
      operands.push_back(dim);
    }
  }
  std::ranges::sort(operands, [](const Dim& x, const Dim& y) { return std::is_lt(order(x, y)); });
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  return operands.size() == 1 ? operands[0] : DimAlgebra::opaque(op, operands);
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked(DimOp::FloorDiv, a.value(), b.value());
  if (const auto divisor = b.constant()) {
    return *divisor == 0 ? 0 : *divisor < 0 ? floor_div(-a, -b) : floor_div_by(a, *divisor);
  }
  if (const auto quotient = divide_exactly(a, b)) return *quotient;
  return DimAlgebra::opaque(DimOp::FloorDiv, {a, b});
}

Dim ceil_div(const Dim& a, const Dim& b) { return floor_div(a - 1, b) + 1; }

Dim min(const Dim& a, const Dim& b) {
  return proves_at_most(a, b) ? a : proves_at_most(b, a) ? b : over_set(DimOp::Min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  return proves_at_most(a, b) ? b : proves_at_most(b, a) ? a : over_set(DimOp::Max, a, b);
}

Dim broadcast(const Dim& a, const Dim& b) {
  if (a == 1 || b == 1 || a == b) return a == 1 ? b : a;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (a.range().min > 1 && b.range().min <= 1) return a;
  if (b.range().min > 1 && a.range().min <= 1) return b;
  return over_set(DimOp::Broadcast, a, b);
}

Dim combine(DimOp op, const Dim& a, const Dim& b) {
  switch (op) {
    case DimOp::Add: return a + b;
    case DimOp::Mul: return a * b;
    case DimOp::FloorDiv: return floor_div(a, b);
    case DimOp::Min: return min(a, b);
    case DimOp::Max: return max(a, b);
    default: return broadcast(a, b);
  }
}

Dim is_less(const Dim& a, const Dim& b) {
  if (proves_at_most(b, a)) return 0;
  return a.range().max < b.range().min ? 1 : min(max(b - a, 0), 1);
}

Dim is_equal(const Dim& a, const Dim& b) { return 1 - is_less(a, b) - is_less(b, a); }

Dim select(const Dim& condition, const Dim& then, const Dim& otherwise) {
  if (condition.is_constant()) return condition == 0 ? otherwise : then;
  return otherwise + condition * (then - otherwise);
}

}  // namespace gmill
