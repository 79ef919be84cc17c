// One call of a stream.
#include <algorithm>

#include "runtime/ops/history.hpp"
#include "runtime/streams/stream.hpp"
#include "runtime/threads/denormals.hpp"

namespace gmill {
namespace {

std::span<const int64_t> shape_of(const gmill_tensor& tensor) { return {tensor.shape, tensor.rank}; }
std::span<const int64_t> shape_of(const Operand& operand) { return std::span(operand.shape).first(operand.rank); }
std::vector<int64_t> listed(std::span<const int64_t> shape) { return {shape.begin(), shape.end()}; }

void check_count(const char* role, size_t given, size_t count) {
  if (given != count) fail(GMILL_INVALID_ARGUMENT, "the stream has ", count, " ", role, ", but was given ", given);
}

void check_memory(const gmill_tensor& tensor, const gmill_tensor& expected, int64_t bytes) {
  if (bytes > 0 && (!tensor.data || std::cmp_less(tensor.size, bytes))) {
    fail(GMILL_INVALID_ARGUMENT, "'", expected.name, "' needs ", bytes, " bytes, but its buffer has ",
         tensor.data ? tensor.size : 0);
  }
  if (reinterpret_cast<std::uintptr_t>(tensor.data) & (bits_of(expected.type) / 8 - 1))
    fail(GMILL_INVALID_ARGUMENT, "the data of '", expected.name, "' is not aligned to the size of its elements");
}

void check_type(const gmill_tensor& tensor, const gmill_tensor& expected) {
  if (tensor.rank > GMILL_MAX_RANK)
    fail(GMILL_INVALID_ARGUMENT, "'", expected.name, "' cannot have ", tensor.rank, " axes");
  if (tensor.type != expected.type) {
    fail(GMILL_INVALID_ARGUMENT, "'", expected.name, "' has type ", dtype_of(tensor), ", but must have type ",
         dtype_of(expected));
  }
}

bool overlap(const gmill_tensor& tensor, const void* data, size_t size) {
  const auto start = reinterpret_cast<std::uintptr_t>(tensor.data), other = reinterpret_cast<std::uintptr_t>(data);
  return start <= other ? other - start < tensor.size : start - other < size;
}

// The same shape at other strides.
gmill_tensor at_strides_of(const gmill_tensor& memory, gmill_tensor tensor) {
  std::copy_n(memory.strides, tensor.rank, tensor.strides);
  tensor.data = memory.data;
  return tensor;
}

}  // namespace

void check_tensor(const gmill_tensor& tensor, const gmill_tensor& expected) {
  check_type(tensor, expected);
  check_memory(tensor, expected, spanned_bytes(tensor));
}

void Stream::size_states() {
  for (size_t i = 0; i < slots_.size(); ++i) {
    const gmill_tensor& held = stores_[i].contents();
    if (const Operand needed = executor_.input(inputs_.size() + i);
        !std::ranges::equal(shape_of(needed), shape_of(held))) {
      fail(GMILL_INVALID_SHAPE, "these inputs need the state '", held.name, "' to have shape ",
           listed(shape_of(needed)), ", but it has shape ", listed(shape_of(held)));
    }
    if (!executor_.is_exact(outputs_.size() + i)) continue;
    const Operand next = executor_.output(outputs_.size() + i);
    if (!stores_[i].can_hold(shape_of(next)) ||
        (stores_[i].is_ring() && progress_[slots_[i].joined] > stores_[i].room())) {
      fail(GMILL_INVALID_SHAPE, "the state '", held.name, "' would have shape ", listed(shape_of(next)),
           ", but the stream was prepared with a capacity for ", listed(shape_of(stores_[i].largest())));
    }
    if (!stores_[i].is_ring()) continue;
    const int64_t fresh = progress_[slots_[i].joined] - stores_[i].length();
    if (fresh != expected_advance_.value_or(fresh)) {
      fail(GMILL_INVALID_ARGUMENT, "the advance count is ", expected_advance_.value_or(0),
           ", but these shapes advance '", held.name, "' by ", fresh);
    }
    stores_[i].make_room(progress_[slots_[i].joined]);
  }
}

void Stream::size_outputs(bool is_flush) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    Port& port = outputs_[i];
    if (!executor_.is_exact(i)) continue;
    set_shape(port.present, executor_.output(i));
    port.bytes = executor_.output_bytes(i);
    if (port.store < 0) continue;
    const auto& [axis, frames_out, frames_in, delay, lookahead, receptive_field] = form_.timings[i];
    gmill_tensor all = port.present;
    all.shape[axis] += stores_[port.store].length();
    port.due = is_flush ? all.shape[axis]
                        : (port.phase + chunk_) * frames_out / frames_in - port.phase * frames_out / frames_in;
    if (!stores_[port.store].can_hold(shape_of(all)) || port.due > all.shape[axis])
      fail(GMILL_INVALID_SHAPE, "the output '", all.name, "' does not have the shape that the stream was prepared for");
  }
}

