#include "compiler/lower/signal.hpp"

#include <numbers>

#include "compiler/lower/products.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/fft.hpp"

namespace gmill::lower {
namespace {

Tensor real(Tensor x) { return cast(x, DType::F64); }

// Mels, but for a constant factor that cancels.
Tensor to_mels(Tensor hertz) { return log(real(reshape(hertz, {})) / 700 + 1); }
Tensor to_hertz(Tensor mels) { return (exp(mels) - 1) * 700; }

struct Complex {
  Tensor re, im;
};

// exp(-2 pi i powers / order), in float64.
Complex unit_roots(Tensor powers, const Dim& order) {
  const Tensor count = size_as(powers.builder(), order);
  const Tensor angles = real(map(Opcode::Rem, {powers, count})) * (-2 * std::numbers::pi) / real(count);
  return {map(Opcode::Cos, {angles}), map(Opcode::Sin, {angles})};
}

// Along the last axis.
Complex forward(const Complex& x) {
  Builder& builder = x.re.builder();
  const Dim length = x.re.size(-1);
  const Tensor k = iota(builder, length);
  if (x.re.dtype() == DType::F64) {
    const Complex w = unit_roots(unsqueeze(k, {1}) * k, length);
    return {matmul(x.re, w.re) - matmul(x.im, w.im), matmul(x.re, w.im) + matmul(x.im, w.re)};
  }
  const Complex w = unit_roots(k, length);
  const Tensors y = builder.add(Fft{}, {x.re, x.im, cast(stack({w.re, w.im}, 1), DType::F32)});
  return {y[0], y[1]};
}

Tensor fitted(Tensor x, const Dim& length) { return pad(x, x.rank() - 1, 0, length - x.size(-1)); }

// One part of the spectrum of a real signal, from its first half.
Tensor mirrored(Tensor half, const Dim& length, double sign) {
  const int last = half.rank() - 1;
  const Dim bins = floor_div(length, 2) + 1;
  half = fitted(half, bins);
  return concat({half, scaled(flip(slice(half, last, 1, length - bins), last), sign)}, last);
}

}  // namespace

Tensor fourier_transform(Tensor x, int axis, const Fourier& fourier) {
  const int last = x.rank() - 2;
  expect(axis <= last, "the last axis holds the parts of complex numbers, and cannot be transformed");
  Builder& builder = x.builder();
  const Dim& length = fourier.length;
  builder.constraints().require(Relation::EqualOrOne, x.size(-1), 2, "the last size of the input");
  builder.constraints().at_least(length, 1, "the length of the transform");
  const Tensor v = move_axis(widen(x), axis, last), re = index(v, last + 1, 0);
  const Tensor im = x.size(-1) == 1 ? full(builder, v.dtype(), re.shape(), 0) : index(fitted(v, 2), last + 1, 1);

  Tensor y;
  if (fourier.inverse) {
    // Swapping the parts, before and after, inverts the transform.
    const Complex swapped = forward(fourier.one_sided ? Complex{mirrored(im, length, -1), mirrored(re, length, 1)}
                                                      : Complex{fitted(im, length), fitted(re, length)});
    y = stack(fourier.one_sided ? Tensors{swapped.im} : Tensors{swapped.im, swapped.re}, last + 1) /
        size_as(builder, length, v.dtype());
  } else {
    const Complex spectrum = forward({fitted(re, length), fitted(im, length)});
    const Dim bins = fourier.one_sided ? floor_div(length, 2) + 1 : length;
    y = stack({slice(spectrum.re, last, 0, bins), slice(spectrum.im, last, 0, bins)}, last + 1);
  }
  return cast(move_axis(y, last, axis), x.dtype());
}

Tensor cosine_window(Builder& builder, const Dim& size, bool periodic, const std::vector<double>& a) {
  const Tensor period = size_as(builder, max(size - (periodic ? 0 : 1), 1), DType::F64);
  const Tensor angle = real(iota(builder, size)) * (2 * std::numbers::pi) / period;
  Tensor window = full(builder, DType::F64, {size}, a.at(0));
  for (size_t k = 1; k < a.size(); ++k) {
    window = window + map(Opcode::Cos, {angle * static_cast<double>(k)}) * (k % 2 == 1 ? -a[k] : a[k]);
  }
  return window;
}

Tensor mel_filters(const Dim& bands, const Dim& dft_length, Tensor sample_rate, Tensor low_edge, Tensor high_edge) {
  Builder& builder = sample_rate.builder();
  const Tensor step = (to_mels(high_edge) - to_mels(low_edge)) / size_as(builder, bands + 2, DType::F64);
  const Tensor hertz = to_hertz(real(iota(builder, bands + 2)) * step + to_mels(low_edge));
  const Tensor corners = floor(hertz * size_as(builder, dft_length + 1, DType::F64) / real(reshape(sample_rate, {})));
  const Tensor low = slice(corners, 0, 0, bands), peak = slice(corners, 0, 1, bands),
               high = slice(corners, 0, 2, bands);

  const Tensor bin = real(positions(builder, floor_div(dft_length, 2) + 1, 0, 2));
  const Tensor rising = (bin - low) / maximum(peak - low, 1), falling = (high - bin) / maximum(high - peak, 1);
  return where(equal(bin, peak), 1, maximum(where(less(bin, peak), rising, falling), 0));
}

}  // namespace gmill::lower
