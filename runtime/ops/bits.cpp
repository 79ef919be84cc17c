#include "runtime/ops/bits.hpp"

#include <cstring>

namespace gmill {
namespace {

class ReinterpretStep final : public Step {
 public:
  Work resize(const Sizes& sizes) override {
    x_ = sizes.inputs[0].address;
    y_ = sizes.outputs[0].address;
    bytes_ = sizes.inputs[0].count() * size_of(sizes.inputs[0].dtype);
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    std::memcpy(frame.at(y_), frame.at(x_), bytes_);
  }

  const char* kernel() const override { return "copy"; }

 private:
  Address x_, y_;
  int64_t bytes_ = 0;
};

// SplitMix64.
std::uint64_t next_bits(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

class RandomStep final : public Step {
 public:
  explicit RandomStep(int64_t seed) : state_(seed) {}

  Work resize(const Sizes& sizes) override {
    y_ = sizes.outputs[0].address;
    count_ = sizes.outputs[0].count();
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    for (float& y : std::span(frame.at<float>(y_), count_)) {
      y = static_cast<float>(static_cast<int32_t>(next_bits(state_) >> 40) | 1) * 0x1p-24F;
    }
  }

  const char* kernel() const override { return "random"; }

 private:
  mutable std::uint64_t state_;  // There is only ever one task.
  Address y_;
  int64_t count_ = 0;
};

}  // namespace

Results Reinterpret::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 1, 1);
  expect(size_of(dtype) == size_of(inputs[0].dtype) && dtype != DType::Bool, "cannot read the bits of ",
         inputs[0].dtype, " as ", dtype);
  return {{dtype, inputs[0].shape}};
}

AxisMap Reinterpret::reads(Types /*inputs*/, int axis) const { return {{AxisRead::Pointwise, axis}}; }

std::unique_ptr<Step> Reinterpret::make_step(StepSetup& /*setup*/) const { return std::make_unique<ReinterpretStep>(); }

Results Random::infer(Types inputs, Constraints& /*constraints*/) const {
  expect_inputs(name, inputs, 0, 0);
  return {{DType::F32, shape}};
}

std::unique_ptr<Step> Random::make_step(StepSetup& /*setup*/) const { return std::make_unique<RandomStep>(seed); }

}  // namespace gmill
