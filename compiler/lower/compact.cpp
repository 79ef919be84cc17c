#include "compiler/lower/compact.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/builder/producers.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/scatter.hpp"
#include "runtime/ops/unpack.hpp"

namespace gmill::lower {
namespace {

// `length` bits, of which `fill(set)` names those that are 1.
Tensor bit_string(Builder& builder, int64_t length, auto&& fill) {
  std::vector<std::uint8_t> bytes(ceil_div(length, 8));
  fill([&](int64_t bit) { bytes[bit / 8] |= 1 << (bit % 8); });
  return builder.constant(DType::U8, {std::ssize(bytes)}, bytes.data());
}

Tensor listed(Tensor elements, const std::vector<int64_t>& places, int bits, const Shape& shape) {
  Builder& builder = elements.builder();
  const int64_t count = std::ssize(places);
  const Tensor bytes = bit_string(builder, count * bits, [&](auto&& set) {
    for (int64_t bit = 0; bit < count * bits; ++bit)
      if ((places[bit / bits] >> (bit % bits)) & 1) set(bit);
  });
  const Tensor rows = cast(unpack(bytes, bits, DType::U64, {count}), DType::I64);
  const Tensor updates = to_accumulator(reshape(elements, {count, 1}), false);
  const Tensor zeros = full(builder, updates.dtype(), {element_count(shape), 1}, 0);
  return reshape(cast(emit(Scatter{.combine = Opcode::Add}, {zeros, rows, updates}), elements.dtype()), shape);
}

// A vector that numbers the ones of a mask from 1, and has 0 elsewhere.
Tensor ordinals(Tensor mask) {
  const Tensor flat = cast(merge_axes(mask, 0, mask.rank()), DType::I32);
  return cumulative(Reduction::Sum, flat, 0) * flat;
}

}  // namespace

Tensor unpack(Tensor bytes, int bits, DType dtype, const Shape& shape) {
  return emit(Unpack{bits, dtype, shape}, {bytes});
}

Tensor kept_as_codes(Tensor codes) {
  if (size_of(codes.dtype()) > 1 || is_small(codes.shape()) || producer<Unpack>(codes)) return codes;
  return unpack(reinterpret(merge_axes(codes, 0, codes.rank()), DType::U8), 8, codes.dtype(), codes.shape());
}

Tensor masked(Tensor elements, Tensor mask) {
  return reshape(gather(pad(elements, 0, 1, 0), ordinals(mask), 0), mask.shape());
}

Tensor unmasked(Tensor x, Tensor mask, const Dim& count) {
  const Tensor rows = cast(ordinals(mask), DType::I64);
  const Tensor zeros = full(x.builder(), x.dtype(), {count + 1, 1}, 0);
  return slice(squeeze(emit(Scatter{}, {zeros, rows, reshape(x, {rows.size(0), 1})}), {1}), 0, 1, count);
}

Tensor sparse(Tensor elements, const std::vector<int64_t>& places, const Shape& shape) {
  Builder& builder = elements.builder();
  if (places.empty()) return full(builder, elements.dtype(), shape, 0);
  const int64_t total = element_count(shape).value();
  if (total > any_size.max) fail(GMILL_UNSUPPORTED, "a sparse constant can have at most ", any_size.max, " places");
  const int bits = std::max(static_cast<int>(std::bit_width<std::uint64_t>(total - 1)), 1);

  std::vector<int64_t> order(places.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place_of = [&](int64_t index) { return places[index]; };
  std::ranges::sort(order, {}, place_of);
  const bool repeats = std::ranges::adjacent_find(order, {}, place_of) != order.end();
  if (repeats || std::ssize(places) * bits < total) return listed(elements, places, bits, shape);

  const Tensor mask = bit_string(builder, total, [&](auto&& set) { std::ranges::for_each(places, set); });
  // Packed elements stay so if they are in order already.
  return masked(gather(elements, builder.constant(DType::I64, {std::ssize(order)}, order.data()), 0),
                unpack(mask, 1, DType::U8, shape));
}

}  // namespace gmill::lower
