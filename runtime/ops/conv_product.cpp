// Convolution as a matrix product, with a table that says where each element of the depth lies.
#include "runtime/counted_vector.hpp"
#include "runtime/ir/size_limit.hpp"
#include "runtime/ops/conv_steps.hpp"
#include "runtime/steps/epilogue.hpp"
#include "runtime/steps/patch.hpp"

namespace gmill {
namespace {

constexpr int lines = Slides::rank - 2, pixels = Slides::rank - 1;
constexpr int64_t small_patch = 64 * 1024, planar_patch = 6 * 1024;

class ProductConv final : public Step {
 public:
  ProductConv(const Conv& op, const WeightMatrix& matrix, int64_t groups, bool planar, StepSetup& setup)
      : kernels_(setup.kernels()),
        order_(op.windows, setup),
        epilogue_(op.epilogue, setup, 2),
        is_planar_(planar),
        is_depthwise_(op.depthwise),
        is_dynamic_(setup.is_dynamic()),
        may_patch_(planar ||
                   std::ranges::any_of(op.windows, [](const Window& w) { return w.before != 0 || w.after != 0; })),
        depth_(matrix.depth()),
        groups_(groups),
        group_inputs_(depth_ / order_.taps()),
        group_outputs_(is_depthwise_ ? 1 : matrix.columns()),
        matrix_(matrix) {
    if (!planar && group_inputs_ >= panel_width) typical_ = matrix.typical_for_pairs(kernels_, setup.weight(1));
    gemm_.depth = depth_;
    direct_offsets_.resize(depth_);
    patch_offsets_.resize(depth_);
  }

  Work resize(const Sizes& sizes) override {
    x_ = sizes.inputs[0].address;
    weights_ = sizes.inputs[1].address;
    epilogue_.resize(sizes);
    channel_ = epilogue_.axis(sizes, 1);
    for (int i = 0; i < Slides::rank; ++i) {
      slides_[i] = order_.resolve(sizes, i);
      axes_[i] = order_.axis(i) < 0 ? Axis{} : epilogue_.axis(sizes, order_.axis(i));
    }
    join_axes();
    direct_.channel = sizes.inputs[0].strides[1];
    for (int i = 0; i < Slides::rank; ++i) direct_.advance[i] = slides_[i].stride * slides_[i].x_stride;
    matrix_.choose_pairs(direct_.channel == 1 ? typical_ : 0, slides_[lines].output * slides_[pixels].output);
    choose_tiles(sizes.threads);

    fill_offsets(direct_offsets_, direct_,
                 [&](int i, int64_t tap) { return tap * slides_[i].dilation * slides_[i].x_stride; });
    fill_offsets(patch_offsets_, patch_.addressing(), [&](int i, int64_t tap) { return patch_.tap_offset(i, tap); });
    // Sums must not depend on the size of the tiles, and a patch may split any other window to suit that.
    const Slide& along = slides_[pixels];
    const bool keeps_taps = along.dilation == 1 && along.size >= along.stride && along.tap_stride == 1;
    const bool is_channels_last = direct_.channel == 1 || groups_ * group_inputs_ == 1;
    const bool joins_taps = keeps_taps && is_channels_last && groups_ == 1 && along.x_stride == group_inputs_;
    run_ = group_inputs_ * (joins_taps ? along.size : 1);
    gemm_.a_in_twos = !is_planar_ && is_channels_last && group_outputs_ <= panel_width && run_ % 2 == 0;
    int64_t tasks = column_blocks_ = ceil_div(group_outputs_, tile_columns_);
    for (int i = 0; i < Slides::rank; ++i) tasks *= blocks_[i] = ceil_div(slides_[i].output, tile_[i]);
    const int64_t patch_size = is_dynamic_ ? std::max(narrowest_patch_, patch_limit()) : patch_.size();
    patch_bytes_ = !may_patch_ ? 0 : patch_size * static_cast<int64_t>(sizeof(float));
    const int64_t scratch = matrix_.scratch(
        is_dynamic_ ? sizes.outputs[0].count() / (groups_ * group_outputs_) : tile_[lines] * tile_[pixels],
        is_dynamic_ && typical_ > 0);
    return {tasks, patch_bytes_ + std::max(scratch, epilogue_.scratch()), flops_of(sizes.outputs[0].count(), depth_),
            bands()};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    Point block{};
    int64_t column_block = 0;
    if (first > 0) {
      column_block = first % column_blocks_;
      for (int64_t i = pixels, rest = first / column_blocks_; i >= 0; rest /= blocks_[i--])
        block[i] = rest % blocks_[i];
    }
    for (int64_t left = last - first; left > 0; column_block = 0) {
      const int64_t count = std::min(left, column_blocks_ - column_block);
      run_tile(frame, block, column_block, column_block + count, scratch);
      left -= count;
      for (int i = pixels; i >= 0 && ++block[i] == blocks_[i]; --i) block[i] = 0;
    }
  }

