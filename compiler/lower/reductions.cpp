#include "compiler/lower/reductions.hpp"

#include "compiler/lower/activations.hpp"
#include "compiler/lower/loop.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/cumulative.hpp"
#include "runtime/ops/lines.hpp"

namespace gmill::lower {
namespace {

// With its top bit flipped, a uint64 sorts as the int64 of the same bits does.
Tensor flip_top_bit(Tensor x) { return map(Opcode::Xor, {x, 0x1p63}); }

Tensor as_real(Tensor x) { return is_float(x.dtype()) ? widen(x) : cast(x, DType::F64); }

}  // namespace

Tensor to_accumulator(Tensor x, bool ordered) {
  switch (x.dtype()) {
    case DType::U64: return cast(ordered ? flip_top_bit(x) : x, DType::I64);
    case DType::U32:
    case DType::I64: return cast(x, DType::I64);
    default: return is_float(x.dtype()) ? widen(x) : cast(x, DType::I32);
  }
}

Tensor from_accumulator(Tensor x, DType dtype, bool ordered) {
  if (!ordered) return cast(x, dtype);
  // Saturating gives an empty line the identity of its own type.
  return dtype == DType::U64 ? flip_top_bit(cast(x, dtype)) : saturate(x, dtype);
}

Tensor reduce(Reduction reduction, Tensor x, const Axes& axes) {
  if (axes.empty()) return x;
  const bool ordered = reduction == Reduction::Min || reduction == Reduction::Max;
  const Tensor result = x.builder().add(Reduce{.reduction = reduction, .axes = axes}, {to_accumulator(x, ordered)})[0];
  return from_accumulator(result, x.dtype(), ordered);
}

Tensor sum_of_squares(Tensor x, const Axes& axes) {
  const Tensor v = widen(x);
  return cast(sum(v * v, axes), x.dtype());
}

Tensor lp_norm(Tensor x, const Axes& axes, double p) {
  if (p == 1) return sum(abs(x), axes);
  const Tensor v = as_real(x);
  if (p == 2) return cast(sqrt(sum_of_squares(v, axes)), x.dtype());
  return cast(map(Opcode::Pow, {sum(map(Opcode::Pow, {abs(v), p}), axes), 1 / p}), x.dtype());
}

Tensor log_sum(Tensor x, const Axes& axes) { return cast(log(sum(as_real(x), axes)), x.dtype()); }

Tensor log_sum_exp(Tensor x, const Axes& axes) {
  const Tensor v = as_real(x);
  const Tensor largest = reduce(Reduction::Max, v, axes);
  const Tensor shift = where(less(abs(largest), infinity), largest, 0);
  return cast(log_sum(exp(v - shift), axes) + shift, x.dtype());
}

Tensor variance(Tensor x, const Axes& axes) {
  const Tensor centred = x - mean(x, axes);
  return mean(centred * centred, axes);
}

Tensor cumulative(Reduction reduction, Tensor x, int axis, bool exclusive, bool reverse) {
  if (reverse) return flip(cumulative(reduction, flip(x, axis), axis, exclusive), axis);
  const bool product = reduction == Reduction::Product;
  const Tensor y = cast(x.builder().add(Cumulative{axis, product}, {to_accumulator(x, false)})[0], x.dtype());
  if (!exclusive) return y;
  const Tensor identity = x.builder().scalar(x.dtype(), product ? 1 : 0);
  return slice(pad(y, axis, 1, 0, PadMode::Constant, identity), axis, 0, x.size(axis));
}

Tensor cumulative_log_sum_exp(Tensor x, int axis) {
  // No one shift suits all the prefixes, so each step shifts for itself.
  const Tensor steps = move_axis(widen(x), axis, 0);
  const auto add_next = [&](Tensor count, const Tensors& total) -> Iteration {
    const Tensor next = slice_for(count, steps), larger = maximum(total[0], next);
    const Tensor sum = larger + where(less(abs(larger), infinity), log1p(exp(-abs(total[0] - next))), 0);
    return {{sum}, {sum}};
  };
  const Tensor nothing = full(x.builder(), steps.dtype(), sizes_of(steps, 1, x.rank()), -infinity);
  return cast(move_axis(loop(x.builder(), steps.size(0), {nothing}, add_next).emitted[0], 0, axis), x.dtype());
}

}  // namespace gmill::lower
