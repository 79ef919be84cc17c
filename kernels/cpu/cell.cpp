// The time loops of recurrent layers.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/math.hpp"
#include "kernels/panels.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

// One time step. Column strides are 1.
struct Moment {
  Matrix<const float> x;       // The input's share of the gates.
  Matrix<const float> hidden;  // From the step before.
  Matrix<float> y;
};

// A vector of units, in one row of the batch.
template <class Part>
struct Units {
  const Recurrence& loop;
  const Moment& now;
  int64_t row, first;
  Part part;

  template <class T>
  GMILL_INLINE Floats load(const Matrix<T>& matrix, int64_t gate = 0) const {
    return part.load(static_cast<const float*>(matrix.data) + row * matrix.row_stride + gate * loop.size + first);
  }
  GMILL_INLINE void store(const Matrix<float>& matrix, Floats value) const {
    part.store(matrix.data + row * matrix.row_stride + first, value);
  }

  // `product` is the state's share of each gate. An LSTM also gives its new cell state.
  template <Cell Kind>
  GMILL_INLINE Floats next(const Floats* product, Floats& state) const {
    const auto sum = [&](int gate) { return load(now.x, gate) + product[gate]; };
    if constexpr (Kind == Cell::Lstm) {
      state = xsimd::fma(sigmoid(sum(2)), load(loop.state), sigmoid(sum(0)) * tanh(sum(3)));
      return sigmoid(sum(1)) * tanh(state);
    } else if constexpr (Kind == Cell::Gru || Kind == Cell::GruResetAfter) {
      Floats share = product[2];
      if constexpr (Kind == Cell::GruResetAfter) share = sigmoid(sum(1)) * (share + part.load(loop.candidate + first));
      const Floats candidate = tanh(load(now.x, 2) + share);
      return xsimd::fma(sigmoid(sum(0)), load(now.hidden) - candidate, candidate);
    } else {
      return Kind == Cell::RnnTanh ? tanh(sum(0)) : xsimd::max(sum(0), Floats(0.F));
    }
  }
};

// Several vectors go together, so that their long chains of arithmetic overlap.
template <Cell Kind, int Count, class Part>
GMILL_INLINE void advance(const Units<Part> (&units)[Count], const Floats (&products)[Count][gate_count(Kind)]) {
  Floats results[Count], states[Count];
  GMILL_UNROLL for (int i = 0; i < Count; ++i) results[i] = units[i].template next<Kind>(products[i], states[i]);
  GMILL_UNROLL for (int i = 0; i < Count; ++i) {
    units[i].store(units[i].now.y, results[i]);
    if constexpr (Kind == Cell::Lstm) units[i].store(units[i].loop.state, states[i]);
  }
}

// Calls body(units) on all vectors of all rows, in pairs where it can.
GMILL_INLINE void for_units(const Recurrence& loop, const Moment& now, auto&& body) {
  const int64_t paired = loop.size / (2 * lanes) * (2 * lanes);
  for (int64_t row = 0; row < loop.rows && paired > 0; ++row) {
    for (int64_t first = 0; first < paired; first += 2 * lanes) {
      const Units<AllLanes> pair[] = {{loop, now, row, first, {}}, {loop, now, row, first + lanes, {}}};
      body(pair);
    }
  }
  for (int64_t first = paired; first < loop.size; first += lanes) {
    const FirstLanes<float> part(least(loop.size - first, lanes));
    for (int64_t row = 0; row < loop.rows; ++row) {
      const Units<FirstLanes<float>> one[] = {{loop, now, row, first, part}};
      body(one);
    }
  }
}

GMILL_INLINE void for_moments(const Recurrence& loop, auto&& body) {
  Moment now{loop.x, loop.hidden, loop.y};
  for (int64_t step = 0; step < loop.steps; ++step) {
    body(now);
    now.hidden = {now.y.data, now.y.row_stride, 1};
    now.x.data += loop.x_step;
    now.y.data += loop.y_step;
  }
}

