#include "compiler/lower/integer_products.hpp"

#include "compiler/lower/convolution.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "kernels/panels.hpp"
#include "runtime/ops/narrow_matmul.hpp"

namespace gmill::lower {
namespace {

// The same differences, as codes of another signedness. The zero point becomes int32, or absent if it is 0.
Codes recoded(const Codes& codes, DType dtype) {
  const DType own = codes.values.dtype();
  expect(own == DType::U8 || own == DType::I8, "it takes 8-bit integers, not ", own);
  Builder& builder = codes.values.builder();
  const double shift = own == dtype ? 0 : dtype == DType::U8 ? 128 : -128;
  const Tensor zero =
      shifted(codes.zero_point ? cast(codes.zero_point, DType::I32) : builder.scalar(DType::I32, 0), shift);
  return {own == dtype ? codes.values : cast(cast(codes.values, DType::I32) + shift, dtype),
          builder.uniform_value(zero) == 0 ? Tensor() : zero};
}

Tensor multiply_bytes(Tensor a, Tensor b) {
  const int depth = b.rank() - 2;
  const Tensor runs = split_into_runs(split_into_runs(b, depth + 1, panel_width), depth, 4);
  const Tensor packed = permute(runs, joined(axis_range(0, depth), {depth + 2, depth, depth + 3, depth + 1}));
  return a.builder().add(IntegerMatMul{b.size(-1)}, {a, packed})[0];
}

// The zero points come out of the sums, so that the kernel multiplies the codes as they are.
Tensor multiply_matrices(const Codes& left, const Codes& right) {
  const auto [a, a_zero] = recoded(left, DType::U8);
  const auto [b, b_zero] = recoded(right, DType::I8);
  Builder& builder = a.builder();
  const Dim depth = builder.constraints().equal(a.size(-1), b.size(-2), "the depth of the product");
  Tensor sums = multiply_bytes(a, b);
  if (b_zero) sums = sums + multiply_bytes(a, full(builder, DType::I8, {depth, 1}, 1)) * -b_zero;
  if (!a_zero) return sums;
  const Tensor column_sums = sum(cast(b, DType::I32), {b.rank() - 2});
  return sums + a_zero * (b_zero ? b_zero * size_as(builder, depth, DType::I32) - column_sums : -column_sums);
}

Tensor centred(const Codes& codes) {
  const Tensor values = cast(codes.values, DType::F32);
  return codes.zero_point ? values - cast(codes.zero_point, DType::F32) : values;
}

}  // namespace

Tensor integer_matmul(Codes a, Codes b) {
  expect_rank_from(a.values, 1, "the left operand");
  expect_rank_from(b.values, 1, "the right operand");
  const bool row = a.values.rank() == 1, column = b.values.rank() == 1;
  if (row) a.values = unsqueeze(a.values, {0});
  if (column) b.values = unsqueeze(b.values, {1});
  const Tensor product = multiply_matrices(a, b);
  Axes added;
  if (row) added.push_back(product.rank() - 2);
  if (column) added.push_back(product.rank() - 1);
  return squeeze(product, added);
}

bool suits_integer_kernels(const Shape& core_weights, const std::vector<Window>& windows) {
  int64_t run = core_weights[1].value();
  for (const Window& window : windows) run /= window.size;
  if (core_weights[0] == 1 && windows.back().dilation == 1) run *= windows.back().size;
  return run >= panel_width && core_weights[2].value() >= 4;
}

Tensor integer_core_conv(const Codes& x, Codes weights, const std::vector<Window>& windows) {
  const int count = static_cast<int>(windows.size());
  const Dim groups = weights.values.size(0);
  auto [codes, zero] = recoded(x, DType::U8);
  if (zero) zero = reshape(zero, {});
  codes = move_axis(codes, 1, count + 1);
  for (int i = 0; i < count; ++i) {
    codes =
        pad(codes, 1 + i, windows[i].before, windows[i].after, PadMode::Constant, zero ? cast(zero, DType::U8) : zero);
  }
  // From [groups, batch, channels, positions, taps] to [groups, batch, positions, taps and channels].
  codes = sliding_windows(move_axis(move_axis(split_axis(codes, count + 1, groups), count + 1, 0), count + 2, 2), 3,
                          windows);
  codes = merge_axes(move_axis(codes, 2, codes.rank() - 1), 2 + count, codes.rank());
  const Axes between = axis_range(1, count + 1);
  weights.values = unsqueeze(weights.values, between);
  if (weights.zero_point) weights.zero_point = unsqueeze(with_rank(weights.zero_point, 3), between);
  const Tensor sums = multiply_matrices({codes, zero}, weights);
  return merge_axes(move_axis(move_axis(sums, count + 2, 2), 0, 1), 1, 3);
}

Tensor integer_conv(const Codes& x, const Codes& weights, const std::vector<Window>& windows, int64_t groups) {
  const Tensor core = core_weights(weights.values, groups, false);
  // Sums in float32 are exact below 2^24.
  if (core.size(1).value() <= (1 << 24) / (255 * 255) && !suits_integer_kernels(core.shape(), windows)) {
    return cast(conv(centred(x), centred(weights), {}, windows, groups), DType::I32);
  }
  const Tensor zero = weights.zero_point;
  const bool by_output = zero && element_count(zero.shape()) != 1;
  return integer_core_conv(x, {core, by_output ? reshape(zero, {groups, 1, core.size(2)}) : zero}, windows);
}

}  // namespace gmill::lower
