// The gates of recurrent layers.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/math.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

// A vector of units, in one row of the batch.
template <class Part>
struct Units {
  const CellStep& step;
  int64_t row, first;
  Part part;

  template <class T>
  GMILL_INLINE Floats load(const Matrix<T>& matrix, int64_t gate = 0) const {
    return part.load(static_cast<const float*>(matrix.data) + row * matrix.row_stride + gate * step.size + first);
  }
  GMILL_INLINE void store(const Matrix<float>& matrix, Floats value) const {
    part.store(matrix.data + row * matrix.row_stride + first, value);
  }
  GMILL_INLINE Floats gru_gate(int64_t gate) const { return sigmoid(load(step.x, gate) + load(step.product, gate)); }
  GMILL_INLINE Floats gru_blend(Floats recurrent_share) const {
    const Floats candidate = tanh(load(step.x, 2) + recurrent_share);
    return xsimd::fma(gru_gate(0), load(step.hidden) - candidate, candidate);
  }
};

[[gnu::flatten]] void compute(const CellStep& step, auto&& result) {
  for (int64_t row = 0; row < step.rows; ++row) {
    for_vectors(step.size, [&](int64_t first, auto part) {
      const Units<decltype(part)> units{step, row, first, part};
      units.store(step.y, result(units));
    });
  }
}

}  // namespace

void cell(Cell cell, const CellStep& step) {
  switch (cell) {
    case Cell::Lstm:
      return compute(step, [&](const auto& units) {
        const Floats fresh = sigmoid(units.load(step.product, 0)) * tanh(units.load(step.product, 3));
        const Floats state = xsimd::fma(sigmoid(units.load(step.product, 2)), units.load(step.cell), fresh);
        units.store(step.cell, state);
        return sigmoid(units.load(step.product, 1)) * tanh(state);
      });
    case Cell::Gru: return compute(step, [&](const auto& units) { return units.gru_blend(units.load(step.product, 2)); });
    case Cell::GruResetAfter:
      return compute(step, [&](const auto& units) {
        const Floats bias = units.part.load(step.bias + units.first);
        return units.gru_blend(units.gru_gate(1) * (units.load(step.product, 2) + bias));
      });
    case Cell::RnnTanh: return compute(step, [&](const auto& units) { return tanh(units.load(step.product)); });
    default: return compute(step, [&](const auto& units) { return xsimd::max(units.load(step.product), Floats(0.F)); });
  }
}

void gru_reset(const CellStep& step) {
  compute(step, [&](const auto& units) { return units.gru_gate(1) * units.load(step.hidden); });
}

}  // namespace gmill::kernels::GMILL_ISA
