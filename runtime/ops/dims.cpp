#include "runtime/ops/dims.hpp"

#include <algorithm>
#include <numeric>

namespace gmill {
namespace {

class DimsStep final : public Step {
 public:
  DimsStep(const Dims& op, StepSetup& setup) : dtype_(op.dtype), values_(op.elements.size()) {
    for (const Dim& element : op.elements) slots_.push_back(setup.slot(element));
  }

  Work resize(const Sizes& sizes) override {
    y_ = sizes.outputs[0].address;
    for (size_t i = 0; i < slots_.size(); ++i) values_[i] = sizes.slots[slots_[i]];
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    if (dtype_ == DType::I64) std::ranges::copy(values_, frame.at<int64_t>(y_));
    if (dtype_ == DType::I32) std::ranges::copy(values_, frame.at<int32_t>(y_));
    if (dtype_ == DType::Bool) std::ranges::copy(values_, frame.at<bool>(y_));
  }

  const char* kernel() const override { return "sizes"; }

 private:
  DType dtype_;
  std::vector<int> slots_;
  std::vector<int64_t> values_;
  Address y_;
};

class BindStep final : public Step {
 public:
  void measure(const Frame& frame, std::span<const Operand> inputs, std::span<int64_t> bound) override {
    std::copy_n(frame.at<int64_t>(inputs[0].address), bound.size(), bound.begin());
  }
  Work resize(const Sizes& /*sizes*/) override { return {.tasks = 0}; }
  void run(const Frame& /*frame*/, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {}
  const char* kernel() const override { return "sizes"; }
};

class IotaStep final : public Step {
 public:
  Work resize(const Sizes& sizes) override {
    y_ = sizes.outputs[0].address;
    length_ = sizes.outputs[0].count();
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    std::iota(frame.at<int64_t>(y_), frame.at<int64_t>(y_) + length_, int64_t{0});
  }

  const char* kernel() const override { return "iota"; }

 private:
  Address y_;
  int64_t length_ = 0;
};

}  // namespace

Results Dims::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 0, 0);
  expect(dtype == DType::I64 || dtype == DType::I32 || dtype == DType::Bool, "sizes cannot be held as ", dtype);
  const Shape sizes(shape.begin(), shape.end());
  expect(element_count(sizes) == std::ssize(elements), elements.size(), " sizes cannot have the shape ", sizes);
  return {{dtype, sizes}};
}

std::unique_ptr<Step> Dims::make_step(StepSetup& setup) const { return std::make_unique<DimsStep>(*this, setup); }

Results BindDims::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 1, 1);
  const bool fits = inputs[0].dtype == DType::I64 && element_count(inputs[0].shape) == std::ssize(symbols);
  expect(fits, inputs[0], " cannot give ", symbols.size(), " sizes");
  return {};
}

std::unique_ptr<Step> BindDims::make_step(StepSetup& /*setup*/) const { return std::make_unique<BindStep>(); }

Results Iota::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 0, 0);
  return {{DType::I64, {length}}};
}

std::unique_ptr<Step> Iota::make_step(StepSetup& /*setup*/) const { return std::make_unique<IotaStep>(); }

}  // namespace gmill
