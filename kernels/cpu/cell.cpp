// The time loops of recurrent layers.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/math.hpp"
#include "kernels/panels.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

// One time step. Column strides are 1.
struct Moment {
  int64_t rows, size;
  Matrix<const float> x;       // The input's share of the gates.
  Matrix<float> product;       // The state's share.
  Matrix<const float> hidden;  // From the step before.
  Matrix<float> y;
};

// A vector of units, in one row of the batch.
template <class Part>
struct Units {
  const Moment& now;
  int64_t row, first;
  Part part;

  template <class T>
  GMILL_INLINE Floats load(const Matrix<T>& matrix, int64_t gate = 0) const {
    return part.load(static_cast<const float*>(matrix.data) + row * matrix.row_stride + gate * now.size + first);
  }
  GMILL_INLINE void store(const Matrix<float>& matrix, Floats value) const {
    part.store(matrix.data + row * matrix.row_stride + first, value);
  }
  GMILL_INLINE Floats sum(int64_t gate) const { return load(now.x, gate) + load(now.product, gate); }
  GMILL_INLINE Floats gru_blend(Floats recurrent_share) const {
    const Floats candidate = tanh(load(now.x, 2) + recurrent_share);
    return xsimd::fma(sigmoid(sum(0)), load(now.hidden) - candidate, candidate);
  }
};

GMILL_INLINE void compute(const Moment& now, const Matrix<float>& to, auto&& result) {
  for (int64_t row = 0; row < now.rows; ++row) {
    for_vectors(now.size, [&](int64_t first, auto part) {
      const Units<decltype(part)> units{now, row, first, part};
      units.store(to, result(units));
    });
  }
}

GMILL_INLINE Gemm state_product(const Recurrence& loop, const float* weights, int64_t columns) {
  const Panels panels(loop.size, columns);
  return {.rows = loop.rows,
          .columns = columns,
          .depth = loop.size,
          .b = weights,
          .b_step = panels.width,
          .b_panel = panels.stride,
          .c = loop.scratch,
          .c_row = gate_count(loop.cell) * loop.size};
}

[[gnu::flatten]] void for_moments(const Recurrence& loop, auto&& before, auto&& result) {
  Gemm product = state_product(loop, loop.weights, (loop.cell == Cell::Gru ? 2 : gate_count(loop.cell)) * loop.size);
  Moment now{loop.rows, loop.size, loop.x, {product.c, product.c_row, 1}, loop.hidden, loop.y};
  for (int64_t step = 0; step < loop.steps; ++step) {
    product.a = now.hidden.data;
    product.a_row = now.hidden.row_stride;
    gemm(product);
    before(now);
    compute(now, now.y, result);
    now.hidden = {now.y.data, now.y.row_stride, 1};
    now.x.data += loop.x_step;
    now.y.data += loop.y_step;
  }
}

}  // namespace

void recur(const Recurrence& loop) {
  const auto run = [&](auto&& result) { for_moments(loop, [](const Moment&) {}, result); };
  switch (loop.cell) {
    case Cell::Lstm:
      return run([&](const auto& units) {
        const Floats fresh = sigmoid(units.sum(0)) * tanh(units.sum(3));
        const Floats state = xsimd::fma(sigmoid(units.sum(2)), units.load(loop.state), fresh);
        units.store(loop.state, state);
        return sigmoid(units.sum(1)) * tanh(state);
      });
    case Cell::Gru: {
      Gemm product = state_product(loop, loop.candidate, loop.size);
      const Matrix<float> reset{loop.scratch + loop.rows * product.c_row, loop.size, 1};
      product.a = reset.data;
      product.a_row = reset.row_stride;
      product.c += 2 * loop.size;
      const auto multiply_reset_state = [&](const Moment& now) {
        compute(now, reset, [&](const auto& units) { return sigmoid(units.sum(1)) * units.load(now.hidden); });
        gemm(product);
      };
      return for_moments(loop, multiply_reset_state,
                         [](const auto& units) { return units.gru_blend(units.load(units.now.product, 2)); });
    }
    case Cell::GruResetAfter:
      return run([&](const auto& units) {
        const Floats bias = units.part.load(loop.candidate + units.first);
        return units.gru_blend(sigmoid(units.sum(1)) * (units.load(units.now.product, 2) + bias));
      });
    case Cell::RnnTanh: return run([](const auto& units) { return tanh(units.sum(0)); });
    default: return run([](const auto& units) { return xsimd::max(units.sum(0), Floats(0.F)); });
  }
}

}  // namespace gmill::kernels::GMILL_ISA
