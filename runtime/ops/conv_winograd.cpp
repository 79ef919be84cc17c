// Convolution by Winograd's method: a matrix product for each point of a transformed tile.
//
// Filters are transformed as they are needed, a block at a time. Storing them transformed would make them four times
// as large, and reading that much from memory costs more than the arithmetic does.
#include <cmath>

#include "kernels/panels.hpp"
#include "runtime/ops/conv_steps.hpp"
#include "runtime/steps/epilogue.hpp"
#include "runtime/steps/slide.hpp"

namespace gmill {
namespace {

using kernels::Winograd;

constexpr int64_t most_tile_rows = 4, most_points = 36;
// Room for the rows of one tap, as they are decoded.
constexpr int64_t decoded_margin = 8 * panel_width, decoded_tap = Winograd::filter_stride + 2 * decoded_margin;

class WinogradConv final : public Step {
 public:
  WinogradConv(const Conv& op, const WeightMatrix& matrix, const Winograd& transforms, std::unique_ptr<Step> direct,
               const Slides& order, StepSetup& setup)
      : kernels_(setup.kernels()),
        transforms_(transforms),
        direct_(std::move(direct)),
        order_(order),
        epilogue_(op.epilogue, setup, 2),
        inputs_(matrix.depth() / order.taps()),
        outputs_(matrix.columns()),
        matrix_(matrix),
        zeros_(inputs_) {}

  Work resize(const Sizes& sizes) override {
    Work work = direct_->resize(sizes);
    x_ = sizes.inputs[0].address;
    weights_ = sizes.inputs[1].address;
    epilogue_.resize(sizes);
    const auto axis = [&](int place) {
      return order_.axis(place) < 0 ? Axis{} : epilogue_.axis(sizes, order_.axis(place));
    };
    batch_ = axis(0), line_ = axis(2), pixel_ = axis(3), channel_ = epilogue_.axis(sizes, 1);
    x_batch_ = sizes.inputs[0].strides[0];
    down_ = order_.resolve(sizes, 2);
    along_ = order_.resolve(sizes, 3);
    tile_lines_ = ceil_div(down_.output, transforms_.rows);
    line_tiles_ = ceil_div(along_.output, transforms_.columns);
    tiles_ = batch_.size * tile_lines_ * line_tiles_;
    points_ = down_.span(transforms_.rows) * along_.span(transforms_.columns);

    const int64_t most_tiles = points_ > 8 ? 54 : 132;
    block_ = even_block(tiles_, most_tiles);
    const int64_t blocks = ceil_div(tiles_, block_);
    const int64_t splits = blocks % sizes.threads == 0 || blocks > 4 * sizes.threads ? 1 : sizes.threads;
    block_columns_ = round_up(ceil_div(outputs_, splits), kernels_.gemm_columns);
    pitch_ = round_up(inputs_, panel_width) + (inputs_ % 256 == 0 ? panel_width : 0);
    const auto point_size = [&](int64_t tiles, int64_t width) { return tiles * width | panel_width; };
    input_point_ = point_size(block_, pitch_);
    sum_point_ = point_size(block_, kernels_.gemm_columns);
    const int64_t tiles = std::min(tiles_, most_tiles);
    const int64_t floats = points_ * (point_size(tiles, pitch_) + point_size(tiles, kernels_.gemm_columns) +
                                      Winograd::filter_stride * kernels_.gemm_columns / panel_width) +
                           (matrix_.is_coded() ? order_.taps() * decoded_tap : 0);
    work.scratch = std::max({work.scratch, floats * static_cast<int64_t>(sizeof(float)), epilogue_.scratch()});

    const bool is_channels_last = sizes.inputs[0].strides[1] == 1 && channel_.strides[Epilogue::y] == 1;
    is_used_ = is_channels_last && is_cheaper(blocks, work.flops / (2 * inputs_ * outputs_));
    if (is_used_) work.tasks = blocks * ceil_div(outputs_, block_columns_), work.bands = {};
    return work;
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    if (!is_used_) return direct_->run(frame, first, last, scratch);
    auto* const inputs = reinterpret_cast<float*>(scratch);
    float* const sums = inputs + points_ * input_point_;
    const int64_t splits = ceil_div(outputs_, block_columns_), blocks = ceil_div(tiles_, block_);
    for (int64_t task = first; task < last; ++task) {
      // Threads that keep to their own columns each read only their own filters.
      const int64_t begin = task % blocks * block_, count = std::min(block_, tiles_ - begin);
      const int64_t from = task / blocks * block_columns_,
                    to = splits == 1 ? outputs_ : std::min(from + block_columns_, outputs_);
      for_runs(begin, count, [&](const Run& run) { transform_inputs(frame, run, inputs); });
      for (int64_t column = from; column < to; column += kernels_.gemm_columns) {
        const int64_t columns = std::min(kernels_.gemm_columns, to - column);
        multiply(inputs, count, frame.at<float>(weights_), column, columns, sums);
        for_runs(begin, count, [&](const Run& run) { transform_sums(frame, run, column, columns, sums); });
      }
      if (epilogue_.has_rest())
        for_runs(begin, count, [&](const Run& run) { run_rest(frame, run, from, to - from, scratch); });
    }
  }

