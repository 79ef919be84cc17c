#include "runtime/ops/fft.hpp"

#include <algorithm>
#include <bit>

#include "kernels/kernels.hpp"

namespace gmill {
namespace {

// Odd factors go first, which keeps the middle bin of a real signal exactly real.
int64_t next_radix(int64_t length) {
  const int64_t odd = length >> std::countr_zero(static_cast<std::uint64_t>(length));
  if (odd == 1) return std::min<int64_t>(length, 4);
  for (int64_t factor = 3; factor * factor <= odd; factor += 2) {
    if (odd % factor == 0) return factor;
  }
  return odd;
}

// A task interleaves some lines, so that every pass fills its vectors.
class FftStep final : public Step {
 public:
  explicit FftStep(const StepSetup& setup) : kernels_(setup.kernels()) {}

  Work resize(const Sizes& sizes) override {
    x_ = {sizes.inputs[0].address, sizes.inputs[1].address};
    y_ = {sizes.outputs[0].address, sizes.outputs[1].address};
    roots_ = sizes.inputs[2].address;
    length_ = sizes.inputs[0].size_from_end(1);
    lines_ = sizes.inputs[0].count() / length_;
    return {.tasks = ceil_div(lines_, task_lines), .scratch = 4 * part_size() * width};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    for (int64_t line = first * task_lines; line < std::min(last * task_lines, lines_); line += task_lines) {
      transform(frame, line * length_, std::min(task_lines, lines_ - line), reinterpret_cast<float*>(scratch));
    }
  }

  const char* kernel() const override { return "fft"; }

 private:
  static constexpr int64_t task_lines = 16, width = sizeof(float);

  // The extra elements keep the four parts of the scratch from competing for the same cache sets.
  int64_t part_size() const { return length_ * std::min(task_lines, lines_) + 80; }

  void transform(const Frame& frame, int64_t start, int64_t lines, float* from) const {
    const int64_t part = part_size();
    float* to = from + 2 * part;
    for (const int i : {0, 1}) {
      kernels_.copy(width, length_, lines, {frame.at<float>(x_[i]) + start, 1, length_}, {from + i * part, lines, 1});
    }
    for (int64_t done = 1; done < length_; std::swap(from, to)) {
      const int64_t radix = next_radix(length_ / done);
      kernels_.fft_pass({.radix = radix,
                         .groups = length_ / done / radix,
                         .run = done * lines,
                         .x_re = from,
                         .x_im = from + part,
                         .y_re = to,
                         .y_im = to + part,
                         .roots = frame.at<float>(roots_),
                         .root_step = 2 * done});
      done *= radix;
    }
    for (const int i : {0, 1}) {
      kernels_.copy(width, lines, length_, {from + i * part, 1, lines}, {frame.at<float>(y_[i]) + start, length_, 1});
    }
  }

  const kernels::Kernels& kernels_;
  std::array<Address, 2> x_, y_;
  Address roots_;
  int64_t length_ = 0, lines_ = 0;
};

}  // namespace

Results Fft::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 3, 3);
  expect_float32(name, inputs);
  expect_axis(name, 0, inputs[0].rank());
  constraints.equal(inputs[1].shape, inputs[0].shape, "the imaginary part");
  constraints.equal(inputs[2].shape, {inputs[0].shape.back(), 2}, "the roots of unity");
  return {inputs[0], inputs[0]};
}

AxisMap Fft::reads(Types inputs, int axis) const {
  if (axis == inputs[0].rank() - 1) return AxisMap(3);
  return {{AxisRead::Pointwise, axis}, {AxisRead::Pointwise, axis}, {AxisRead::Shared}};
}

std::unique_ptr<Step> Fft::make_step(StepSetup& setup) const { return std::make_unique<FftStep>(setup); }

}  // namespace gmill
