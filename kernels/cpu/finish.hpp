// Finishes and stores a register tile of sums.
#pragma once

#include "kernels/cpu/math.hpp"
#include "kernels/kernels.hpp"

namespace gmill::kernels::GMILL_ISA {

// Only the last vector of a row may be partial.
template <int Vectors>
GMILL_INLINE Floats load_vector(const float* row, int vector, const auto& last) {
  return vector + 1 < Vectors ? AllLanes::load(row + vector * lanes) : last.load(row + vector * lanes);
}

template <int Rows, int Vectors>
GMILL_INLINE void finish_tile(Floats (&sums)[Rows][Vectors], const Finish& finish, int64_t row, int64_t column,
                              const auto& last) {
  for (int n = 0; n < finish.addend_count; ++n) {
    const auto& [data, row_stride, column_stride] = finish.addends[n];
    const float* addend = data + row * row_stride + column * column_stride;
    if (column_stride == 0) {
      GMILL_UNROLL for (int i = 0; i < Rows; ++i, addend += row_stride) {
        GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] += *addend;
      }
    } else if (Rows > 1 && row_stride == 0) {
      GMILL_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Floats bias = load_vector<Vectors>(addend, v, last);
        GMILL_UNROLL for (int i = 0; i < Rows; ++i) sums[i][v] += bias;
      }
    } else {
      GMILL_UNROLL for (int i = 0; i < Rows; ++i, addend += row_stride) {
        GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] += load_vector<Vectors>(addend, v, last);
      }
    }
  }
  if (finish.clamp) {
    const Floats low = finish.low, high = finish.high;
    GMILL_UNROLL for (int i = 0; i < Rows; ++i) {
      GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] = clamp(sums[i][v], low, high);
    }
  }
}

template <int Rows, int Vectors>
GMILL_INLINE void store_tile(const Floats (&sums)[Rows][Vectors], float* to, int64_t row_stride, const auto& last) {
  GMILL_UNROLL for (int i = 0; i < Rows; ++i, to += row_stride) {
    GMILL_UNROLL for (int v = 0; v + 1 < Vectors; ++v) AllLanes::store(to + v * lanes, sums[i][v]);
    last.store(to + (Vectors - 1) * lanes, sums[i][Vectors - 1]);
  }
}

}  // namespace gmill::kernels::GMILL_ISA
