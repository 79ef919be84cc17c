// Convolution of bytes, dense or depthwise. A tile that meets no padding reads the input where it lies.
#include "runtime/counted_vector.hpp"
#include "runtime/ir/size_limit.hpp"
#include "runtime/ops/integer.hpp"
#include "runtime/steps/patch.hpp"
#include "runtime/steps/strips.hpp"

namespace gmill {
namespace {

constexpr int lines = Slides::rank - 2, pixels = Slides::rank - 1;
constexpr int64_t patch_limit = 256 * 1024;

class IntegerConvStep final : public Step {
 public:
  IntegerConvStep(const IntegerConv& op, StepSetup& setup)
      : kernels_(setup.kernels()),
        order_(op.windows, setup, Slides::Order::AsGiven),
        epilogue_(op.epilogue, setup, 2, 1),
        is_depthwise_(op.depthwise),
        is_dynamic_(setup.is_dynamic()),
        groups_(op.groups),
        channels_(op.channels),
        outputs_(op.outputs),
        taps_in_run_(op.taps_in_run()),
        words_(op.runs() * op.run_words()),
        strips_(words_, outputs_),
        gemm_{.runs = op.runs(), .run_words = op.run_words(), .b_is_small = has_small_weights(setup)} {
    for (Source* source : {&direct_, &patched_}) source->offsets.resize(is_depthwise_ ? taps_in_run_ : gemm_.runs);
  }

  Work resize(const Sizes& sizes) override {
    const Operand& x = sizes.inputs[0];
    x_ = x.address, weights_ = sizes.inputs[1].address, padding_ = sizes.inputs[2].address;
    // Placement may move a value that is computed, and the compiler never lets it move these.
    const Operand& weights = sizes.inputs[1];
    for (int64_t axis = weights.rank, dense = 1; axis-- > 0; dense *= weights.shape[axis])
      expect(weights.shape[axis] == 1 || weights.strides[axis] == dense, "packed weights cannot have gaps");
    epilogue_.resize(sizes);
    channel_ = epilogue_.axis(sizes, 1);
    for (int i = 0; i < Slides::rank; ++i) {
      slides_[i] = order_.resolve(sizes, i);
      axes_[i] = order_.axis(i) < 0 ? Axis{} : epilogue_.axis(sizes, order_.axis(i));
      direct_.advance[i] = slides_[i].stride * slides_[i].x_stride;
    }
    choose_tiles(x, sizes.threads);
    patched_.advance = patch_.addressing().advance;
    direct_.pixel = slides_[pixels].x_stride, patched_.pixel = x.shape[1];
    fill_offsets(direct_, [&](int i, int64_t tap) { return tap * slides_[i].dilation * slides_[i].x_stride; });
    fill_offsets(patched_, [&](int i, int64_t tap) { return patch_.tap_offset(i, tap); });

    // Kernels read whole words or vectors, which must not pass the end of the input.
    const bool has_runs = is_depthwise_
                              ? outputs_ % panel_width == 0
                              : taps_in_run_ * channels_ % 4 == 0 && (taps_in_run_ == 1 || direct_.pixel == channels_);
    may_be_direct_ = has_runs && (x.strides[1] == 1 || x.shape[1] == 1);
    int64_t tasks = column_blocks_ = ceil_div(outputs_, tile_columns_);
    for (int i = 0; i < Slides::rank; ++i) tasks *= blocks_[i] = ceil_div(slides_[i].output, tile_[i]);
    patch_bytes_ = round_up(std::max(patch_.size(), is_dynamic_ ? patch_limit : 0), 64);
    return {tasks, patch_bytes_ + Strips::scratch + epilogue_.scratch(),
            flops_of(sizes.outputs[0].count(), order_.taps() * channels_)};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    while (first < last) {
      Point block;
      int64_t rest = first / column_blocks_;
      const int64_t begin = first - rest * column_blocks_, end = std::min(column_blocks_, begin + last - first);
      for (int i = pixels; i >= 0; rest /= blocks_[i--]) block[i] = rest % blocks_[i];
      run_tile(frame, block, begin * tile_columns_, std::min(end * tile_columns_, outputs_), scratch);
      first += end - begin;
    }
  }

  const char* kernel() const override { return is_depthwise_ ? "integer depthwise" : "integer conv"; }

 private:
  using Axis = Epilogue::Loops::Axis;

  // How to find the codes of an output position, in the input or in a patch.
  struct Source {
    Point advance{};
    int64_t pixel = 0;
    CountedVector<int64_t> offsets;  // Of each run. For a depthwise convolution, of each tap of the first run.
  };

  void choose_tiles(const Operand& x, int threads) {
    const int64_t width = slides_[pixels].output, height = slides_[lines].output;
    const ProductTile wanted = strips_.share(slides_[0].output * slides_[1].output, height * width, threads);
    tile_columns_ = wanted.columns;
    // A tall window shares most of its patch with the next line.
    const int64_t least_lines = slides_[lines].size > slides_[lines].stride ? 4 : 1;
    tile_ = {1, 1, even_block(height, std::max(ceil_div(wanted.rows, width), least_lines)),
             even_block(width, strips_.most_rows(), Strips::row_grain)};
    const Patch::Options options{.channels = x.shape[1],
                                 .channel_stride = x.strides[1],
                                 .channels_last = true,
                                 .adjacent_inputs = is_depthwise_ || taps_in_run_ > 1};
    for (patch_.plan(slides_, tile_, options); patch_.size() > patch_limit && tile_[lines] * tile_[pixels] > 1;) {
      int64_t& size = tile_[tile_[lines] > 1 ? lines : pixels];
      size = ceil_div(size, 2);
      patch_.plan(slides_, tile_, options);
    }
    const bool joins =
        tile_[pixels] == width && (width == 1 || Epilogue::Loops::continues(axes_[lines], axes_[pixels]));
    lines_at_once_ = joins ? even_block(tile_[lines], strips_.most_rows() / width) : 1;
    row_axis_ = width == 1 ? lines : pixels;
  }

