#include "runtime/ops/unpack.hpp"

namespace gmill {
namespace {

class UnpackStep final : public Step {
 public:
  explicit UnpackStep(int bits) : bits_(bits) {}

  Work resize(const Sizes& sizes) override {
    x_ = sizes.inputs[0].address;
    y_ = sizes.outputs[0];
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    switch (size_of(y_.dtype)) {
      case 1: return unpack<std::uint8_t>(frame);
      case 2: return unpack<std::uint16_t>(frame);
      case 4: return unpack<std::uint32_t>(frame);
      default: return unpack<std::uint64_t>(frame);
    }
  }

  const char* kernel() const override { return "unpack"; }

 private:
  template <class Element>
  void unpack(const Frame& frame) const {
    const int bits = bits_;
    const std::uint64_t mask = (std::uint64_t{1} << bits) - 1, sign = is_signed_integer(y_.dtype) ? mask / 2 + 1 : 0;
    const std::uint8_t* next = frame.at<std::uint8_t>(x_);
    std::uint64_t pending = 0;
    int held = 0;
    for (Element& y : std::span(frame.at<Element>(y_.address), y_.count())) {
      for (; held < bits; held += 8) pending |= std::uint64_t{*next++} << held;
      y = static_cast<Element>(((pending & mask) ^ sign) - sign);
      pending >>= bits;
      held -= bits;
    }
  }

  int bits_;
  Address x_;
  Operand y_;
};

}  // namespace

Results Unpack::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 1, 1);
  expect(
      inputs[0].dtype == DType::U8 && is_integer(dtype) && bits >= 1 && bits <= max_bits && bits <= 8 * size_of(dtype),
      "cannot unpack ", inputs[0], " to ", dtype, " of ", bits, " bits");
  constraints.equal(inputs[0].shape, {ceil_div(element_count(shape) * bits, Dim(8))}, "the packed bytes");
  return {{dtype, shape}};
}

std::unique_ptr<Step> Unpack::make_step(StepSetup& /*setup*/) const { return std::make_unique<UnpackStep>(bits); }

}  // namespace gmill