void Stream::size_call(Inputs inputs, bool is_flush) {
  is_sized_ = false;
  shapes_.bind([&](size_t input) { return shape_of(inputs[input]); },
               [&] {
                 for (const auto& [state, axis] : own_axes_)
                   progress_.set(state_shape(state)[axis], stores_[state].contents().shape[axis]);
                 if (form_.is_automatic()) progress_.set(form_.flushing, is_flush ? 1 : 0);
                 progress_.work_out();
                 executor_.prepare();
               });
  size_states();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    set_shape(inputs_[i].present, executor_.input(i));
    inputs_[i].bytes = executor_.input_bytes(i);
    if (const int axis = form_.time_axis(i); axis >= 0) chunk_ = inputs_[i].present.shape[axis];
  }
  size_outputs(is_flush);
  is_sized_ = !is_flush;
}

void Stream::bind_input(size_t index, const gmill_tensor& tensor) {
  Port& port = inputs_[index];
  const auto is_overwritten = [&](const Port& output) {
    return overlap(tensor, output.memory.data(), output.memory.size());
  };
  if (is_row_major(tensor) && std::ranges::none_of(outputs_, is_overwritten)) {
    check_memory(tensor, port.largest, port.bytes);
    return executor_.set_input(index, {static_cast<std::byte*>(tensor.data), tensor.size});
  }
  check_tensor(tensor, port.largest);
  port.present.data = port.memory.data();
  copy_elements(machine_.kernels(), tensor, port.present);
  executor_.set_input(index, port.memory.bytes());
}

void Stream::bind_output(size_t index, const gmill_tensor& tensor, Inputs inputs) {
  Port& port = outputs_[index];
  const bool is_given = tensor.data && tensor.data != port.lent;
  const bool is_queued = port.store >= 0 && (stores_[port.store].length() > 0 ||
                                             port.due != port.present.shape[stores_[port.store].axis()]);
  port.is_direct =
      is_given && !is_queued && executor_.is_exact(index) &&
      std::all_of(tensor.strides, tensor.strides + port.largest.rank, std::logical_not()) &&
      std::ranges::none_of(inputs, [&](const gmill_tensor& input) { return overlap(tensor, input.data, input.size); });
  if (port.is_direct) {
    check_memory(tensor, port.largest, port.bytes);
    return executor_.set_output(index, {static_cast<std::byte*>(tensor.data), tensor.size});
  }
  executor_.set_output(index, port.memory.bytes());
}

void Stream::commit_states() {
  for (size_t i = 0; i < slots_.size(); ++i) {
    Store& store = stores_[i];
    if (store.is_ring()) {
      is_sized_ &= progress_[slots_[i].size] == store.length();
      store.advance(progress_[slots_[i].joined], progress_[slots_[i].start], progress_[slots_[i].size]);
      continue;
    }
    store.swap();
    const Operand next = executor_.output(outputs_.size() + i);
    if (std::ranges::equal(shape_of(next), shape_of(store.contents()))) continue;
    store.set_shape(shape_of(next));
    is_sized_ = false;
  }
  if (progress_.advance()) is_sized_ = false;
}

