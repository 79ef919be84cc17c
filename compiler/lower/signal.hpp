// Fourier transforms, and the float64 tables of audio front ends.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

struct Fourier {
  Dim length;  // The input is cut to it, or padded with zeros.
  bool inverse = false;
  // A forward transform gives only the first length / 2 + 1 bins. An inverse one takes those, and gives a real signal.
  bool one_sided = false;
};

// The last axis of x and of the result holds a real part, and may also hold an imaginary one.
Tensor fourier_transform(Tensor x, int axis, const Fourier& fourier);

// a[0] - a[1] cos(t) + a[2] cos(2 t)..., over one turn. A periodic window stops one step short of the turn's end.
Tensor cosine_window(Builder& builder, const Dim& size, bool periodic, const std::vector<double>& a);

// Triangular filters [dft_length / 2 + 1, bands], evenly spaced in mels, whose corners lie on whole bins.
// The rate and the edges are scalars, in hertz.
Tensor mel_filters(const Dim& bands, const Dim& dft_length, Tensor sample_rate, Tensor low_edge, Tensor high_edge);

}  // namespace gmill::lower
