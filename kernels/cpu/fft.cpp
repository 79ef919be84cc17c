// Stockham's FFT, which reads one buffer and writes the other in each pass, and so needs no reordering.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/simd.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

struct Complex {
  Floats re, im;
};

GMILL_INLINE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
GMILL_INLINE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
GMILL_INLINE Complex times_minus_i(Complex a) { return {a.im, -a.re}; }

// One vector of the butterflies that share their twiddles.
template <class Part>
struct Butterfly {
  const FftPass& pass;
  int64_t group, first;
  Part part;

  GMILL_INLINE Complex load(int64_t k) const {
    const int64_t at = first + (group + k * pass.groups) * pass.run;
    return {part.load(pass.x_re + at), part.load(pass.x_im + at)};
  }
  // By that many of the pass's own roots of unity.
  GMILL_INLINE Complex turn(Complex a, int64_t power) const {
    if (power == 0) return a;
    const float* root = pass.roots + power * pass.root_step;
    const Floats re(root[0]), im(root[1]);
    return {xsimd::fnma(a.im, im, a.re * re), xsimd::fma(a.re, im, a.im * re)};
  }
  GMILL_INLINE void store(int64_t j, Complex value) const {
    const int64_t at = first + (group * pass.radix + j) * pass.run;
    const Complex turned = turn(value, j * group);
    part.store(pass.y_re + at, turned.re);
    part.store(pass.y_im + at, turned.im);
  }
};

[[gnu::flatten]] void for_butterflies(const FftPass& pass, auto&& body) {
  for (int64_t group = 0; group < pass.groups; ++group) {
    for_vectors(pass.run, [&](int64_t first, auto part) { body(Butterfly<decltype(part)>{pass, group, first, part}); });
  }
}

void radix_2(const FftPass& pass) {
  for_butterflies(pass, [](const auto& butterfly) {
    const Complex a = butterfly.load(0), b = butterfly.load(1);
    butterfly.store(0, a + b);
    butterfly.store(1, a - b);
  });
}

void radix_4(const FftPass& pass) {
  for_butterflies(pass, [](const auto& butterfly) {
    const Complex a = butterfly.load(0), b = butterfly.load(1), c = butterfly.load(2), d = butterfly.load(3);
    butterfly.store(0, (a + c) + (b + d));
    butterfly.store(1, (a - c) + times_minus_i(b - d));
    butterfly.store(2, (a + c) - (b + d));
    butterfly.store(3, (a - c) - times_minus_i(b - d));
  });
}

void any_radix(const FftPass& pass) {
  for_butterflies(pass, [&](const auto& butterfly) {
    for (int64_t j = 0; j < pass.radix; ++j) {
      Complex sum = butterfly.load(0);
      for (int64_t k = 1, power = j; k < pass.radix; ++k, power += power + j < pass.radix ? j : j - pass.radix) {
        sum = sum + butterfly.turn(butterfly.load(k), power * pass.groups);
      }
      butterfly.store(j, sum);
    }
  });
}

}  // namespace

void fft_pass(const FftPass& pass) { (pass.radix == 4 ? radix_4 : pass.radix == 2 ? radix_2 : any_radix)(pass); }

}  // namespace gmill::kernels::GMILL_ISA
