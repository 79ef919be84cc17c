// Making and preparing a stream.
#include "runtime/streams/stream.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/file/header.hpp"
#include "runtime/graph/machine_choice.hpp"
#include "runtime/ops/history.hpp"
#include "runtime/pages.hpp"

namespace gmill {
namespace {

uint32_t checked_flags(uint32_t flags, const StreamForm& form) {
  if (flags & ~uint32_t{GMILL_STREAM_FIXED_LATENCY | GMILL_STREAM_LOCK_PAGES})
    fail(GMILL_INVALID_ARGUMENT, "the flags ", flags, " are not known");
  if ((flags & GMILL_STREAM_FIXED_LATENCY) && !form.is_automatic())
    fail(GMILL_INVALID_ARGUMENT, "a fixed latency needs a graph that was compiled with stream axes");
  return flags;
}

const History* history_of(const Schedule& schedule, size_t state) {
  const int node = schedule.placed.states[state].history;
  return node < 0 ? nullptr : schedule.function.nodes[node].op.as<History>();
}

}  // namespace

Stream::Stream(std::shared_ptr<const Graph> graph, const char* function, size_t thread_count, uint32_t flags,
               const Host& host)
    : graph_(std::move(graph)),
      schedule_(graph_->stream_schedule(graph_->find_function(function))),
      form_(*graph_->module().functions[graph_->find_function(function)].stream),
      flags_(checked_flags(flags, form_)),
      identity_(static_cast<int64_t>(checksum(graph_->bytes().first(sizeof(FileHeader))) +
                                     2 * graph_->find_function(function) + (flags & GMILL_STREAM_FIXED_LATENCY))),
      machine_(chosen_kernels(graph_->module().target), chosen_thread_count(*graph_, thread_count), host),
      shapes_(form_.step, form_.states.size()),
      executor_(schedule_, machine_, shapes_.symbols()),
      progress_(form_, shapes_.symbols()),
      inputs_(form_.input_count()),
      outputs_(form_.output_count()),
      last_inputs_(inputs_.size()) {
  const Function& step = form_.step;
  Shape bound_by_inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TensorType& type = step.type(step.inputs[i].value);
    inputs_[i].largest = describe_tensor(step.inputs[i].name, type);
    bound_by_inputs.insert(bound_by_inputs.end(), type.shape.begin(), type.shape.end());
  }
  for (size_t i = 0; i < outputs_.size(); ++i)
    outputs_[i].largest = describe_tensor(step.outputs[i].name, step.type(step.outputs[i].value));
  for (size_t i = 0; i < form_.states.size(); ++i) {
    StateSlots& slots = slots_.emplace_back();
    for (size_t axis = 0; axis < state_shape(i).size(); ++axis) {
      slots.initial.push_back(progress_.slot(form_.states[i].initial[axis]));
      slots.largest.push_back(progress_.slot(form_.states[i].largest[axis]));
      const Dim& size = state_shape(i)[axis];
      if (size.symbol() && std::ranges::count(bound_by_inputs, size) == 0) own_axes_.emplace_back(i, axis);
    }
    if (const History* history = history_of(schedule_, i)) {
      const ValueId joined = step.nodes[schedule_.placed.states[i].history].outputs[0];
      slots.joined = progress_.slot(step.type(joined).shape[history->axis]);
      slots.start = progress_.slot(history->start);
      slots.size = progress_.slot(history->size);
    }
  }
  if (shapes_.are_set()) prepare(std::vector<gmill_shape>(inputs_.size()), 0);
}

const Stream::Port& Stream::ports_at(const std::vector<Port>& ports, size_t index, const char* role) {
  if (index >= ports.size()) fail(GMILL_INVALID_ARGUMENT, "the stream has no ", role, " ", index, " of ", ports.size());
  return ports[index];
}

const Shape& Stream::state_shape(size_t index) const {
  return form_.step.type(form_.step.inputs[inputs_.size() + index].value).shape;
}

void Stream::expect_prepared() const {
  if (!is_prepared()) fail(GMILL_INVALID_SHAPE, "the inputs have dynamic shapes, so the stream must be prepared first");
}

const gmill_tensor& Stream::state(size_t index) const {
  expect_prepared();
  if (index >= slots_.size()) fail(GMILL_INVALID_ARGUMENT, "the stream has no state ", index, " of ", slots_.size());
  return stores_[index].fetch();
}

int64_t Stream::length() const {
  int64_t longest = -1;
  for (const auto& [state, axis] : own_axes_) {
    const auto& [initial, largest] = form_.states[state];
    if (initial[axis].is_constant() && !largest[axis].is_constant())
      longest = std::max(longest, is_prepared() ? stores_[state].contents().shape[axis] : 0);
  }
  return longest;
}

const char* Stream::real_time_obstacle() const {
  if (!graph_->module().single_thread) return "the graph was not compiled for the single-thread target";
  if (!is_prepared()) return "the stream has not been prepared";
  return is_bounded_ ? machine_.real_time_obstacle() : "the data can make a tensor larger than any bound";
}