// With a small state, a call of gemm costs as much as its arithmetic, so the gates are summed in registers here. The
// sums run in the same order.
template <Cell Kind>
[[gnu::flatten]] void run_in_registers(const Recurrence& loop) {
  constexpr int gates = gate_count(Kind);
  const Panels panels(loop.size, gates * loop.size);
  for_moments(loop, [&](const Moment& now) {
    for_units(loop, now, [&]<int Count>(const auto(&units)[Count]) {
      Floats products[Count][gates];
      const float* weights[gates];
      GMILL_UNROLL for (int gate = 0; gate < gates; ++gate) {
        weights[gate] = loop.weights + panels.offset(0, gate * loop.size + units[0].first);
        GMILL_UNROLL for (int i = 0; i < Count; ++i) products[i][gate] = 0.F;
      }
      const float* hidden = now.hidden.data + units[0].row * now.hidden.row_stride;
      const int64_t second = lanes == panel_width ? panels.stride : lanes;
      for (int64_t k = 0, at = 0; k < loop.size; ++k, at += panels.width) {
        const Floats scalar = hidden[k];
        GMILL_UNROLL for (int gate = 0; gate < gates; ++gate) {
          GMILL_UNROLL for (int i = 0; i < Count; ++i) {
            products[i][gate] =
                xsimd::fma(scalar, units[i].part.load(weights[gate] + at + i * second), products[i][gate]);
          }
        }
      }
      advance<Kind>(units, products);
    });
  });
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

template <Cell Kind>
[[gnu::flatten]] void run_on_gemm(const Recurrence& loop) {
  constexpr int gates = gate_count(Kind);
  Gemm product = state_product(loop, loop.weights, (Kind == Cell::Gru ? 2 : gates) * loop.size);
  const Matrix<float> sums{product.c, product.c_row, 1}, reset{loop.scratch + loop.rows * product.c_row, loop.size, 1};
  Gemm candidate = state_product(loop, loop.candidate, loop.size);
  candidate.a = reset.data;
  candidate.a_row = reset.row_stride;
  candidate.c += Kind == Cell::Gru ? 2 * loop.size : 0;
  for_moments(loop, [&](const Moment& now) {
    product.a = now.hidden.data;
    product.a_row = now.hidden.row_stride;
    gemm(product);
    if constexpr (Kind == Cell::Gru) {
      for_units(loop, now, [&](const auto& group) {
        for (const auto& units : group) {
          units.store(reset, sigmoid(units.load(now.x, 1) + units.load(sums, 1)) * units.load(now.hidden));
        }
      });
      gemm(candidate);
    }
    for_units(loop, now, [&]<int Count>(const auto(&units)[Count]) {
      Floats products[Count][gates];
      GMILL_UNROLL for (int i = 0; i < Count; ++i) {
        GMILL_UNROLL for (int gate = 0; gate < gates; ++gate) products[i][gate] = units[i].load(sums, gate);
      }
      advance<Kind>(units, products);
    });
  });
}

template <Cell Kind>
void run_common(const Recurrence& loop) {
  // No vector of a gate may straddle two panels.
  const bool is_aligned = loop.size % panel_width == 0 || panel_width % loop.size == 0;
  const bool is_small = loop.size <= lanes || (loop.rows <= 2 && loop.size <= 64);
  is_aligned&& is_small ? run_in_registers<Kind>(loop) : run_on_gemm<Kind>(loop);
}

}  // namespace

void recur(const Recurrence& loop) {
  switch (loop.cell) {
    case Cell::Lstm: return run_common<Cell::Lstm>(loop);
    case Cell::GruResetAfter: return run_common<Cell::GruResetAfter>(loop);
    case Cell::Gru: return run_on_gemm<Cell::Gru>(loop);
    case Cell::RnnTanh: return run_on_gemm<Cell::RnnTanh>(loop);
    default: return run_on_gemm<Cell::RnnRelu>(loop);
  }
}

}  // namespace gmill::kernels::GMILL_ISA
