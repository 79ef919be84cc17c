#include "compiler/lower/signal.hpp"

#include <numbers>

namespace gmill::lower {
namespace {

Tensor real(Tensor x) { return cast(x, DType::F64); }

// Mels, but for a constant factor that cancels.
Tensor to_mels(Tensor hertz) { return log(real(reshape(hertz, {})) / 700 + 1); }
Tensor to_hertz(Tensor mels) { return (exp(mels) - 1) * 700; }

}  // namespace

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