  const char* kernel() const override { return is_used_ ? "conv winograd" : direct_->kernel(); }

 private:
  using Axis = Epilogue::Loops::Axis;

  // Neighbouring tiles of one line.
  struct Run {
    int64_t index;               // Of its first tile in the block.
    int64_t image, row, column;  // Of its first output.
    int64_t rows, columns;       // The outputs that it covers.
  };

  // In multiply-adds for each pair of channels.
  bool is_cheaper(int64_t blocks, int64_t direct) const {
    const double transforms = 12.0 / static_cast<double>(outputs_) + 16.0 / static_cast<double>(inputs_);
    const double cost = static_cast<double>(points_) *
                        (static_cast<double>(tiles_) * (1 + transforms) + 8.0 * static_cast<double>(blocks));
    return cost < (matrix_.is_half() ? 0.45 : 0.9) * (kernels_.gains_by_pairs ? 0.85 : 1) * static_cast<double>(direct);
  }

  void for_runs(int64_t first, int64_t count, auto&& body) const {
    for (int64_t index = 0; index < count;) {
      const int64_t line = (first + index) / line_tiles_, start = (first + index) % line_tiles_;
      const int64_t tiles = std::min(count - index, line_tiles_ - start);
      const int64_t row = line % tile_lines_ * transforms_.rows, column = start * transforms_.columns;
      body(Run{index, line / tile_lines_, row, column, std::min(transforms_.rows, down_.output - row),
               std::min(tiles * transforms_.columns, along_.output - column)});
      index += tiles;
    }
  }

  void transform_inputs(const Frame& frame, const Run& run, float* inputs) const {
    const float* image = frame.at<float>(x_) + run.image * x_batch_;
    const int64_t top = down_.start(run.row), bottom = top + down_.span(transforms_.rows),
                  width = along_.span(transforms_.columns);
    float* to = inputs + run.index * pitch_;
    for (int64_t column = 0; column < run.columns; column += transforms_.columns, to += pitch_) {
      const float* pixels[most_points];
      const float** pixel = pixels;
      for (int64_t i = top, left = along_.start(run.column + column); i < bottom; ++i) {
        for (int64_t j = left; j < left + width; ++j) {
          const bool is_inside = i >= 0 && i < down_.input && j >= 0 && j < along_.input;
          *pixel++ = is_inside ? image + i * down_.x_stride + j * along_.x_stride : zeros_.data();
        }
      }
      transforms_.input(pixels, inputs_, to, input_point_);
    }
  }

  void multiply(const float* inputs, int64_t tiles, const float* weights, int64_t column, int64_t columns,
                float* sums) const {
    float* const filters = sums + points_ * sum_point_;
    const int64_t panels = ceil_div(columns, panel_width), taps = order_.taps();
    const int64_t block = even_block(inputs_, Winograd::filter_depth);
    const int64_t panel_stride = matrix_.offset(0, panel_width), tap_stride = matrix_.offset(inputs_, 0),
                  block_words = matrix_.offset(block, 0);
    kernels::Gemm gemm{.rows = tiles,
                       .columns = columns,
                       .a_row = pitch_,
                       .b_step = panel_width,
                       .b_panel = points_ * Winograd::filter_stride,
                       .c_row = kernels_.gemm_columns};
    for (int64_t k = 0; k < inputs_; k += block) {
      gemm.depth = std::min(block, inputs_ - k);
      for (int64_t panel = 0; panel < panels; ++panel) {
        transform_filters(weights, k, gemm.depth, column + panel * panel_width, filters + panel * gemm.b_panel,
                          filters + panels * gemm.b_panel);
      }
      // The products take turns to fetch the filters of the next block.
      const int64_t next =
          k + block < inputs_ ? matrix_.offset(k + block, column) : matrix_.offset(0, column) + panels * panel_stride;
      const int64_t turn = ceil_div(block_words, points_ * panel_width) * panel_width;
      for (int64_t point = 0, at = 0; point < points_; ++point) {
        for (const int64_t last = std::min(at + turn, block_words); at < last; at += panel_width) {
          for (int64_t panel = 0; panel < panels; ++panel) {
            for (int64_t tap = 0; tap < taps; ++tap)
              prefetch(weights, next + panel * panel_stride + tap * tap_stride + at);
          }
        }
        gemm.a = inputs + point * input_point_ + k;
        gemm.b = filters + point * Winograd::filter_stride;
        gemm.c = sums + point * sum_point_;
        gemm.resumes = k > 0;
        kernels_.gemm(gemm);
      }
    }
  }

