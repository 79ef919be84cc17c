#include "runtime/ops/recurrent.hpp"

#include "runtime/cancel.hpp"
#include "runtime/ir/size_limit.hpp"
#include "runtime/steps/nest.hpp"
#include "runtime/steps/pack.hpp"

namespace gmill {
namespace {

// The third is the cell state, the candidate's bias or its weights.
enum Inputs : std::uint8_t { X, Weights, Hidden, Third };

size_t float_input_count(Cell cell) { return cell == Cell::RnnTanh || cell == Cell::RnnRelu ? 3 : 4; }

// The sequences of a batch never meet, so a task takes a few of them through all of time.
class RecurrentStep final : public Step {
 public:
  RecurrentStep(const Recurrent& op, StepSetup& setup)
      : kernels_(setup.kernels()),
        canceller_(setup.canceller()),
        cell_(op.cell),
        reverse_(op.reverse),
        has_lengths_(setup.inputs().size() > float_input_count(op.cell)) {}

  Work resize(const Sizes& sizes) override {
    const auto describe = [](const Operand& operand) {
      return Strided{operand.address, operand.stride_from_end(3), operand.stride_from_end(2)};
    };
    std::ranges::transform(sizes.inputs, inputs_.begin(), describe);
    std::ranges::transform(sizes.outputs, outputs_.begin(), describe);
    lengths_ = {sizes.inputs.back().address, 0, sizes.inputs.back().strides[0]};
    const auto& shape = sizes.outputs[0].shape;
    steps_ = shape[0], batch_ = shape[1], size_ = shape[2];
    gates_ = gate_count(cell_) * size_;
    block_ = has_lengths_ ? 1 : even_block(batch_, std::min(most_rows, ceil_div(batch_, sizes.threads)));
    stretch_ = 1 + stretch_work / block_ / (size_ + 16) / (gates_ + 16);  // Even the smallest cell has a cost.
    const int64_t scratch = std::min(batch_, most_rows) * (gates_ + size_) * static_cast<int64_t>(sizeof(float));
    return {ceil_div(batch_, block_), scratch, flops_of(steps_ * batch_ * size_, gates_)};
  }

  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override {
    for (int64_t task = first; task < last; ++task) run_rows(frame, task * block_, reinterpret_cast<float*>(scratch));
  }

  const char* kernel() const override { return "recurrent"; }

 private:
  static constexpr int64_t most_rows = 48;
  // In multiply-adds, which take about a millisecond.
  static constexpr int64_t stretch_work = 1 << 24;

  struct Strided {
    Address address;
    int64_t time = 0, row = 0;
  };

  // The host may cancel between them.
  void run_in_stretches(kernels::Recurrence loop) const {
    for (int64_t left = loop.steps;; canceller_.poll_in_task()) {
      loop.steps = std::min(left, stretch_);
      kernels_.recur(loop);
      left -= loop.steps;
      if (left == 0) return;
      loop.hidden = {loop.y.data + (loop.steps - 1) * loop.y_step, loop.y.row_stride, 1};
      loop.x.data += loop.steps * loop.x_step;
      loop.y.data += loop.steps * loop.y_step;
    }
  }

  void run_rows(const Frame& frame, int64_t row, float* scratch) const {
    const int64_t rows = std::min(block_, batch_ - row);
    const auto matrix = [&](const Strided& of) {
      return kernels::Matrix<float>{frame.at<float>(of.address) + row * of.row, of.row, 1};
    };
    const auto copy = [&](const auto& from, const kernels::Matrix<float>& to) {
      kernels_.copy(sizeof(float), rows, size_, {from.data, from.row_stride, 1}, {to.data, to.row_stride, 1});
    };
    const int64_t length = has_lengths_ ? frame.at<int32_t>(lengths_.address)[row * lengths_.row] : steps_;
    if (length < 0 || length > steps_)
      fail(GMILL_INVALID_DATA, "a sequence of ", steps_, " steps cannot have length ", length);

    const auto x = matrix(inputs_[X]), hidden = matrix(inputs_[Hidden]), y = matrix(outputs_[0]);
    const int64_t start = reverse_ ? length - 1 : 0, direction = reverse_ ? -1 : 1;
    kernels::Recurrence loop{.cell = cell_, .steps = length, .rows = rows, .size = size_};
    loop.x = {x.data + start * inputs_[X].time, x.row_stride, 1};
    loop.x_step = direction * inputs_[X].time;
    loop.y = {y.data + start * outputs_[0].time, y.row_stride, 1};
    loop.y_step = direction * outputs_[0].time;
    loop.hidden = {hidden.data, hidden.row_stride, 1};
    loop.weights = frame.at<float>(inputs_[Weights].address);
    loop.candidate = frame.at<float>(inputs_[Third].address);
    loop.scratch = scratch;
    if (cell_ == Cell::Lstm) copy(matrix(inputs_[Third]), loop.state = matrix(outputs_[2]));
    run_in_stretches(loop);

    const kernels::Matrix<float> latest{loop.y.data + (length - 1) * loop.y_step, y.row_stride, 1};
    copy(length > 0 ? latest : hidden, matrix(outputs_[1]));
    for (int64_t time = length; time < steps_; ++time) std::fill_n(y.data + time * outputs_[0].time, size_, 0.F);
  }