void Stream::give_output(size_t index, gmill_tensor& tensor) {
  Port& port = outputs_[index];
  gmill_tensor result = port.present;
  result.data = executor_.output_memory(index).data();
  if (port.store >= 0) {
    Store& queue = stores_[port.store];
    const int64_t held = queue.length(), made = result.shape[queue.axis()];
    const int64_t phase = std::exchange(port.phase, (port.phase + chunk_) % form_.timings[index].frames_in);
    is_sized_ &= made == port.due && phase == port.phase;
    if (held > 0 || made != port.due) {
      queue.make_room(held + made);
      copy_elements(machine_.kernels(), result, part_of(queue.contents(), queue.axis(), held, made));
      result.shape[queue.axis()] = port.due;
      copy_elements(machine_.kernels(), part_of(queue.contents(), queue.axis(), 0, port.due), result);
      queue.advance(held + made, port.due, held + made - port.due);
    }
  }
  if (!tensor.data || tensor.data == port.lent) {
    port.lent = tensor.data = result.data;
    tensor.size = element_count(result) * size_of(dtype_of(result));
    std::ranges::fill(tensor.strides, 0);
  } else if (!port.is_direct) {
    copy_elements(machine_.kernels(), result, at_strides_of(tensor, result));
  }
  tensor.name = result.name;
  tensor.type = result.type;
  tensor.rank = result.rank;
  std::ranges::copy(result.shape, tensor.shape);
}

void Stream::run(Inputs inputs, Outputs outputs, bool is_flush) {
  bool is_as_before = is_sized_ && !is_flush;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_type(inputs[i], inputs_[i].largest);
    is_as_before &= std::ranges::equal(shape_of(inputs[i]), shape_of(inputs_[i].present));
  }
  if (!is_as_before) size_call(inputs, is_flush);
  for (size_t i = 0; i < inputs.size(); ++i) bind_input(i, inputs[i]);
  for (size_t i = 0; i < outputs.size(); ++i) bind_output(i, outputs[i], inputs);
  for (size_t i = 0; i < slots_.size(); ++i) {
    executor_.set_input(inputs.size() + i, stores_[i].input());
    if (!stores_[i].is_ring()) executor_.set_output(outputs.size() + i, stores_[i].output());
  }
  const auto check_room = [&](bool is_exact) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      Port& port = outputs_[i];
      if (port.is_direct || executor_.is_exact(i) != is_exact) continue;
      if (!is_exact) set_shape(port.present, executor_.output(i));
      if (!outputs[i].data || outputs[i].data == port.lent) continue;
      gmill_tensor given = at_strides_of(outputs[i], port.present);
      if (port.store >= 0) given.shape[stores_[port.store].axis()] = port.due;
      check_memory(outputs[i], port.largest, spanned_bytes(given));
    }
  };
  check_room(true);
  {
    const FlushDenormals flush;
    executor_.run();
  }
  if (executor_.has_late_sizes()) check_room(false);

  for (size_t i = 0; i < inputs.size() && !is_flush; ++i) {
    if (inputs_[i].store >= 0)
      stores_[inputs_[i].store].assign(machine_.kernels(), at_strides_of(inputs[i], inputs_[i].present));
  }
  commit_states();
  for (size_t i = 0; i < outputs.size(); ++i) give_output(i, outputs[i]);
}

void Stream::push(Inputs inputs, Outputs outputs) {
  expect_prepared();
  check_count("inputs", inputs.size(), inputs_.size());
  check_count("outputs", outputs.size(), outputs_.size());
  if (is_flushed_) fail(GMILL_INVALID_ARGUMENT, "the stream has been flushed, so it must be reset before a push");
  run(inputs, outputs, false);
}

void Stream::flush(Outputs outputs) {
  expect_prepared();
  check_count("outputs", outputs.size(), outputs_.size());
  if (is_flushed_) fail(GMILL_INVALID_ARGUMENT, "the stream has been flushed already");
  if (form_.is_automatic()) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      last_inputs_[i] = inputs_[i].store >= 0 ? stores_[inputs_[i].store].contents() : inputs_[i].present;
      if (form_.time_axes[i] >= 0) last_inputs_[i].shape[form_.time_axes[i]] = 0;
    }
    run(last_inputs_, outputs, true);
  }
  // With nothing to say which axis is time, it is taken to be the last that can vary, or else the first.
  for (size_t i = 0; i < outputs.size() && !form_.is_automatic(); ++i) {
    const gmill_tensor& present = outputs_[i].present;
    const Shape& shape = form_.step.type(form_.step.outputs[i].value).shape;
    size_t time = std::max<size_t>(shape.size(), 1) - 1;
    while (time > 0 && shape[time].is_constant()) --time;
    outputs[i].name = present.name;
    outputs[i].type = present.type;
    outputs[i].rank = std::max<size_t>(present.rank, 1);
    std::ranges::transform(present.shape, outputs[i].shape, [](int64_t size) { return std::max<int64_t>(size, 0); });
    outputs[i].shape[time] = 0;
  }
  is_flushed_ = true;
}

}  // namespace gmill