  const char* kernel() const override {
    if (matrix_.is_coded()) return matrix_.is_half() ? "half conv" : "coded conv";
    return is_planar_ ? "conv planar" : matrix_.is_scaled() ? "paired conv" : "conv";
  }

 private:
  using Axis = Epilogue::Loops::Axis;

  // Smaller tiles would read large weights more often.
  int64_t patch_limit() const { return matrix_.size() > 8 * small_patch ? 2 * small_patch : small_patch; }

  // Drops the axes that say nothing, and makes one of those that every operand walks as one.
  void join_axes() {
    for (int outer = lines, inner = pixels; outer >= 0; --outer) {
      const Slide slide = std::exchange(slides_[outer], {});
      const Axis axis = std::exchange(axes_[outer], {});
      Slide& into = slides_[inner];
      if (slide.is_pointwise() && slide.output == 1) continue;
      if (slide.is_pointwise() && into.is_pointwise() && into.output > 1 &&
          slide.x_stride == into.x_stride * into.input && Epilogue::Loops::continues(axis, axes_[inner])) {
        axes_[inner].size = into.input = into.output *= slide.output;
      } else {
        slides_[--inner] = slide;
        axes_[inner] = axis;
      }
    }
  }

  void choose_tiles(int threads) {
    const int64_t width = slides_[pixels].output, height = slides_[lines].output, channels = groups_ * group_inputs_;
    const int64_t outer = slides_[0].output * slides_[1].output;
    joins_lines_ = !is_planar_ && (width == 1 || Epilogue::Loops::continues(axes_[lines], axes_[pixels]));
    tile_columns_ = group_outputs_;
    int64_t wanted = 0;
    if (is_planar_) {
      const int64_t share = ceil_div(outer * height * width, threads > 1 ? 4 * threads : 1);
      wanted = std::max<int64_t>(
          std::min(planar_patch * order_.taps() / std::max({channels, group_outputs_ * order_.taps()}), share), 64);
    } else {
      const int64_t footprint = channels * std::min(order_.taps(), slides_[pixels].stride * slides_[lines].stride);
      const ProductTile tile =
          choose_tile({outer, height * width, group_outputs_, depth_, footprint}, matrix_, threads, kernels_);
      wanted = tile.rows;
      tile_columns_ = tile.columns;
    }
    // A tall window shares most of its patch with the next line.
    const int64_t least_lines = slides_[lines].size > slides_[lines].stride ? 4 : 1;
    const int64_t grain = is_planar_ ? 4 * panel_width : matrix_.is_scaled() ? 8 : 6;
    tile_ = {1, 1, even_block(height, std::max(wanted / width, least_lines)),
             even_block(width, std::max(wanted, grain * 4), grain)};
    const bool channels_last = !is_planar_ && (direct_.channel == 1 || channels >= panel_width);
    // A tile that is narrower than its window would save little of the patch.
    const int64_t least_width = std::max(grain, 2 * slides_[pixels].size / slides_[pixels].stride);
    const Patch::Options options{channels, direct_.channel, channels_last, is_planar_};
    patch_.plan(slides_, {1, 1, 1, least_width}, options);
    narrowest_patch_ = patch_.size();
    const auto plan = [&] { patch_.plan(slides_, tile_, options); };
    for (plan(); may_patch_ && patch_.size() > patch_limit() && (tile_[lines] > 1 || tile_[pixels] > least_width);
         plan()) {
      if (tile_[lines] > 1) {
        tile_[lines] = even_block(height, tile_[lines] - ceil_div(tile_[lines], 4));
      } else {
        tile_[pixels] = std::max(tile_[pixels] / 2 / grain, int64_t{1}) * grain;
      }
    }
    joins_lines_ = joins_lines_ && tile_[pixels] == width;
  }

  Bands bands() const {
    int64_t stride = channel_.size;
    for (int i = pixels; i >= 0; stride *= axes_[i--].size) {
      if (axes_[i].size > 1 && axes_[i].strides[Epilogue::y] != stride) return {};
    }
    if (is_planar_ || channel_.strides[Epilogue::y] != 1) return {};
    const int64_t line = slides_[pixels].output * channel_.size;
    if (tile_[lines] == 1) return {column_blocks_, tile_[pixels] * channel_.size, line};
    return {column_blocks_ * blocks_[pixels], tile_[lines] * line, slides_[lines].output * line};
  }

  void fill_offsets(CountedVector<int64_t>& offsets, const Addressing& addressing, auto&& tap_offset) const {
    for (int64_t tap = 0; tap < order_.taps(); ++tap) {
      int64_t start = 0;
      for (int i = 0; i < Slides::rank; ++i) {
        if (slides_[i].size > 1) start += tap_offset(i, tap / slides_[i].tap_stride % slides_[i].size);
      }
      for (int64_t c = 0; c < group_inputs_; ++c) offsets[tap * group_inputs_ + c] = start + c * addressing.channel;
    }
  }

