// Identities of elementwise arithmetic.
#include <cmath>
#include <limits>

#include "compiler/builder/elementwise.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/lines.hpp"

namespace gmill::rules {
namespace {

using enum Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();

// Whether `to` can hold every value of `from`.
bool is_lossless(DType from, DType to) {
  if (from == to || from == DType::Bool) return true;
  if (size_of(to) <= size_of(from)) return false;
  return is_float(to) || (is_integer(from) && (is_signed_integer(to) || !is_signed_integer(from)));
}

bool has_reciprocal(float number) { return std::isnormal(number) && std::isnormal(1 / number); }

bool has_exact_reciprocal(float number) {
  int exponent = 0;
  return has_reciprocal(number) && std::abs(std::frexp(number, &exponent)) == 0.5F;
}

}  // namespace

// x + 0 turns -0 into 0, which is let go. x * 0 stays, since it passes NaN on.
Tensor drop_identity(const Rewriter& /*rewriter*/, Tensor y) {
  Tensor x, other;
  if (matches(y, (any(x) * exactly(1)) | (any(x) / exactly(1)) | (any(x) + exactly(0)) | (any(x) - exactly(0))) ||
      matches(y, call(Max, any(x), exactly(-infinity)) | call(Min, any(x), exactly(infinity))) ||
      matches(y, call(Neg, call(Neg, any(x))) | call(Not, call(Not, any(x)))) ||
      matches(y, call(Select, exactly(1), any(x), any(other)) | call(Select, exactly(0), any(other), any(x))))
    return x.shape() == y.shape() ? x : Tensor();
  return {};
}

Tensor expand_power(const Rewriter& rewriter, Tensor y) {
  Tensor x;
  double exponent = 0;
  if (!matches(y, call(Pow, any(x), number(exponent)))) return {};
  if (exponent == 1) return x;
  if (y.dtype() != DType::F32) return {};
  if (exponent == 2) return x * x;
  if (exponent == 0.5) return map(Sqrt, {x});
  if (exponent == -1) return 1 / x;
  if (exponent == 3 && rewriter.may_round()) return x * x * x;
  if (exponent == -0.5 && rewriter.may_round()) return 1 / map(Sqrt, {x});
  return {};
}

// So that patterns need only one form. Fusion puts it back.
Tensor split_multiply_add(const Rewriter& /*rewriter*/, Tensor y) {
  Tensor a, b, c;
  return y.dtype() == DType::F32 && matches(y, call(MulAdd, any(a), any(b), any(c))) ? a * b + c : Tensor();
}

Tensor shorten_casts(const Rewriter& /*rewriter*/, Tensor y) {
  Tensor x, middle;
  if (!matches(y, call(Cast, any(middle) & call(Cast, any(x)))) || !is_lossless(x.dtype(), middle.dtype())) return {};
  // An integer that is too large wraps, but by way of a float it saturates.
  const bool saturates =
      is_integer(x.dtype()) && is_float(middle.dtype()) && is_integer(y.dtype()) && !is_lossless(x.dtype(), y.dtype());
  return saturates ? Tensor() : cast(x, y.dtype());
}

Tensor join_clamp(const Rewriter& /*rewriter*/, Tensor y) {
  Tensor x;
  double low = 0, high = 0;
  const auto pattern =
      call(Min, call(Max, any(x), number(low)), number(high)) | call(Max, call(Min, any(x), number(high)), number(low));
  return y.dtype() == DType::F32 && matches(y, pattern) && low <= high ? map(Clamp, {x, low, high}) : Tensor();
}

Tensor recognise_mean(const Rewriter& rewriter, Tensor y) {
  Tensor sum;
  double factor = 0, divisor = 0;
  if (y.dtype() != DType::F32 || !rewriter.may_round()) return {};
  const bool divides = matches(y, any(sum) / number(divisor));
  if (!divides && !matches(y, any(sum) * number(factor))) return {};
  const auto reduce = producer<Reduce>(sum);
  if (!reduce || reduce->reduction != Reduction::Sum || !rewriter.is_single_use(sum)) return {};
  Dim count = 1;
  for (const int axis : reduce->axes) count = count * reduce.inputs[0].size(axis);
  const double total = static_cast<double>(count.constant().value_or(0)) * (divides ? 1 / divisor : factor);
  return std::abs(total - 1) < 2e-7 ? emit(Reduce{Reduction::Mean, reduce->axes}, reduce.inputs) : Tensor();
}

Tensor multiply_by_reciprocal(const Rewriter& rewriter, Tensor y) {
  Tensor x, divisor;
  if (y.dtype() != DType::F32 || !matches(y, any(x, is_variable) / any(divisor, is_constant))) return {};
  return all_elements(divisor, rewriter.may_round() ? has_reciprocal : has_exact_reciprocal) ? x * (1 / divisor)
                                                                                             : Tensor();
}

Tensor merge_factors(const Rewriter& rewriter, Tensor y) {
  Tensor x, inner;
  double a = 0, b = 0;
  if (y.dtype() != DType::F32 || !matches(y, (any(inner) & any(x) * number(a)) * number(b))) return {};
  const bool pays = rewriter.is_single_use(inner) && rewriter.may_round();
  return pays && std::isnormal(static_cast<float>(a * b)) ? x * (a * b) : Tensor();
}

}  // namespace gmill::rules