  void fill_offsets(Source& source, auto&& tap_offset) const {
    for (int64_t index = 0; index < std::ssize(source.offsets); ++index) {
      const int64_t tap = index * (is_depthwise_ ? slides_[pixels].size : taps_in_run_);
      source.offsets[index] = 0;
      for (int i = 0; i < Slides::rank; ++i)
        if (slides_[i].size > 1) source.offsets[index] += tap_offset(i, tap / slides_[i].tap_stride % slides_[i].size);
    }
  }

  void run_tile(const Frame& frame, const Point& block, int64_t first_column, int64_t last_column,
                std::byte* scratch) const {
    const auto [first, count, x_offset, is_inside] = Reach(slides_, tile_, block);
    Epilogue::Loops::Offsets origin{};
    for (int i = 0; i < Slides::rank; ++i) move(origin, axes_[i], first[i]);
    const bool is_direct = may_be_direct_ && is_inside;
    auto* patch = reinterpret_cast<std::uint8_t*>(scratch);
    const auto* input = frame.at<const std::uint8_t>(x_);
    // A run's last word may pass what is filled, and a crafted file's weights need not be zero there.
    if (!is_direct && !is_depthwise_ && taps_in_run_ * channels_ % 4 != 0) std::fill_n(patch, patch_.size(), 0);
    if (!is_direct) patch_.fill(kernels_, input, first, count, patch, *frame.at<std::uint8_t>(padding_));
    const Source& source = is_direct ? direct_ : patched_;

    for (int64_t group = 0; group < groups_; ++group) {
      const int32_t* weights = frame.at<int32_t>(weights_) + group * round_up(outputs_, panel_width) * words_;
      for (int64_t line = 0; line < count[lines]; line += lines_at_once_) {
        Epilogue::Loops::Offsets offsets = origin;
        move(offsets, axes_[lines], line);
        move(offsets, channel_, group * outputs_ + first_column);
        const Rows rows{source,
                        (is_direct ? input + x_offset : patch) + group * channels_ + line * source.advance[lines],
                        std::min(lines_at_once_, count[lines] - line), count[pixels],
                        strips_.streams() || origin[Epilogue::y] + line == 0};
        Strips::run(epilogue_, frame, {offsets, axes_[row_axis_].strides, channel_.strides}, rows.lines * rows.pixels,
                    last_column - first_column, scratch + patch_bytes_,
                    [&](int64_t column, int64_t columns, int32_t* sums, int64_t pitch) {
                      multiply(rows, weights, first_column + column, columns, sums, pitch);
                    });
      }
    }
  }

  // The output positions whose sums are made at once.
  struct Rows {
    const Source& source;
    const std::uint8_t* x;
    int64_t lines, pixels;
    bool prefetches;
  };

  void multiply(const Rows& rows, const int32_t* weights, int64_t column, int64_t columns, int32_t* sums,
                int64_t pitch) const {
    const Source& source = rows.source;
    if (is_depthwise_) {
      const Slide& slide = slides_[pixels];
      return kernels_.integer->depthwise({rows.lines, rows.pixels, columns, slide.size, slide.stride, slide.dilation,
                                          rows.x + column, source.advance[lines], source.pixel, source.offsets.data(),
                                          taps_in_run_, weights + column * words_, sums, pitch});
    }
    kernels::IntegerGemm gemm = gemm_;
    gemm.rows = rows.lines * rows.pixels, gemm.columns = columns;
    gemm.a = rows.x, gemm.a_offsets = source.offsets.data();
    gemm.a_row = source.advance[pixels], gemm.line = rows.pixels, gemm.a_line = source.advance[lines];
    gemm.b = weights + column * words_, gemm.prefetch = rows.prefetches;
    gemm.c = sums, gemm.c_row = pitch;
    kernels_.integer->gemm(gemm);
  }

  void move(Epilogue::Loops::Offsets& offsets, const Axis& axis, int64_t steps) const {
    for (size_t i = 0; i < epilogue_.walked_count(); ++i) offsets[i] += steps * axis.strides[i];
  }

  const kernels::Kernels& kernels_;
  Slides order_;
  Epilogue epilogue_;
  bool is_depthwise_, is_dynamic_, may_be_direct_ = false;
  int64_t groups_, channels_, outputs_, taps_in_run_, words_;
  Strips strips_;
  kernels::IntegerGemm gemm_;

  Address x_, weights_, padding_;
  SlideSet slides_;
  std::array<Axis, Slides::rank> axes_;
  Axis channel_;
  Point tile_{}, blocks_{};
  int row_axis_ = pixels;
  int64_t tile_columns_ = 0, column_blocks_ = 0, lines_at_once_ = 1, patch_bytes_ = 0;
  Patch patch_;
  Source direct_, patched_;
};

}  // namespace

std::unique_ptr<Step> IntegerConv::make_step(StepSetup& setup) const {
  return std::make_unique<IntegerConvStep>(*this, setup);
}

}  // namespace gmill
