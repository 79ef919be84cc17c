#include "compiler/streaming/step.hpp"

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "runtime/ops/history.hpp"

namespace gmill::streaming {
namespace {

// Gives time an axis of its own, after one for the runs.
Flow unmerged(const Flow& flow, const Dim& count) {
  Shape shape = with_size(flow.chunk.shape(), flow.axis, flow.inner);
  shape.insert(shape.begin() + flow.axis, {flow.outer, count});
  return {reshape(flow.chunk, shape), flow.axis + 1, flow.clock, flow.touched, 1, 1, flow.id};
}

}  // namespace

Shape with_size(Shape shape, int axis, const Dim& size) {
  shape[axis] = size;
  return shape;
}

Flow Step::add(Flow flow) {
  flow.clock = time.define(flow.clock);
  if (time.rate(flow.clock).gain <= 0 || !time.is_clock(flow.clock))
    fail(GMILL_UNSUPPORTED, "its length does not grow with that of the input");
  if (flow.touched) flow.touched = time.define(*flow.touched);
  // The two sizes are equal, but only this spelling matches those of other flows.
  flow.chunk = slice(flow.chunk, flow.axis, 0, flow.outer * time.count(flow.clock) * flow.inner);
  flow.id = flow_count_++;
  return flow;
}

size_t Step::add_state(const TensorType& type, State state) {
  inputs_.push_back(builder.input(cat("state ", states_.size()), type));
  outputs_.emplace_back();
  states_.push_back(std::move(state));
  return states_.size() - 1;
}

Tensor Step::history(const Flow& flow, const Dim& start) {
  const Dim held = time.define(flow.clock - start), count = flow.chunk.size(flow.axis);
  const Range lengths = time.open_range(held);
  const bool is_fixed = lengths.min == lengths.max;
  const Dim length = is_fixed ? lengths.max : symbols_.make("history", {0, lengths.max});
  const Dim next = is_fixed ? length : time.per_call(min(time.after(held), lengths.max));
  const auto shape = [&](const Dim& size) { return with_size(flow.chunk.shape(), flow.axis, size); };
  const size_t index = add_state({flow.chunk.dtype(), shape(length)}, {shape(time.initial(held)), shape(lengths.max)});
  const Tensors joined = builder.add(History{flow.axis, length + count - next, next}, {state(index), flow.chunk});
  outputs_[index] = joined[1];
  return joined[0];
}

Step::Place Step::locate(const Flow& flow, const Dim& from) {
  if (time.open_range(from - flow.clock).min >= 0) return {flow.chunk, time.at_start(from - flow.clock)};
  if (is_rehearsal_) {
    Dim& earliest = needs_.try_emplace(flow.id, flow.clock).first->second;
    earliest = time.define(min(earliest, from));
    return {builder.input("", {flow.chunk.dtype(), with_size(flow.chunk.shape(), flow.axis, symbols_.make(""))}), 0};
  }
  const Dim& start = needs_.at(flow.id);
  Tensor& joined = histories_[flow.id];
  if (!joined) joined = history(flow, start);
  return {joined, time.at_start(from - start)};
}

Tensor Step::frames(const Flow& flow, const Dim& from, const Dim& count) {
  if (!flow.is_plain()) {
    const Shape merged = with_size(flow.chunk.shape(), flow.axis, flow.outer * count * flow.inner);
    return reshape(frames(unmerged(flow, time.count(flow.clock)), from, count), merged);
  }
  const auto [all, offset] = locate(flow, from);
  return slice(all, flow.axis, offset, count);
}

Tensor Step::accumulate(Tensor chunk, int axis) {
  const Dim length = symbols_.make("history");
  const auto shape = [&](const Dim& size) { return with_size(chunk.shape(), axis, size); };
  const size_t index = add_state({chunk.dtype(), shape(length)}, {shape(0), shape(capacity_)});
  const Tensors joined = builder.add(History{axis, 0, length + chunk.size(axis)}, {state(index), chunk});
  outputs_[index] = joined[1];
  return joined[0];
}

void Step::carry(Tensor initial, const std::function<Tensor(Tensor)>& advance) {
  const Shape shape = initial.shape();
  const size_t index = add_state(initial.type(), {shape, shape});
  Tensor present = state(index);
  // A flag for each element lets one lane of a batch start again.
  if (builder.uniform_value(initial) != 0.0) {
    const size_t flag = add_state({DType::Bool, shape}, {shape, shape});
    outputs_[flag] = broadcast_to(builder.scalar(DType::Bool, 1), shape);
    present = map(Opcode::Select, {state(flag), present, initial});
  }
  outputs_[index] = advance(present);
}

StreamForm Step::finish() {
  for (size_t i = 0; i < outputs_.size(); ++i) builder.output(cat("state ", i), outputs_[i]);
  return {.step = builder.finish(), .states = std::move(states_), .capacity = capacity_};
}

}  // namespace gmill::streaming
