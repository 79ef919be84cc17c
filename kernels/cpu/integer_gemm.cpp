// Products of bytes, with exact 32-bit sums. It is also compiled for each extension that multiplies four bytes at once.
#include "kernels/cpu/dot.hpp"
#include "kernels/cpu/entry_points.hpp"
#include "kernels/panels.hpp"

namespace gmill::kernels::GMILL_ISA {
namespace {

constexpr int64_t vectors_per_panel = panel_width / lanes;
constexpr int widest = lanes == 16 ? 4 : 2, tallest = 6;

// Each row becomes Dot::parts runs of words, in the form that Dot takes, and then the number that its sums start from.
void stage_rows(const IntegerGemm& gemm, int64_t pitch) {
  for (int64_t row = 0; row < gemm.rows; ++row) {
    const std::uint8_t* from = gemm.a + row * gemm.a_row;
    int32_t* to = gemm.scratch + row * IntegerGemm::row_words(gemm.depth);
    Words start = 0;
    for (int64_t k = 0; k < gemm.depth; k += 4 * lanes, to += lanes) {
      Words bytes = 0;
      if (k + 4 * lanes <= gemm.depth) {
        std::memcpy(&bytes.data, from + k, sizeof bytes);
      } else {
        std::memcpy(&bytes.data, from + k, gemm.depth - k);
      }
      GMILL_UNROLL for (int part = 0; part < Dot::parts; ++part)
          AllLanes::store(to + part * pitch, Dot::left(bytes, part));
      start = Dot::correct(start, bytes);
    }
    gemm.scratch[row * IntegerGemm::row_words(gemm.depth) + 2 * pitch] = xsimd::reduce_add(start);
  }
}

template <int Rows, int Vectors>
[[gnu::noinline]] void run_tile(const IntegerGemm& gemm, int64_t row, int64_t column, int64_t pitch) {
  const int64_t a_row = IntegerGemm::row_words(gemm.depth), words = ceil_div(gemm.depth, 4),
                b_panel = words * panel_width;
  const int32_t* a = gemm.scratch + row * a_row;
  Words sums[Rows][Vectors];
  GMILL_UNROLL for (int i = 0; i < Rows; ++i) {
    GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] = a[i * a_row + 2 * pitch];
  }
  GMILL_UNROLL for (int part = 0; part < Dot::parts; ++part) {
    const int32_t* b = gemm.b + column / panel_width * b_panel + column % panel_width;
    for (const int32_t *left = a + part * pitch, *end = left + words; left < end; ++left, b += panel_width) {
      Words right[Vectors];
      GMILL_UNROLL for (int v = 0; v < Vectors; ++v) {
        right[v] =
            Dot::right(AllLanes::load(b + v / vectors_per_panel * b_panel + v % vectors_per_panel * lanes), part);
      }
      GMILL_UNROLL for (int i = 0; i < Rows; ++i) {
        const Words word = left[i * a_row];
        GMILL_UNROLL for (int v = 0; v < Vectors; ++v) sums[i][v] = Dot::add(sums[i][v], word, right[v]);
      }
    }
  }
  GMILL_UNROLL for (int i = 0; i < Rows; ++i) {
    GMILL_UNROLL for (int v = 0; v < Vectors; ++v)
        AllLanes::store(gemm.c + (row + i) * gemm.c_row + column + v * lanes, sums[i][v]);
  }
}

}  // namespace

void integer_gemm(const IntegerGemm& gemm) {
  const int64_t pitch = IntegerGemm::run_words(gemm.depth), tiles = ceil_div(gemm.rows, tallest);
  if (!gemm.is_staged) stage_rows(gemm, pitch);
  for (int64_t column = 0; column < gemm.columns; column += widest * lanes) {
    for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
      const int64_t height = ceil_div(gemm.rows - row, tiles - tile);
      with_constant<widest>(ceil_div(gemm.columns - column, lanes), [&](auto vectors) {
        with_constant<tallest>(height, [&](auto rows) { run_tile<rows, vectors>(gemm, row, column, pitch); });
      });
      row += height;
    }
  }
}

}  // namespace gmill::kernels::GMILL_ISA
