// The functions that networks spend their time in. Each is within a few units of float32's last place, and passes NaN
// on. The coefficients are minimax fits of relative error.
#pragma once

#include "kernels/cpu/simd.hpp"

namespace gmill::kernels::GMILL_ISA {

inline constexpr float infinity = __builtin_inff();

// xsimd's min and max keep a NaN in their first operand.
GMILL_INLINE Floats clamp(Floats x, Floats low, Floats high) { return xsimd::min(xsimd::max(x, low), high); }

template <class T>
GMILL_INLINE Vector<T> maximum(Vector<T> a, Vector<T> b) {
  return xsimd::select(b != b, b, xsimd::max(a, b));
}

template <class T>
GMILL_INLINE Vector<T> minimum(Vector<T> a, Vector<T> b) {
  return xsimd::select(b != b, b, xsimd::min(a, b));
}

// Coefficients run from the constant term up.
GMILL_INLINE Floats polynomial(Floats x, float constant, auto... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return xsimd::fma(polynomial(x, higher...), x, Floats(constant));
  }
}

// e to the power of x, as `fraction` times 2 to the power of `whole`.
struct Power {
  // Adding this rounds a small number, and leaves it in the low bits with the bias of an exponent.
  static constexpr float rounder = 0x1.8p23F + 127;
  Floats rounded, whole, fraction;

  GMILL_INLINE explicit Power(Floats x)
      : rounded(xsimd::fma(x, Floats(1.44269504F), Floats(rounder))), whole(rounded - rounder) {
    // ln 2 comes in two parts, of which the first times a whole number is exact.
    const Floats r = xsimd::fma(whole, Floats(2.12194440e-4F), xsimd::fma(whole, Floats(-0.693359375F), x));
    fraction = polynomial(r, 1.F, 1.F, 0.499999934F, 0.166665206F, 0.0416683879F, 0.00836871545F, 0.00138146021F);
  }
  // For a whole part from -127, which gives 0, to 128, which gives infinity.
  GMILL_INLINE Floats scale() const { return xsimd::bitwise_cast<float>(xsimd::bitwise_cast<int32_t>(rounded) << 23); }
};

GMILL_INLINE Floats exp(Floats x) {
  const Power power(clamp(x, -110.F, 90.F));
  return scale_by_power_of_two(power.fraction, power.whole);
}

// Quicker, for an x that is not positive. Denormal results are zero.
GMILL_INLINE Floats exp_of_negative(Floats x) {
  const Power power(xsimd::max(x, Floats(-88.F)));
  return power.fraction * power.scale();
}

GMILL_INLINE Floats one_plus_exp(Floats x) {
  const Power power(clamp(x, -88.F, 89.F));
  return xsimd::fma(power.fraction, power.scale(), Floats(1.F));
}

GMILL_INLINE Floats tanh(Floats x) {
  x = clamp(x, -9.5F, 9.5F);
  const Floats square = x * x;
  const Floats above = polynomial(square, 1.F, 0.133810265F, 0.00349558912F, 2.06090978e-05F, 1.3354681e-08F);
  const Floats below = polynomial(square, 1.F, 0.467143421F, 0.025876986F, 0.00032856364F, 7.77656669e-07F);
  return clamp(x * above / below, -1.F, 1.F);
}

GMILL_INLINE Floats erf(Floats x) {
  x = clamp(x, -4.2F, 4.2F);
  const Floats square = x * x;
  const Floats above =
      polynomial(square, 1.12837915F, 0.189667614F, 0.0526681896F, 0.00373838065F, 0.000285063101F, 2.06646883e-06F);
  const Floats below =
      polynomial(square, 1.F, 0.501421328F, 0.113819287F, 0.0149143461F, 0.00115738479F, 3.82700221e-05F);
  return clamp(x * above / below, -1.F, 1.F);
}

GMILL_INLINE Floats sigmoid(Floats x) { return 1.F / one_plus_exp(-x); }
GMILL_INLINE Floats silu(Floats x) { return x / one_plus_exp(-x); }

// Half of x times one plus `odd`.
GMILL_INLINE Floats gate(Floats x, Floats odd) {
  const Floats half = x * 0.5F;
  return xsimd::fma(half, odd, half);
}

// One plus erf would cancel for negative x, so this computes the normal distribution's tail, as a power of two.
GMILL_INLINE Floats gelu(Floats x) {
  const Floats size = xsimd::min(xsimd::abs(x), Floats(6.F));
  const Floats power = polynomial(size, -1.F, -1.15112015F, -0.459064374F, -0.0529418782F, 0.00769656627F,
                                  -0.000603691966F, -2.53754717e-06F, 3.00459711e-06F);
  // Adding this rounds to a whole number, and leaves it in the lowest bits with the bias of an exponent.
  constexpr float rounder = 0x1.8p23F + 127;
  const Floats whole = power + rounder, rest = power - (whole - rounder);
  const Floats scale = xsimd::bitwise_cast<float>(xsimd::bitwise_cast<int32_t>(whole) << 23);
  const Floats fraction =
      polynomial(rest, 1.F, 0.693146978F, 0.24022242F, 0.0555073377F, 0.0096715204F, 0.00132647461F);
  // Past the end of the fit, the tail is too small to show.
  return xsimd::select(x < -6.F, x * 0.F, xsimd::fnma(size * scale, fraction, xsimd::max(x, Floats(0.F))));
}

GMILL_INLINE Floats gelu_tanh(Floats x) { return gate(x, tanh(x * polynomial(x * x, 0.797884561F, 0.0356774081F))); }

}  // namespace gmill::kernels::GMILL_ISA
