#include "runtime/ops/loop.hpp"

#include <algorithm>

#include "runtime/ops/control.hpp"
#include "runtime/run/executor.hpp"

namespace gmill {
namespace {

using Bytes = Executor::Bytes;

struct Place {
  size_t value;
  int axis;
};

// The size of a carried value that each of the loop's varying symbols stands for.
std::vector<Place> places_of(const Loop& op) {
  std::vector<Place> places;
  for (const Dim& symbol : op.varying) {
    const auto shape = [&](size_t value) -> const Shape& {
      return op.body->type(op.body->inputs[1 + value].value).shape;
    };
    size_t value = 0;
    while (std::cmp_less(value, op.carried) && std::ranges::count(shape(value), symbol) == 0) ++value;
    expect(symbol.symbol() && std::cmp_less(value, op.carried), "no value that a loop carries has the size ", symbol);
    places.push_back({value, static_cast<int>(std::ranges::find(shape(value), symbol) - shape(value).begin())});
  }
  return places;
}

class LoopStep final : public Step {
 public:
  LoopStep(const Loop& op, StepSetup& setup)
      : body_(setup.body(0)),
        carried_(op.carried),
        varying_(op.varying),
        places_(places_of(op)),
        inputs_(setup.inputs().size()),
        outputs_(setup.outputs().size()),
        kept_(outputs_.size()),
        results_(outputs_.size()) {}

  // The sizes of the results are not known yet, so the step keeps them until `run`.
  void measure(const Frame& frame, std::span<const Operand> inputs, std::span<int64_t> bound) override {
    for (size_t i = 0; i < places_.size(); ++i) set_size(i, inputs[1 + places_[i].value]);
    iterate(frame, inputs, [&](size_t result, int64_t bytes) {
      const int64_t size = kept_[result].size();
      kept_[result].reserve(bytes > size ? std::max(bytes, 2 * size) : size, body_.workspace_allocator());
      return Bytes(kept_[result].data(), bytes);
    });
    for (size_t i = 0; i < bound.size(); ++i) bound[i] = body_.symbol(*varying_[i].symbol());
  }

  Work resize(const Sizes& sizes) override {
    std::ranges::copy(sizes.inputs, inputs_.begin());
    std::ranges::copy(sizes.outputs, outputs_.begin());
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    const auto result_memory = [&](size_t result, int64_t bytes) {
      const Bytes memory = frame.bytes(outputs_[result]);
      if (std::ssize(memory) != bytes) fail(GMILL_INVALID_SHAPE, "a loop's body gives a result of the wrong shape");
      return memory;
    };
    if (places_.empty()) return iterate(frame, inputs_, result_memory);
    for (size_t i = 0; i < results_.size(); ++i)
      std::ranges::copy(results_[i], result_memory(i, std::ssize(results_[i])).begin());
  }

  const char* kernel() const override { return "loop"; }

 private:
  void set_size(size_t which, const Operand& value) const {
    const Symbol& symbol = *varying_[which].symbol();
    const int64_t size = value.shape[places_[which].axis];
    if (size < symbol.range.min || size > symbol.range.max)
      fail(GMILL_INVALID_SHAPE, "a loop cannot carry a size of ", size);
    body_.symbol(symbol) = size;
  }

  // `memory(result, bytes)` says where to put a result.
  void iterate(const Frame& frame, std::span<const Operand> inputs, auto&& memory) const {
    const auto carry = [&](size_t i, Bytes value) {
      body_.set_input(1 + i, results_[i] = memory(i, std::ssize(value)));
      std::ranges::copy(value, results_[i].begin());
    };
    int64_t count = 0;
    body_.set_input(0, std::as_writable_bytes(std::span(&count, 1)));
    for (size_t i = 0; i < carried_; ++i) carry(i, frame.bytes(inputs[1 + i]));
    for (size_t i = 1 + carried_; i < inputs.size(); ++i) body_.set_input(i, frame.bytes(inputs[i]));
    for (size_t i = carried_; i < results_.size(); ++i) results_[i] = {};
    const int64_t limit = *frame.at<int64_t>(inputs[0].address);
    for (bool proceed = true; proceed && count < limit; ++count) {
      body_.run();
      proceed = body_.output_memory(0)[0] != std::byte{};
      for (size_t i = 0; i < carried_; ++i) carry(i, body_.output_memory(1 + i));
      for (size_t i = carried_; i < results_.size(); ++i) {
        const Bytes item = body_.output_memory(1 + i);
        const int64_t bytes = (Dim(limit) * std::ssize(item)).value();
        if (count == 0) std::ranges::fill(results_[i] = memory(i, bytes), std::byte{});
        if (std::ssize(results_[i]) != bytes) fail(GMILL_INVALID_SHAPE, "a loop emits values of different shapes");
        std::ranges::copy(item, results_[i].begin() + count * std::ssize(item));
      }
      for (size_t i = 0; i < places_.size(); ++i) set_size(i, body_.output(1 + places_[i].value));
    }
    // With no run at all, the stacks must be empty.
    for (size_t i = carried_; count == 0 && i < results_.size(); ++i) memory(i, 0);
  }

  Executor& body_;
  size_t carried_;
  Shape varying_;
  std::vector<Place> places_;
  std::vector<Operand> inputs_, outputs_;
  std::vector<Block> kept_;
  mutable std::vector<Bytes> results_;  // There is only ever one task.
};

}  // namespace

Results Loop::infer(Types inputs, Constraints& constraints) const {
  expect(body && carried >= 0 && carried < std::ssize(inputs) && carried < std::ssize(body->outputs) &&
             body->inputs.size() == inputs.size() && symbols.size() == varying.size(),
         "a loop's body does not suit its operands");
  const TensorType &proceed = body->type(body->outputs[0].value), scalar{DType::I64, {}};
  expect(inputs[0] == scalar && proceed == TensorType{DType::Bool, {}}, "a loop needs a scalar limit and condition");
  const std::vector<Place> places = places_of(*this);
  std::vector<TensorType> taken(inputs.begin(), inputs.end());
  Results results(taken.begin() + 1, taken.begin() + 1 + carried);
  for (size_t i = 0; i < places.size(); ++i) {
    const auto [value, axis] = places[i];
    expect_axis(name, axis, results[value].rank());
    taken[1 + value].shape[axis] = varying[i];
    results[value].shape[axis] = symbols[i];
  }
  check_body_inputs(*body, taken, constraints);
  for (size_t i = 0; i + 1 < body->outputs.size(); ++i) {
    TensorType given = body->type(body->outputs[1 + i].value);
    if (i < results.size()) {
      expect(given.dtype == results[i].dtype && given.rank() == results[i].rank(), "a body turns ", results[i],
             " into ", given);
    } else {
      given.shape.insert(given.shape.begin(), rows);
      results.push_back(given);
    }
  }
  return results;
}

std::unique_ptr<Step> Loop::make_step(StepSetup& setup) const { return std::make_unique<LoopStep>(*this, setup); }

}  // namespace gmill
