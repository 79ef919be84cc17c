// The pooling kernel runs its vectors along the channels. These are the pools that would leave them empty.
#include <algorithm>

#include "compiler/lower/basics.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/pool.hpp"

namespace gmill::rules {
namespace {

constexpr int64_t few_channels = 4, few_taps = 8;

bool is_padded(const Window& window) { return window.before != 0 || window.after != 0; }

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

// One axis at a time, as elementwise work on a slice for each tap.
Tensor unroll_narrow_pool(const Rewriter& rewriter, Tensor y) {
  const auto pool = producer<Pool>(y);
  if (!pool || is_constant(y) || !proves_at_most(y.size(1), few_channels)) return {};
  const bool is_max = pool->reduction == Reduction::Max, is_mean = pool->reduction == Reduction::Mean;
  const auto suits = [&](const Window& window) { return window.size <= few_taps && !(is_mean && is_padded(window)); };
  if (!std::ranges::all_of(pool->windows, suits) || !(is_max || rewriter.may_round())) return {};

  Tensor x = pool.inputs[0];
  const Tensor fill = y.builder().scalar(DType::F32, is_max ? -lower::infinity : 0);
  double taps = 1;
  for (int axis = 2; axis < y.rank(); ++axis) {
    const Window& window = pool->windows[axis - 2];
    const Tensor padded = pad(x, axis, window.before, window.after, PadMode::Constant, fill);
    for (int64_t tap = 0; tap < window.size; ++tap) {
      const Tensor read = slice(padded, axis, tap * window.dilation, y.size(axis), window.stride);
      x = tap == 0 ? read : map(is_max ? Opcode::Max : Opcode::Add, {x, read});
    }
    taps *= static_cast<double>(window.size);
  }
  return is_mean ? x * (1 / taps) : x;
}

}  // namespace gmill::rules