  const kernels::Kernels& kernels_;
  Canceller& canceller_;
  Cell cell_;
  bool reverse_, has_lengths_;
  std::array<Strided, 5> inputs_;
  std::array<Strided, 3> outputs_;
  Strided lengths_;
  int64_t steps_ = 0, batch_ = 0, size_ = 0, gates_ = 0, block_ = 1, stretch_ = 1;
};

}  // namespace

Results Recurrent::infer(Types inputs, Constraints& constraints) const {
  const size_t floats = float_input_count(cell);
  expect_inputs(name, inputs, floats, floats + 1);
  expect_float32(name, inputs.first(floats));
  expect(inputs[X].rank() == 3 && inputs[Weights].rank() == 2, name, " cannot take ", inputs[X], " and ",
         inputs[Weights]);
  const Dim &steps = inputs[X].shape[0], &batch = inputs[X].shape[1], &size = inputs[Weights].shape[0];
  const Shape state{batch, size};
  constraints.equal(inputs[X].shape[2], size * gate_count(cell), "the width of the gates");
  constraints.equal(inputs[Weights].shape[1], size * (cell == Cell::Gru ? 2 : gate_count(cell)),
                    "the width of the weights");
  constraints.equal(inputs[Hidden].shape, state, "the hidden state");
  if (cell == Cell::Lstm) constraints.equal(inputs[Third].shape, state, "the cell state");
  if (cell == Cell::Gru) constraints.equal(inputs[Third].shape, {size, size}, "the candidate's weights");
  if (cell == Cell::GruResetAfter) constraints.equal(inputs[Third].shape, {size}, "the candidate's bias");
  if (inputs.size() > floats) {
    expect(inputs.back().dtype == DType::I32, "the lengths of sequences cannot be ", inputs.back().dtype);
    constraints.equal(inputs.back().shape, {batch}, "the lengths of the sequences");
  }
  Results results(cell == Cell::Lstm ? 3 : 2, {DType::F32, state});
  results[0].shape = {steps, batch, size};
  return results;
}

AxisMap Recurrent::reads(Types inputs, int axis) const {
  const bool has_lengths = inputs.size() > float_input_count(cell);
  if (axis == 2 || (axis == 0 && (reverse || has_lengths))) return AxisMap(inputs.size());
  AxisMap map(inputs.size(), {AxisRead::Shared});
  map[X] = {axis == 0 ? AxisRead::Causal : AxisRead::Pointwise, axis};
  if (axis == 1) {
    map[Hidden] = {AxisRead::Pointwise, 0};
    if (cell == Cell::Lstm) map[Third] = map[Hidden];
    if (has_lengths) map.back() = map[Hidden];
  }
  return map;
}

Arrangement Recurrent::arrange(Types inputs, std::span<const Layout> layouts) const {
  Arrangement arrangement{.result = moved_inside(order_of(inputs[X].shape, layouts[X]), {2}), .flexible = true};
  for (int i = 0; i < static_cast<int>(float_input_count(cell)); ++i) {
    if (!takes_panels(i)) arrangement.need_unit_stride(i, inputs[i].rank() - 1, inputs, layouts);
  }
  return arrangement;
}

std::unique_ptr<Step> Recurrent::make_step(StepSetup& setup) const {
  return std::make_unique<RecurrentStep>(*this, setup);
}

}  // namespace gmill
