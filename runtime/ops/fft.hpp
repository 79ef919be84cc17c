// The discrete Fourier transform, in float32.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (real [..., n], imaginary [..., n], roots [n, 2]) -> the two parts of the transform along the last axis.
//
// Row k of the roots is exp(-2 pi i k / n). They are an input so that n can vary with no allocation. The time for each
// element follows the sum of the prime factors of n.
struct Fft {
  static constexpr std::string_view name = "FFT";

  void fields(auto&& /*f*/) {}
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
