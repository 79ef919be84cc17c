#include "compiler/lower/quantization.hpp"

#include <bit>

#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::lower {
namespace {

// A scale or a zero point, in a shape that broadcasts to x.
Tensor spread(Tensor parameter, Tensor x, const Quantization& quantization) {
  const int axis = quantization.axis;
  if (element_count(parameter.shape()) == 1) return reshape(parameter, {});
  expect_rank_from(x, axis + 1, "an input with several scales");
  expect_rank(parameter, quantization.block > 0 ? x.rank() : 1, "the scale and zero point");
  const Tensor result = quantization.block > 0
                            ? slice(repeat(parameter, axis, quantization.block), axis, 0, x.size(axis))
                            : along(parameter, axis, x.rank());
  x.builder().constraints().broadcasts_to(result.shape(), x.shape(), "the scale and zero point");
  return result;
}

// The bits that a run of codes fills.
int64_t group_width(const Packing& packing) {
  expect(packing.radix >= 2 && packing.group >= 1, "the radix must be at least 2, and a group must not be empty");
  Dim values = 1;
  for (int64_t digit = 0; digit < packing.group; ++digit) values = values * packing.radix;
  return std::bit_width(static_cast<std::uint64_t>(values.value() - 1));
}

Tensor place_values(Builder& builder, int64_t radix, int64_t digits) {
  return map(Opcode::Pow, {builder.scalar(DType::I64, static_cast<double>(radix)), iota(builder, digits)});
}

// Along the last axis, each run of digits becomes one int64.
Tensor join_digits(Tensor x, int64_t radix, int64_t digits) {
  const Tensor runs = split_into_runs(cast(x, DType::I64), x.rank() - 1, digits);
  return squeeze(sum(runs * place_values(x.builder(), radix, digits), {x.rank()}), {x.rank()});
}

Tensor split_digits(Tensor x, int64_t radix, int64_t digits) {
  const Tensor lowered = unsqueeze(cast(x, DType::I64), {x.rank()}) / place_values(x.builder(), radix, digits);
  return merge_axes(map(Opcode::Rem, {lowered, static_cast<double>(radix)}), x.rank() - 1, x.rank() + 1);
}

}  // namespace

Tensor quantize(Tensor x, const Quantization& quantization, DType dtype) {
  Tensor code = round(widen(x / cast(spread(quantization.scale, x, quantization), x.dtype())));
  if (quantization.zero_point) code = code + cast(spread(quantization.zero_point, x, quantization), code.dtype());
  return cast(code, dtype);
}

Tensor dequantize(Tensor x, const Quantization& quantization, DType dtype) {
  Tensor code = cast(x, DType::F32);
  if (quantization.zero_point) code = code - cast(spread(quantization.zero_point, x, quantization), DType::F32);
  return cast(code * cast(spread(quantization.scale, x, quantization), DType::F32), dtype);
}

Quantization fit_quantization(Tensor x) {
  const Axes all = axis_range(0, x.rank());
  const Tensor low = minimum(reshape(reduce(Reduction::Min, x, all), {}), 0);
  const Tensor high = maximum(reshape(reduce(Reduction::Max, x, all), {}), 0);
  const Tensor scale = where(equal(low, high), 1, (high - low) / 255);
  return {.scale = scale, .zero_point = cast(round(-low / scale), DType::U8)};
}

Tensor pack_codes(Tensor codes, const Packing& packing, DType word) {
  const int64_t width = group_width(packing);
  const Tensor bits = split_digits(join_digits(codes, packing.radix, packing.group), 2, width);
  return cast(join_digits(bits, 2, 8 * size_of(word)), word);
}

Tensor unpack_codes(Tensor words, const Packing& packing, const Dim& count) {
  const int64_t width = group_width(packing);
  if (packing.group == 1 && words.dtype() == DType::U8 && 8 % width == 0) {
    const Tensor shifts = cast(iota(words.builder(), 8 / width) * static_cast<double>(width), DType::U8);
    const Tensor lowered = map(Opcode::ShiftRight, {unsqueeze(words, {words.rank()}), shifts});
    const Tensor codes = map(Opcode::And, {lowered, static_cast<double>((1 << width) - 1)});
    return slice(merge_axes(codes, words.rank() - 1, codes.rank()), words.rank() - 1, 0, count);
  }
  const Tensor groups = join_digits(split_digits(words, 2, 8 * size_of(words.dtype())), 2, width);
  return cast(slice(split_digits(groups, packing.radix, packing.group), words.rank() - 1, 0, count), DType::U8);
}

}  // namespace gmill::lower
