#include "runtime/steps/strips.hpp"

namespace gmill {
namespace {

constexpr int64_t cached_weight_words = 32 * 1024, cached_sums = 6 * 1024;

}  // namespace

Strips::Strips(int64_t words, int64_t columns) : columns_(columns), streams_(words * columns > cached_weight_words) {}

int64_t Strips::most_rows() const {
  return (streams_ ? most_words : cached_sums) / std::min(round_up(columns_, panel_width), width) / row_grain *
         row_grain;
}

ProductTile Strips::share(int64_t count, int64_t rows, int threads) const {
  ProductTile tile{even_block(rows, most_rows(), row_grain), columns_};
  const int64_t blocks = ceil_div(rows, tile.rows);
  if (threads == 1 || count * blocks >= 4 * threads) return tile;
  // Threads that share out rows keep their activations from layer to layer, and those that share out columns their
  // weights.
  if (8 * rows >= columns_ && rows >= 2 * row_grain * threads) {
    tile.rows = even_block(rows, ceil_div(rows, round_up(blocks, threads)), row_grain);
  } else {
    tile.columns = round_up(ceil_div(columns_, 2 * int64_t{threads}), width);
  }
  return tile;
}

bool has_small_weights(const StepSetup& setup) {
  const Weight* weight = setup.weight(1);
  return weight &&
         setup.kernels().integer->are_small(weight->elements<std::int8_t>().data(), std::ssize(weight->bytes));
}

}  // namespace gmill
