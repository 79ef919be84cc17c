#include "runtime/ops/cumulative.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "kernels/kernels.hpp"

namespace gmill {
namespace {

// Integers are unsigned here, so that they wrap.
template <class T>
class CumulativeStep final : public Step {
 public:
  CumulativeStep(const Cumulative& op, const StepSetup& setup)
      : op_(op), combine_(setup.kernels().map_loop(op.product ? Opcode::Mul : Opcode::Add, setup.inputs()[0].dtype)) {}

  Work resize(const Sizes& sizes) override {
    const Operand& x = sizes.inputs[0];
    x_ = x.address;
    y_ = sizes.outputs[0].address;
    length_ = x.shape[op_.axis];
    width_ = std::reduce(&x.shape[op_.axis] + 1, x.shape.data() + x.rank, int64_t{1}, std::multiplies());
    return {.tasks = x.count() / (length_ * width_)};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* /*scratch*/) const override {
    for (int64_t block = first; block < last; ++block) {
      T *x = frame.at<T>(x_) + block * length_ * width_, *y = frame.at<T>(y_) + block * length_ * width_;
      if (width_ > 1) {
        scan_rows(x, y);
      } else if (op_.product) {
        std::partial_sum(x, x + length_, y, std::multiplies());
      } else {
        std::partial_sum(x, x + length_, y);
      }
    }
  }

  const char* kernel() const override { return "cumulative"; }

 private:
  void scan_rows(T* x, T* y) const {
    const auto row = [&](T* matrix, int64_t i) {
      return kernels::Rows{reinterpret_cast<std::byte*>(matrix + i * width_), 0, -1};
    };
    std::copy_n(x, width_, y);
    for (int64_t i = 1; i < length_; ++i) combine_(row(y, i), row(y, i - 1), row(x, i), row(x, i), 1, width_);
  }

  Cumulative op_;
  kernels::MapLoop combine_;
  Address x_, y_;
  int64_t length_ = 0, width_ = 0;
};

}  // namespace

Results Cumulative::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 1, 1);
  const DType dtype = inputs[0].dtype;
  expect(dtype == kernels::carrier_of(dtype) && dtype != DType::U64, "cannot accumulate ", dtype);
  expect_axis(name, axis, inputs[0].rank());
  return {inputs[0]};
}

AxisMap Cumulative::reads(Types /*inputs*/, int result_axis) const {
  return {{result_axis == axis ? AxisRead::Causal : AxisRead::Pointwise, result_axis}};
}

std::unique_ptr<Step> Cumulative::make_step(StepSetup& setup) const {
  switch (setup.inputs()[0].dtype) {
    case DType::F32: return std::make_unique<CumulativeStep<float>>(*this, setup);
    case DType::F64: return std::make_unique<CumulativeStep<double>>(*this, setup);
    case DType::I32: return std::make_unique<CumulativeStep<std::uint32_t>>(*this, setup);
    default: return std::make_unique<CumulativeStep<std::uint64_t>>(*this, setup);
  }
}

}  // namespace gmill
