// The pooling kernel runs its vectors along the channels. These are the pools that would leave them empty, or that
// need no float32.
#include <algorithm>

#include "compiler/lower/vocabulary.hpp"
#include "compiler/passes/codes.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/pool.hpp"

namespace gmill::rules {
namespace {

constexpr int64_t few_channels = 4, few_taps = 8;

bool is_padded(const Window& window) { return window.before != 0 || window.after != 0; }

// One axis at a time, as elementwise work on a slice for each tap. A mean is left as its sum.
Tensor unrolled(const Pool& pool, Tensor x, const Shape& result, double padding) {
  const Tensor fill = x.builder().scalar(x.dtype(), padding);
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Window& window = pool.windows[axis - 2];
    const Tensor padded = pad(x, axis, window.before, window.after, PadMode::Constant, fill);
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const Tensor read = slice(padded, axis, tap * window.dilation, result[axis], window.stride);
      x = tap == 0 ? read : map(pool.reduction == Reduction::Max ? Opcode::Max : Opcode::Add, {x, read});
    }
  }
  return x;
}

}  // namespace

Tensor reduce_whole_window(const Rewriter& /*rewriter*/, Tensor y) {
  const auto pool = producer<Pool>(y);
  if (!pool) return {};
  const Tensor x = pool.inputs[0];
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Window& window = pool->windows[axis - 2];
    if (is_padded(window) || window.dilation != 1 || x.size(axis) != window.size) return {};
  }
  return emit(Reduce{pool->reduction, lower::axis_range(2, x.rank())}, {x});
}

Tensor unroll_narrow_pool(const Rewriter& rewriter, Tensor y) {
  const auto pool = producer<Pool>(y);
  if (!pool || is_constant(y) || !proves_at_most(y.size(1), few_channels)) return {};
  const bool is_max = pool->reduction == Reduction::Max, is_mean = pool->reduction == Reduction::Mean;
  const auto suits = [&](const Window& window) { return window.size <= few_taps && !(is_mean && is_padded(window)); };
  if (!std::ranges::all_of(pool->windows, suits) || !(is_max || rewriter.may_round())) return {};

  const Tensor x = unrolled(*pool.op, pool.inputs[0], y.shape(), is_max ? -lower::infinity : 0);
  double taps = 1;
  for (const Window& window : pool->windows) taps *= static_cast<double>(window.size);
  return is_mean ? x * (1 / taps) : x;
}

// The largest code stands for the largest number.
Tensor pool_codes(const Rewriter& /*rewriter*/, Tensor y) {
  const auto pool = producer<Pool>(y);
  if (!pool || pool->reduction != Reduction::Max || is_constant(y)) return {};
  // A window of nothing but padding would give minus infinity, which has no code.
  const auto suits = [](const Window& window) {
    return window.size <= few_taps && window.dilation == 1 && proves_at_most(window.before, window.size - 1) &&
           proves_at_most(window.after, window.size - 1);
  };
  const auto x = std::ranges::all_of(pool->windows, suits) ? dequantized(pool.inputs[0]) : std::nullopt;
  if (!x || !is_byte(x->codes) || x->zero.rank() > 0 || !(scalar_value(x->scale) > 0)) return {};
  const Tensor codes = unrolled(*pool.op, x->codes, y.shape(), x->codes.dtype() == DType::U8 ? 0 : INT8_MIN);
  const Tensor real = cast(codes, DType::F32), centred = scalar_value(x->zero) == 0 ? real : real - x->zero;
  return lower::scaled(centred, *scalar_value(x->scale));
}

}  // namespace gmill::rules
