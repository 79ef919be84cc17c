#include "runtime/steps/window_step.hpp"

#include "kernels/panels.hpp"
#include "runtime/ir/size_limit.hpp"
#include "runtime/steps/epilogue.hpp"
#include "runtime/steps/slide.hpp"

namespace gmill {
namespace {

// The taps of one output position that lie inside the input.
struct Taps {
  int64_t first, count, x_offset;

  Taps(const Slide& slide, int64_t position) {
    const auto count_before = [&](int64_t edge) {
      const int64_t distance = std::max<int64_t>(edge - slide.start(position), 0);
      return std::min(slide.size, slide.dilation == 1 ? distance : ceil_div(distance, slide.dilation));
    };
    first = count_before(0);
    count = count_before(slide.input) - first;
    x_offset = count > 0 ? (slide.start(position) + first * slide.dilation) * slide.x_stride : 0;
  }
};

class WindowStep final : public Step {
 public:
  WindowStep(const std::vector<Window>& windows, const Program& epilogue, std::optional<Reduction> reduction,
             StepSetup& setup)
      : kernels_(setup.kernels()),
        order_(windows, setup),
        epilogue_(epilogue, setup, reduction ? 1 : 2),
        reduction_(reduction) {}

  Work resize(const Sizes& sizes) override {
    x_ = sizes.inputs[0].address;
    if (!reduction_) weights_ = sizes.inputs[1].address;
    epilogue_.resize(sizes);
    const auto axis = [&](int place) {
      return order_.axis(place) < 0 ? Epilogue::Loops::Axis{} : epilogue_.axis(sizes, order_.axis(place));
    };
    planes_ = order_.resolve(sizes, 1);
    rows_ = order_.resolve(sizes, 2);
    const Slide pixels = order_.resolve(sizes, 3);
    // The place of the weights in the loops counts the lines instead.
    auto batch = axis(0), plane = axis(1), row = axis(2);
    batch.strides[Epilogue::a] = sizes.inputs[0].strides[0];
    plane.strides[Epilogue::b] = rows_.output;
    row.strides[Epilogue::b] = 1;
    nest_.clear();
    for (const auto& outer : {batch, plane, row}) nest_.add(outer);
    nest_.rows = axis(3);
    nest_.columns = epilogue_.axis(sizes, 1);

    const int64_t channels = nest_.columns.size;
    const Panels panels(reduction_ ? 1 : order_.taps(), channels);
    line_ = {.channels = channels,
             .input_width = pixels.input,
             .size = pixels.size,
             .stride = pixels.stride,
             .dilation = pixels.dilation,
             .before = pixels.before,
             .x_plane = planes_.dilation * planes_.x_stride,
             .x_row = rows_.dilation * rows_.x_stride,
             .x_pixel = pixels.x_stride,
             .weight_plane = planes_.tap_stride * panels.width,
             .weight_row = rows_.tap_stride * panels.width,
             .weight_tap = pixels.tap_stride * panels.width,
             .weight_panel = panels.stride,
             .y_pixel = nest_.rows.strides[Epilogue::y]};
    const int64_t tasks =
        nest_.cut(even_block(pixels.output, std::max<int64_t>(task_elements / channels, 8), 8), channels);
    return {tasks, epilogue_.scratch(), reduction_ ? 0 : flops_of(sizes.outputs[0].count(), order_.taps()),
            nest_.bands()};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    kernels::WindowLine line = line_;
    nest_.for_tiles(first, last, [&](const auto& tile) {
      const int64_t index = tile.offsets[Epilogue::b], plane_index = index < rows_.output ? 0 : index / rows_.output;
      const Taps plane(planes_, plane_index), row(rows_, index - plane_index * rows_.output);
      const Epilogue::Place place{tile.offsets, nest_.rows.strides, nest_.columns.strides};
      line.last = tile.rows;
      line.before = line_.before - tile.row * line.stride;
      line.planes = plane.count;
      line.rows = row.count;
      line.x = frame.at<float>(x_) + tile.offsets[Epilogue::a] + plane.x_offset + row.x_offset;
      line.y = epilogue_.result(frame, place);
      if (reduction_) return kernels_.pool(*reduction_, line);
      line.weights = frame.at<float>(weights_) + plane.first * line.weight_plane + row.first * line.weight_row;
      epilogue_.fill(line.finish, frame, place);
      kernels_.depthwise(line);
      epilogue_.run_rest(frame, place, tile.rows, tile.columns, scratch);
    });
  }

  const char* kernel() const override { return reduction_ ? "pool" : "depthwise"; }

 private:
  const kernels::Kernels& kernels_;
  Slides order_;
  Epilogue epilogue_;
  std::optional<Reduction> reduction_;
  Address x_, weights_;
  Slide planes_, rows_;
  kernels::WindowLine line_;
  Epilogue::Loops nest_{Slides::rank};
};

}  // namespace

std::unique_ptr<Step> make_window_step(const std::vector<Window>& windows, const Program& epilogue,
                                       std::optional<Reduction> reduction, StepSetup& setup) {
  return std::make_unique<WindowStep>(windows, epilogue, reduction, setup);
}

}  // namespace gmill
