#include "runtime/ops/scatter.hpp"

#include <cstring>

#include "kernels/kernels.hpp"
#include "runtime/steps/checked_index.hpp"

namespace gmill {
namespace {

class ScatterStep final : public Step {
 public:
  ScatterStep(Opcode combine, const StepSetup& setup)
      : combine_(combine == Opcode::Select ? nullptr : setup.kernels().map_loop(combine, setup.inputs()[0].dtype)),
        adds_floats_(combine == Opcode::Add && setup.inputs()[0].dtype == DType::F32) {}

  Work resize(const Sizes& sizes) override {
    addresses_ = {sizes.inputs[0].address, sizes.inputs[1].address, sizes.inputs[2].address, sizes.outputs[0].address};
    rows_ = sizes.inputs[0].shape[0];
    width_ = sizes.inputs[0].shape[1];
    row_bytes_ = width_ * size_of(sizes.inputs[0].dtype);
    count_ = sizes.inputs[1].shape[0];
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    const auto& [x, indices, updates, y] = addresses_;
    // A stream's state is updated in place, and must not change if the call fails.
    for (int64_t i = 0; i < count_; ++i) checked_index(frame.at<int64_t>(indices)[i], rows_, -rows_);
    if (frame.at(y) != frame.at(x)) std::memcpy(frame.at(y), frame.at(x), rows_ * row_bytes_);
    const auto each = [&, rows = rows_, bytes = row_bytes_, count = count_](auto&& apply) {
      const int64_t* places = frame.at<int64_t>(addresses_[1]);
      std::byte *from = frame.at(addresses_[2]), *to = frame.at(addresses_[3]);
      for (int64_t i = 0; i < count; ++i) apply(to + checked_index(places[i], rows, -rows) * bytes, from + i * bytes);
    };
    // Single elements are not worth a call each.
    if (row_bytes_ == sizeof(float) && adds_floats_) {
      each([](std::byte* to, std::byte* from) { *reinterpret_cast<float*>(to) += *reinterpret_cast<float*>(from); });
    } else if (combine_) {
      each([&](std::byte* to, std::byte* from) {
        combine_({to, 0, -1}, {to, 0, -1}, {from, 0, -1}, {from, 0, -1}, 1, width_);
      });
    } else if (row_bytes_ == sizeof(float)) {
      each([](std::byte* to, std::byte* from) { std::memcpy(to, from, sizeof(float)); });
    } else {
      each([&](std::byte* to, std::byte* from) { std::memcpy(to, from, row_bytes_); });
    }
  }

  const char* kernel() const override { return "scatter"; }

 private:
  kernels::MapLoop combine_;
  bool adds_floats_;
  std::array<Address, 4> addresses_;
  int64_t rows_ = 0, width_ = 0, row_bytes_ = 0, count_ = 0;
};

}  // namespace

Results Scatter::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 3, 3);
  const TensorType &x = inputs[0], &indices = inputs[1], &updates = inputs[2];
  expect(x.rank() == 2 && indices.rank() == 1 && indices.dtype == DType::I64 && updates.dtype == x.dtype,
         "cannot scatter ", updates, " by ", indices, " into ", x);
  const bool is_arithmetic = info(combine).signature == Signature::Number && info(combine).operands == 2;
  expect(combine == Opcode::Select || (is_arithmetic && x.dtype == kernels::carrier_of(x.dtype)), "cannot scatter ",
         x.dtype, " with ", info(combine).name);
  constraints.equal(updates.shape, {indices.shape[0], x.shape[1]}, "the updates");
  return {x};
}

std::unique_ptr<Step> Scatter::make_step(StepSetup& setup) const {
  return std::make_unique<ScatterStep>(combine, setup);
}

}  // namespace gmill