  void transform_filters(const float* weights, int64_t first, int64_t count, int64_t column, float* to,
                         float* room) const {
    if (!matrix_.is_coded())
      return transforms_.filter(weights + matrix_.offset(first, column), inputs_ * panel_width, count * panel_width,
                                to);
    room += decoded_margin;
    for (int64_t tap = 0; tap < order_.taps(); ++tap)
      matrix_.decode(kernels_, weights, tap * inputs_ + first, count, column, room + tap * decoded_tap);
    transforms_.filter(room, decoded_tap, count * panel_width, to);
  }

  // The address may lie past the weights, which is harmless.
  static void prefetch(const float* weights, int64_t offset) {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(weights) + sizeof(float) * offset;
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
  }

  Epilogue::Loops::Offsets offsets_of(const Run& run, int64_t row, int64_t channel) const {
    Epilogue::Loops::Offsets offsets;
    for (size_t i = 0; i < epilogue_.walked_count(); ++i) {
      offsets[i] = run.image * batch_.strides[i] + (run.row + row) * line_.strides[i] + run.column * pixel_.strides[i] +
                   channel * channel_.strides[i];
    }
    return offsets;
  }

  void transform_sums(const Frame& frame, const Run& run, int64_t channel, int64_t channels, const float* sums) const {
    kernels::Finish finishes[most_tile_rows];
    kernels::WinogradTile tile{.sums = sums + run.index * kernels_.gemm_columns,
                               .point_stride = sum_point_,
                               .channels = channels,
                               .rows = run.rows,
                               .y_row = line_.strides[Epilogue::y],
                               .y_pixel = pixel_.strides[Epilogue::y],
                               .finishes = finishes};
    for (int64_t row = run.rows; row-- > 0;) {
      const auto offsets = offsets_of(run, row, channel);
      const Epilogue::Place place{offsets, pixel_.strides, channel_.strides};
      epilogue_.fill(finishes[row], frame, place);
      tile.y = epilogue_.result(frame, place);
    }
    for (; tile.first_pixel < run.columns; tile.first_pixel += transforms_.columns) {
      tile.columns = std::min(transforms_.columns, run.columns - tile.first_pixel);
      transforms_.output(tile);
      tile.sums += kernels_.gemm_columns;
      tile.y += transforms_.columns * tile.y_pixel;
    }
  }

  void run_rest(const Frame& frame, const Run& run, int64_t channel, int64_t channels, std::byte* scratch) const {
    for (int64_t row = 0; row < run.rows; ++row) {
      epilogue_.run_rest(frame, {offsets_of(run, row, channel), pixel_.strides, channel_.strides}, run.columns,
                         channels, scratch);
    }
  }

  const kernels::Kernels& kernels_;
  const Winograd& transforms_;
  std::unique_ptr<Step> direct_;  // For sizes at which the transforms would not pay.
  Slides order_;
  Epilogue epilogue_;
  int64_t inputs_, outputs_;
  WeightMatrix matrix_;
  std::vector<float> zeros_;

  bool is_used_ = false;
  Address x_, weights_;
  Axis batch_, line_, pixel_, channel_;
  Slide down_, along_;
  int64_t x_batch_ = 0, tile_lines_ = 0, line_tiles_ = 0, tiles_ = 0, points_ = 0;
  int64_t block_ = 0, block_columns_ = 0, pitch_ = 0, input_point_ = 0, sum_point_ = 0;
};

// Whole weights count things, such as the valid pixels of a mask, and a model may rely on those sums being exact.
bool is_whole(const Weight* weights) {
  return weights && std::ranges::all_of(weights->elements<float>(), [](float x) { return x == std::trunc(x); });
}

}  // namespace

bool may_suit_winograd(const Conv& op, const WeightMatrix& weights, int64_t groups) {
  int64_t taps = 1;
  for (const Window& window : op.windows) {
    if (window.stride != 1 || window.dilation != 1) return false;
    taps *= window.size;
  }
  return !op.depthwise && op.windows.size() <= 2 && taps >= 3 && groups == 1 && weights.depth() >= panel_width * taps &&
         weights.columns() >= panel_width;
}

std::unique_ptr<Step> make_dense_conv(const Conv& op, const WeightMatrix& weights, int64_t groups, StepSetup& setup) {
  std::unique_ptr<Step> direct = make_product_conv(op, weights, groups, false, setup);
  if (!may_suit_winograd(op, weights, groups)) return direct;
  const Slides order(op.windows, setup);
  const bool is_row_major = order.axis(2) < order.axis(3) || order.size(2) == 1;
  const Winograd* transforms = is_row_major ? setup.kernels().winograd(order.size(2), order.size(3)) : nullptr;
  if (!transforms || (!weights.is_coded() && is_whole(setup.weight(1)))) return direct;
  return std::make_unique<WinogradConv>(op, weights, *transforms, std::move(direct), order, setup);
}

}  // namespace gmill
