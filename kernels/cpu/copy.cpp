// Copies between any two sets of strides.
#include "kernels/cpu/entry_points.hpp"
#include "kernels/cpu/simd.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

template <class Word>
GMILL_INLINE void copy_elements(int64_t rows, int64_t columns, Matrix<const void> x, Matrix<void> y) {
  constexpr int64_t size = sizeof(Word);
  for (int64_t row = 0; row < rows; ++row) {
    const char* from = static_cast<const char*>(x.data) + row * x.row_stride * size;
    char* to = static_cast<char*>(y.data) + row * y.row_stride * size;
    if (x.column_stride == 1 && y.column_stride == 1) {
      std::memcpy(to, from, columns * size);
      continue;
    }
    _Pragma("GCC unroll 4") for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(to + column * y.column_stride * size, from + column * x.column_stride * size, size);
    }
  }
}

// x has unit stride down its columns, and y along its rows.
void transpose_words(int64_t rows, int64_t columns, const float* x, int64_t x_column, float* y, int64_t y_row) {
  for (int64_t row = 0; row < rows; row += lanes) {
    const int64_t height = least(lanes, rows - row);
    const FirstLanes down(height);
    for (int64_t column = 0; column < columns; column += lanes) {
      const int64_t width = least(lanes, columns - column);
      const FirstLanes along(width);
      Floats tile[lanes];
      GMILL_UNROLL for (int64_t j = 0; j < lanes; ++j) {
        tile[j] = j < width ? down.load(x + (column + j) * x_column + row) : Floats(0.F);
      }
      transpose(tile);
      GMILL_UNROLL for (int64_t i = 0; i < lanes; ++i) {
        if (i < height) along.store(y + (row + i) * y_row + column, tile[i]);
      }
    }
  }
}

// The phases of a stride of two, or the parts of complex numbers, are joined or taken apart by shuffles.
// This gives how many of the `count` pairs it has joined.
int64_t interleave(int64_t count, const float* x, int64_t x_other, float* y) {
  int64_t j = 0;
  for (; j + lanes <= count; j += lanes) {
    const Floats first = AllLanes::load(x + j), second = AllLanes::load(x + x_other + j);
    AllLanes::store(y + 2 * j, xsimd::zip_lo(first, second));
    AllLanes::store(y + 2 * j + lanes, xsimd::zip_hi(first, second));
  }
  return j;
}

// The second vector starts one element early, so that it ends with the last element that is wanted.
struct EveryOther {
  static constexpr std::uint32_t get(size_t lane, size_t size) { return 2 * lane + (lane < size / 2 ? 0 : 1); }
};

GMILL_INLINE Floats load_every_other(const float* x) {
  return xsimd::shuffle(AllLanes::load(x), AllLanes::load(x + lanes - 1),
                        xsimd::make_batch_constant<std::uint32_t, EveryOther>());
}

void copy_words(int64_t rows, int64_t columns, Matrix<const void> x, Matrix<void> y) {
  const auto* from = static_cast<const float*>(x.data);
  auto* to = static_cast<float*>(y.data);
  const auto each_vector = [&](auto&& read) {
    for (int64_t row = 0; row < rows; ++row, from += x.row_stride, to += y.row_stride) {
      for_vectors(columns, [&](int64_t j, const auto& part) { part.store(to + j, read(j, part)); });
    }
  };
  const bool is_worth_transposing = least(rows, lanes) * least(columns, lanes) * 6 >= lanes * lanes;
  if (y.column_stride == 1 && x.column_stride == 1 && columns <= 1024) {
    each_vector([&](int64_t j, const auto& part) { return part.load(from + j); });
  } else if (y.column_stride == 1 && x.column_stride == 0) {
    each_vector([&](int64_t, const auto&) {
      float word = 0;
      std::memcpy(&word, from, sizeof word);
      return Floats(word);
    });
  } else if (y.column_stride == 1 && x.column_stride == 2 && columns >= lanes) {
    for (int64_t row = 0; row < rows; ++row, from += x.row_stride, to += y.row_stride) {
      for (int64_t j = 0; j < columns; j += lanes) {
        const int64_t start = least(j, columns - lanes);
        AllLanes::store(to + start, load_every_other(from + 2 * start));
      }
    }
  } else if (rows == 2 && x.column_stride == 1 && y.column_stride == 2 && y.row_stride == 1) {
    const int64_t done = interleave(columns, from, x.row_stride, to);
    copy_elements<std::uint32_t>(2, columns - done, {from + done, x.row_stride, 1}, {to + 2 * done, 1, 2});
  } else if (y.column_stride == 1 && x.row_stride == 1 && x.column_stride != 1 && is_worth_transposing) {
    transpose_words(rows, columns, from, x.column_stride, to, y.row_stride);
  } else if (y.row_stride == 1 && x.column_stride == 1 && y.column_stride != 1 && is_worth_transposing) {
    transpose_words(columns, rows, from, x.row_stride, to, y.column_stride);  // NOLINT(*-suspicious-call-argument)
  } else {
    copy_elements<std::uint32_t>(rows, columns, x, y);
  }
}

}  // namespace

void copy(int64_t element_size, int64_t rows, int64_t columns, const Matrix<const void>& x, const Matrix<void>& y) {
  if (columns < 4 && rows > columns && (columns == 1 || x.column_stride != 1 || y.column_stride != 1)) {
    // The longer loop goes inside.
    return copy(element_size, columns, rows, {x.data, x.column_stride, x.row_stride},  // NOLINT(*-suspicious-call-*)
                {y.data, y.column_stride, y.row_stride});
  }
  switch (element_size) {
    case 1: return copy_elements<std::uint8_t>(rows, columns, x, y);
    case 2: return copy_elements<std::uint16_t>(rows, columns, x, y);
    case 4: return copy_words(rows, columns, x, y);
    default: return copy_elements<std::uint64_t>(rows, columns, x, y);
  }
}

}  // namespace gmill::kernels::GMILL_ISA