  void run_tile(const Frame& frame, const Point& block, int64_t first_block, int64_t last_block,
                std::byte* scratch) const {
    const auto [first, count, x_offset, is_inside] = Reach(slides_, tile_, block);
    Epilogue::Loops::Offsets origin{};
    for (int i = 0; i < Slides::rank; ++i) {
      if (first[i] > 0) move(origin, axes_[i], first[i]);
    }
    const bool is_direct =
        is_inside && (!is_planar_ || (direct_.advance[pixels] == 1 && count[pixels] % panel_width == 0));
    auto* patch = reinterpret_cast<float*>(scratch);
    if (!is_direct) patch_.fill(kernels_, frame.at<float>(x_), first, count, patch);
    const float* x = is_direct ? frame.at<float>(x_) + x_offset : patch;
    const Addressing& addressing = is_direct ? direct_ : patch_.addressing();

    const Panels& panels = matrix_.panels();
    scratch += patch_bytes_;
    kernels::Gemm gemm = gemm_;
    (is_planar_ ? gemm.b_offsets : gemm.a_offsets) = (is_direct ? direct_offsets_ : patch_offsets_).data();
    const int64_t lines_at_once = joins_lines_ ? count[lines] : 1;
    const auto& pixel_strides = axes_[count[pixels] == 1 && joins_lines_ ? lines : pixels].strides;
    for (int64_t group = 0; group < groups_; ++group) {
      const float* weights =
          frame.at<float>(weights_) + (is_depthwise_ ? panels.offset(0, group) : group * matrix_.size());
      for (int64_t column = first_block * tile_columns_; column < std::min(last_block * tile_columns_, group_outputs_);
           column += tile_columns_) {
        for (int64_t line = 0; line < count[lines]; line += lines_at_once) {
          Epilogue::Loops::Offsets offsets = origin;
          if (line > 0) move(offsets, axes_[lines], line);
          if (group + column > 0) move(offsets, channel_, group * group_outputs_ + column);
          const float* start = x + group * group_inputs_ * addressing.channel + line * addressing.advance[lines];
          if (is_planar_) {
            gemm.rows = group_outputs_, gemm.columns = count[pixels];
            gemm.a = weights, gemm.a_row = 1, gemm.a_step = panels.width, gemm.line = panel_width,
            gemm.a_line = panels.stride;
            gemm.b = start, gemm.b_panel = panel_width;
            epilogue_.around(gemm, frame, {offsets, channel_.strides, pixel_strides}, scratch,
                             [&] { kernels_.gemm(gemm); });
          } else {
            gemm.rows = lines_at_once * count[pixels], gemm.columns = std::min(tile_columns_, group_outputs_ - column);
            gemm.a = start, gemm.a_row = addressing.advance[pixels], gemm.line = count[pixels],
            gemm.a_line = addressing.advance[lines];
            gemm.prefetch = origin[Epilogue::y] + line == 0 || is_streamed(matrix_);
            epilogue_.around(gemm, frame, {offsets, pixel_strides, channel_.strides}, scratch,
                             [&] { matrix_.multiply(kernels_, gemm, weights, column, scratch, run_); });
          }
        }
      }
    }
  }

  static void move(Epilogue::Loops::Offsets& offsets, const Axis& axis, int64_t steps) {
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += steps * axis.strides[i];
  }

  const kernels::Kernels& kernels_;
  Slides order_;
  Epilogue epilogue_;
  bool is_planar_, is_depthwise_, is_dynamic_, may_patch_, joins_lines_ = false;
  float typical_ = 0;
  int64_t depth_, groups_, group_inputs_, group_outputs_;
  WeightMatrix matrix_;
  kernels::Gemm gemm_;

  Address x_, weights_;
  SlideSet slides_;
  std::array<Axis, Slides::rank> axes_;
  Axis channel_;
  Point tile_{}, blocks_{};
  int64_t run_ = 1;  // Elements of the depth that lie together.
  int64_t tile_columns_ = 0, column_blocks_ = 0, narrowest_patch_ = 0, patch_bytes_ = 0;
  // A tile that meets no padding reads the input where it lies.
  Addressing direct_;
  Patch patch_;
  CountedVector<int64_t> direct_offsets_, patch_offsets_;
};

}  // namespace

std::unique_ptr<Step> make_product_conv(const Conv& op, const WeightMatrix& weights, int64_t groups, bool planar,
                                        StepSetup& setup) {
  return std::make_unique<ProductConv>(op, weights, groups, planar, setup);
}

}  // namespace gmill