// Leaves every symbol at its bound.
std::vector<Store> Stream::make_state_stores(Residency residency) {
  progress_.work_out(true);
  for (const auto& [state, axis] : own_axes_) {
    const Range range = state_shape(state)[axis].range();
    progress_.set(state_shape(state)[axis], std::clamp(progress_[slots_[state].largest[axis]], range.min, range.max));
  }
  progress_.work_out(true);

  std::vector<Store> stores;
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Input& input = form_.step.inputs[inputs_.size() + i];
    gmill_tensor largest = describe_tensor(input.name, form_.step.type(input.value));
    std::ranges::transform(slots_[i].largest, largest.shape, [&](int slot) { return progress_[slot]; });
    spanned_bytes(largest);
    const PlacedState& placed = schedule_.placed.states[i];
    if (const History* history = history_of(schedule_, i)) {
      const Store::Ring ring{history->axis, placed.order, progress_[slots_[i].joined], history->start != 0};
      if (std::max(ring.room, largest.shape[ring.axis]) > any_size.max / 4)
        fail(GMILL_OUT_OF_MEMORY, "the state '", input.name, "' would be too long");
      progress_.set(placed.pitch, stores.emplace_back(largest, ring, residency).pitch());
    } else {
      stores.emplace_back(largest, placed.kind == PlacedState::Swapped, residency);
    }
    if (machine_.host().device) stores.back().keep_on(*machine_.host().device);
  }
  return stores;
}

void Stream::reserve_ports(std::vector<Store>& stores, Residency residency) {
  const auto reserve = [&](Port& port) {
    port.memory.reserve(spanned_bytes(port.largest));
    port.memory.make_resident(residency);
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    reserve(inputs_[i]);
    if (!form_.is_automatic() || form_.time_axes[i] >= 0) continue;
    inputs_[i].store = static_cast<int>(stores.size());
    stores.emplace_back(inputs_[i].largest, false, residency);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    gmill_tensor& largest = outputs_[i].largest;
    executor_.most_output_shape(i, {largest.shape, largest.rank});
    if (std::count(largest.shape, largest.shape + largest.rank, GMILL_DYNAMIC) > 0) continue;
    if (flags_ & GMILL_STREAM_FIXED_LATENCY) {
      // What is held back is at most the delay and one call's surplus, which is within the bound of a call.
      const Timing& timing = form_.timings[i];
      const int64_t most = largest.shape[timing.axis];
      largest.shape[timing.axis] = timing.delay + 2 * most;
      outputs_[i].store = static_cast<int>(stores.size());
      stores.emplace_back(largest, Store::Ring{timing.axis, row_major(static_cast<int>(largest.rank))}, residency);
    }
    reserve(outputs_[i]);
  }
}

// The new stores take over the state, or else start as zeros.
void Stream::adopt(std::vector<Store> stores) {
  if (is_prepared()) {
    const Snapshot present = saved();
    check_fits(start_, stores);
    check_fits(present, stores);
    stores_ = std::move(stores);
    return restore(present);
  }
  for (size_t i = 0; i < stores.size(); ++i) {
    gmill_tensor zeros = stores[i].largest();
    if (i < slots_.size())
      std::ranges::transform(slots_[i].initial, zeros.shape, [&](int slot) { return progress_[slot]; });
    for (size_t output = 0; output < outputs_.size(); ++output)
      if (std::cmp_equal(outputs_[output].store, i)) zeros.shape[stores[i].axis()] = form_.timings[output].delay;
    if (!stores[i].can_hold({zeros.shape, zeros.rank}))
      fail(GMILL_INVALID_SHAPE, "the capacity is too small for the state '", zeros.name, "' to start");
    CountedVector<std::byte> bytes(spanned_bytes(zeros));
    zeros.data = bytes.data();
    stores[i].assign(machine_.kernels(), zeros);
  }
  stores_ = std::move(stores);
  start_ = saved();
}

void Stream::prepare(std::span<const gmill_shape> bounds, int64_t capacity) {
  if (bounds.size() != inputs_.size())
    fail(GMILL_INVALID_ARGUMENT, "the stream has ", inputs_.size(), " inputs, but was given ", bounds.size(),
         " bounds");
  if (capacity < 0 || capacity > any_size.max) fail(GMILL_INVALID_ARGUMENT, "the capacity cannot be ", capacity);
  const Residency residency = flags_ & GMILL_STREAM_LOCK_PAGES ? Residency::Locked : Residency::Touched;
  std::vector<gmill_tensor> earlier;
  for (const auto* ports : {&inputs_, &outputs_})
    for (const Port& port : *ports) earlier.push_back(port.largest);
  is_sized_ = false;
  shapes_.is_confined = false;

  InputShapes::Sizes room;
  const auto sizes_of = [&](size_t input) {
    const auto [rank, sizes] = bounds[input];
    if (rank > 0 && !sizes) fail(GMILL_INVALID_ARGUMENT, "the bounds of '", inputs_[input].largest.name, "' are null");
    return rank > 0 ? std::span<const int64_t>(sizes, rank) : shapes_.as_compiled(input, room);
  };
  try {
    shapes_.bind(sizes_of, [&] {
      for (size_t i = 0; i < inputs_.size(); ++i) {
        std::ranges::transform(
            form_.step.type(form_.step.inputs[i].value).shape, inputs_[i].largest.shape,
            [&](const Dim& size) { return size.symbol() ? shapes_.symbols()[size.symbol()->id] : size.value(); });
      }
      progress_.set(form_.capacity, capacity > 0 ? capacity : GMILL_STREAM_DEFAULT_CAPACITY);
      if (form_.is_automatic()) progress_.set(form_.flushing, 1);
      std::vector<Store> stores = make_state_stores(residency);
      is_bounded_ = executor_.reserve(residency);
      reserve_ports(stores, residency);
      graph_->make_resident(residency);
      adopt(std::move(stores));
    });
  } catch (...) {
    auto largest = earlier.begin();
    for (auto* ports : {&inputs_, &outputs_})
      for (Port& port : *ports) port.largest = *largest++;
    shapes_.is_confined = is_prepared();
    throw;
  }
  shapes_.mark();
  shapes_.is_confined = true;
  for (auto* ports : {&inputs_, &outputs_})
    for (Port& port : *ports) port.present = port.largest;
  touch_stack();
}

}  // namespace gmill
