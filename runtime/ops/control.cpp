#include "runtime/ops/control.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/run/executor.hpp"

namespace gmill {
namespace {

class IfStep final : public Step {
 public:
  IfStep(const If& op, StepSetup& setup)
      : bodies_{&setup.body(1), &setup.body(0)}, inputs_(setup.inputs().size()), outputs_(op.shapes.size()) {
    for (const Dim& symbol : op.symbols) {
      const auto has_it = [&](const Shape& shape) { return std::ranges::count(shape, symbol) > 0; };
      const auto shape = std::ranges::find_if(op.shapes, has_it);
      deciders_.emplace_back(shape - op.shapes.begin(), std::ranges::find(*shape, symbol) - shape->begin());
    }
  }

  // The sizes of the results are not known yet, so the body keeps them until `run`.
  void measure(const Frame& frame, std::span<const Operand> inputs, std::span<int64_t> bound) override {
    Executor& body = start(frame, inputs);
    for (size_t i = 0; i < outputs_.size(); ++i) body.set_output(i, {});
    body.run();
    for (size_t i = 0; i < bound.size(); ++i) bound[i] = body.output(deciders_[i].first).shape[deciders_[i].second];
  }

  Work resize(const Sizes& sizes) override {
    std::ranges::copy(sizes.inputs, inputs_.begin());
    std::ranges::copy(sizes.outputs, outputs_.begin());
    return {};
  }

  void run(const Frame& frame, int64_t /*first*/, int64_t /*last*/, std::byte* /*scratch*/) const override {
    Executor& body = start(frame, inputs_);
    if (deciders_.empty()) {
      for (size_t i = 0; i < outputs_.size(); ++i) body.set_output(i, frame.bytes(outputs_[i]));
      body.run();
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (body.output(i).shape != outputs_[i].shape)
        fail(GMILL_INVALID_SHAPE, "a branch gives a result of the wrong shape");
      const std::span<std::byte> result = frame.bytes(outputs_[i]);
      if (!deciders_.empty()) std::copy_n(body.output_memory(i).data(), result.size(), result.data());
    }
  }

  const char* kernel() const override { return "branch"; }

 private:
  Executor& start(const Frame& frame, std::span<const Operand> inputs) const {
    Executor& body = *bodies_[*frame.at(inputs[0].address) != std::byte{} ? 1 : 0];
    for (size_t i = 1; i < inputs.size(); ++i) body.set_input(i - 1, frame.bytes(inputs[i]));
    return body;
  }

  std::array<Executor*, 2> bodies_;
  std::vector<Operand> inputs_, outputs_;
  std::vector<std::pair<size_t, size_t>> deciders_;  // The result and the axis that give each symbol.
};

}  // namespace

Results If::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 1, SIZE_MAX);
  expect(inputs[0].dtype == DType::Bool, "a condition cannot be ", inputs[0].dtype);
  constraints.equal(element_count(inputs[0].shape), 1, "the element count of the condition");
  for (const Dim& symbol : symbols) {
    const auto has_it = [&](const Shape& shape) { return std::ranges::count(shape, symbol) > 0; };
    expect(std::ranges::any_of(shapes, has_it), "no result of a branch has the size ", symbol);
  }
  Results results;
  for (const Body& body : {then_body, else_body}) {
    expect(body && body->outputs.size() == shapes.size(), "a branch does not give ", shapes.size(), " results");
    check_body_inputs(*body, inputs.subspan(1), constraints);
    for (size_t i = 0; i < shapes.size(); ++i) {
      const TensorType& given = body->type(body->outputs[i].value);
      if (i == results.size()) results.push_back({given.dtype, shapes[i]});
      expect(given.dtype == results[i].dtype && given.storage == Storage::Strided && given.rank() == results[i].rank(),
             "a branch gives ", given, " for ", results[i]);
    }
  }
  return results;
}

std::unique_ptr<Step> If::make_step(StepSetup& setup) const { return std::make_unique<IfStep>(*this, setup); }

void check_body_inputs(const Function& body, Types operands, Constraints& constraints) {
  expect(body.inputs.size() == operands.size(), "a body takes ", body.inputs.size(), " operands, not ",
         operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const TensorType& taken = body.type(body.inputs[i].value);
    expect(taken.dtype == operands[i].dtype && !body.inputs[i].update, "a body cannot take ", operands[i], " as ",
           taken);
    constraints.equal(operands[i].shape, taken.shape, "an operand of a body");
  }
}

}  // namespace gmill
