#include "compiler/lower/activations.hpp"

namespace gmill::lower {

Tensor elu(Tensor x, double alpha) { return selu(x, alpha, 1); }

Tensor selu(Tensor x, double alpha, double gamma) {
  const Tensor v = widen(x);
  return cast(scaled(where(less(v, 0), scaled(exp(v) - 1, alpha), v), gamma), x.dtype());
}

Tensor celu(Tensor x, double alpha) {
  const Tensor v = widen(x);
  return cast(maximum(v, 0) + minimum(scaled(exp(v / alpha) - 1, alpha), 0), x.dtype());
}

Tensor hard_sigmoid(Tensor x, double alpha, double beta) {
  return cast(clamp(widen(x) * alpha + beta, 0, 1), x.dtype());
}

Tensor softsign(Tensor x) {
  const Tensor v = widen(x);
  return cast(v / (abs(v) + 1), x.dtype());
}

Tensor mish(Tensor x) {
  const Tensor v = widen(x);
  return cast(v * tanh(map(Opcode::Softplus, {v})), x.dtype());
}

Tensor swish(Tensor x, double alpha) {
  if (alpha == 1) return map(Opcode::Silu, {x});
  const Tensor v = widen(x);
  return cast(v * map(Opcode::Sigmoid, {v * alpha}), x.dtype());
}

Tensor shrink(Tensor x, double threshold, double bias) {
  const Tensor v = is_float(x.dtype()) ? widen(x) : cast(x, DType::F64);
  return cast(where(less(v, -threshold), v + bias, where(less(threshold, v), v - bias, 0)), x.dtype());
}

Tensor expm1(Tensor x) {
  // Unlike exp(x) - 1, this product does not cancel near zero. Halving the very smallest numbers would round them.
  const Tensor v = widen(x);
  return cast(where(less(abs(v), 1e-20), v, tanh(v * 0.5) * (exp(v) + 1)), x.dtype());
}

Tensor log1p(Tensor x) {
  // The quotient corrects for the rounding of the sum.
  const Tensor v = widen(x);
  const Tensor sum = v + 1;
  return cast(where(either(equal(sum, 1), equal(sum, infinity)), v, log(sum) * (v / (sum - 1))), x.dtype());
}

Tensor power(Tensor base, Tensor exponent) {
  if (base.dtype() == exponent.dtype()) return map(Opcode::Pow, {base, exponent});
  const DType whole = is_float(exponent.dtype()) ? DType::F64 : DType::I64;
  const Tensor v = is_float(base.dtype()) ? widen(base) : cast(base, whole);
  return cast(map(Opcode::Pow, {v, cast(exponent, v.dtype())}), base.dtype());
}

Tensor floor_remainder(Tensor a, Tensor b) {
  const Tensor rest = map(Opcode::Rem, {a, b});
  const bool floats = is_float(a.dtype());
  if (!floats && !is_signed_integer(a.dtype())) return rest;
  const Tensor moved = where(equal(less(rest, 0), less(b, 0)), rest, rest + b);
  return where(equal(rest, 0), floats ? where(less(b, 0), -abs(rest), abs(rest)) : rest, moved);
}

Tensor floor_divide(Tensor a, Tensor b) { return is_float(a.dtype()) ? floor(a / b) : (a - floor_remainder(a, b)) / b; }

Tensor shift_bits(Opcode direction, Tensor x, Tensor amount) {
  const auto last_bit = static_cast<double>(8 * size_of(x.dtype()) - 1);
  const Tensor within = both(less_equal(0, amount), less_equal(amount, last_bit));
  const Tensor moved = map(direction, {x, where(within, amount, last_bit)});
  const bool extends_sign = direction == Opcode::ShiftRight && is_signed_integer(x.dtype());
  return extends_sign ? moved : where(within, moved, 0);
}

}  // namespace gmill::lower
