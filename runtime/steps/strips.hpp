// What the steps of integer products share. Sums are made a strip at a time, and finished while they are in L1.
#pragma once

#include "kernels/integer.hpp"
#include "kernels/panels.hpp"
#include "runtime/steps/epilogue.hpp"

namespace gmill {

class Strips {
 public:
  static constexpr int64_t width = 64, row_grain = 6, most_words = 256 * width;
  static constexpr int64_t scratch = most_words * sizeof(int32_t);

  // For a matrix of weights of this size.
  explicit Strips(int64_t words = 0, int64_t columns = 1);

  // Weights that do not stay in cache are read once for each block of rows, so there the blocks are tall.
  bool streams() const { return streams_; }
  int64_t most_rows() const;
  // How many rows and columns a task takes, of `count` products.
  ProductTile share(int64_t count, int64_t rows, int threads) const;

  // Calls multiply(first column, columns, sums, their row stride) for each strip of a tile, and finishes it.
  static void run(const Epilogue& epilogue, const Frame& frame, const Epilogue::Place& tile, int64_t rows,
                  int64_t columns, std::byte* memory, auto&& multiply) {
    auto* sums = reinterpret_cast<int32_t*>(memory);
    Epilogue::Loops::Offsets offsets = tile.offsets;
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t count = std::min(width, columns - column), pitch = round_up(count, panel_width);
      multiply(column, count, sums, pitch);
      epilogue.run_rest(frame, {offsets, tile.row_strides, tile.column_strides}, rows, count, memory + scratch,
                        {sums, pitch, 1});
      for (size_t i = 0; i < epilogue.walked_count(); ++i) offsets[i] += width * tile.column_strides[i];
    }
  }

 private:
  int64_t columns_;
  bool streams_;
};

// See IntegerKernels::are_small.
bool has_small_weights(const StepSetup& setup);

}  // namespace gmill
