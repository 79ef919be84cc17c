#include "runtime/run/executor.hpp"

#include <chrono>
#include <cmath>

#include "runtime/ir/size_limit.hpp"
#include "runtime/ops/loop.hpp"
#include "runtime/ops/pool.hpp"

namespace gmill {
namespace {

double reach_of(const Operand& operand, int64_t offset) {
  double reach = std::abs(static_cast<double>(offset));
  for (int axis = 0; axis < operand.rank; ++axis)
    reach += std::abs(static_cast<double>(operand.strides[axis]) * static_cast<double>(operand.shape[axis]));
  return reach;
}

// Below about 10 microseconds of work, handing some to another core costs more than it saves.
// Much less will do after a shared step, since half of what it wrote would otherwise cross to this core and back.
bool is_worth_sharing(const Executor::Cost& cost, bool follows_shared) {
  return cost.flops / 8 + cost.activation_bytes / 2 + cost.weight_bytes / 2 > (follows_shared ? 32 : 96) * 1024;
}

// Each takes a few milliseconds. Views and pools go over the same memory many times, which the cost leaves out.
int64_t slice_count(const Op& op, const Sizes& sizes, const Executor::Cost& cost, int threads) {
  int64_t visits = 0;
  for (const Operand& input : sizes.inputs) visits += input.count();
  if (const Pool* pool = op.as<Pool>()) {
    int64_t taps = 1;
    for (const Window& window : pool->windows) taps *= window.size;
    visits = flops_of(sizes.outputs[0].count(), taps) / 2;
  }
  const int64_t for_one_thread =
      (cost.flops / 32 + visits / 4 + cost.activation_bytes + cost.weight_bytes) / (16 << 20);
  return for_one_thread < threads ? 1 : 1 + for_one_thread / threads;
}

bool overlap(Executor::Bytes a, Executor::Bytes b) {
  const auto start = [](Executor::Bytes bytes) { return reinterpret_cast<std::uintptr_t>(bytes.data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.size(), start(b) + b.size());
}

std::string whereabouts(const std::vector<std::string>& sources) {
  constexpr size_t shown = 8;
  std::string text = sources.empty() ? "" : sources.size() == 1 ? " at node" : " at nodes";
  for (size_t i = 0; i < std::min(sources.size(), shown); ++i) text += cat(i > 0 ? ", '" : " '", sources[i], "'");
  return sources.size() > shown ? cat(text, " and ", sources.size() - shown, " more") : text;
}

}  // namespace

class Executor::Setup final : public StepSetup {
 public:
  Setup(Executor& executor, size_t task)
      : executor_(executor), placed_(executor.schedule_.placed), task_(task), node_(placed_.tasks[task].node) {
    const Types types = executor.schedule_.operand_types[task];
    inputs_ = types.first(node_.inputs.size());
    outputs_ = types.last(node_.outputs.size());
  }

  const kernels::Kernels& kernels() const override { return executor_.machine_.kernels(); }
  Canceller& canceller() override { return executor_.machine_.canceller; }
  Types inputs() const override { return inputs_; }
  Types outputs() const override { return outputs_; }
  const Weight* weight(int input) const override { return placed_.values[node_.inputs[input]].weight.get(); }
  int inner_axis() const override { return unit_axis(outputs_[0].shape, placed_.placements[node_.outputs[0]].layout); }

  bool is_dynamic() const override {
    const auto is_fixed = [](const TensorType& type) { return is_static(type.shape); };
    return !std::ranges::all_of(inputs_, is_fixed) || !std::ranges::all_of(outputs_, is_fixed);
  }

  int slot(const Dim& dim) override {
    const int slot = executor_.dims_.known_slot(dim);
    expect(executor_.dims_.segment_of(slot) <= placed_.tasks[task_].segment, "a size is used before it is known");
    return slot;
  }

  Executor& body(int index) override {
    const Schedule& body = executor_.schedule_.bodies[task_][index];
    // Each turn of a loop would wait for the device.
    const bool may_use_device = executor_.device_ && !node_.op.as<Loop>();
    auto inner = std::make_unique<Executor>(body, executor_.machine_, executor_.symbols_, may_use_device);
    return *executor_.bodies_.emplace_back(task_, std::move(inner)).executor;
  }

 private:
  Executor& executor_;
  const PlacedFunction& placed_;
  size_t task_;
  const Node& node_;
  Types inputs_, outputs_;
};

Executor::Executor(const Schedule& schedule, Machine& machine, std::span<int64_t> symbols, bool may_use_device)
    : schedule_(schedule), machine_(machine), symbols_(symbols), dims_(schedule.dims) {
  const PlacedFunction& placed = schedule.placed;
  if (may_use_device && machine.host().device) {
    device::Program* program = nullptr;
    device::check(machine.host().device->make_program(schedule, &program));
    device_.reset(program);
  }
  size_t most_operands = 0;
  stages_.reserve(placed.tasks.size());
  for (size_t task = 0; task < placed.tasks.size(); ++task) {
    const Node& node = placed.tasks[task].node;
    Setup setup(*this, task);
    stages_.push_back({make_step(node.op, setup, machine.host().backend)});
    most_operands = std::max(most_operands, node.inputs.size() + node.outputs.size());
  }
  costs_.resize(stages_.size());
  operands_.resize(most_operands);
  slots_ = dims_.initial_slots();
  ranges_.resize(slots_.size());
  bound_.resize(symbols.size());
  limits_.resize(symbols.size());
  for (auto* offsets : {&starts_, &ends_, &trial_starts_}) offsets->resize(placed.buffers.size());
  arenas_.resize(schedule.segments.size());
  arena_sizes_.resize(arenas_.size());
  inputs_.resize(schedule.function.inputs.size());
  for (const ValueId result : placed.results) {
    const int buffer = placed.placements[result].buffer;
    outputs_.push_back({buffer, placed.buffers[buffer].segment});
  }
  bases_.resize(arenas_.size());
  for (const Buffer& buffer : placed.buffers) {
    const bool is_constant = buffer.kind == Buffer::Constant;
    bases_.push_back(is_constant ? const_cast<std::byte*>(placed.values[buffer.index].weight->bytes.data()) : nullptr);
  }
  make_chains();
}

void Executor::resolve(ValueId value, Operand& operand) const {
  const std::vector<int>& slots = schedule_.value_slots[value];
  const int buffer = schedule_.placed.placements[value].buffer;
  operand.dtype = schedule_.placed.values[value].type.dtype;
  operand.rank = static_cast<int>(slots.size() / 2);
  operand.shape = operand.strides = {};
  bool is_empty = false;
  for (int axis = 0; axis < operand.rank; ++axis) {
    operand.shape[axis] = slots_[slots[1 + 2 * axis]];
    operand.strides[axis] = operand.shape[axis] == 1 ? 0 : slots_[slots[2 + 2 * axis]];
    is_empty |= operand.shape[axis] == 0;
  }
  if (is_too_large(std::span(operand.shape).first(operand.rank)))
    fail(GMILL_OUT_OF_MEMORY, "out of memory: the shapes give a tensor more than ", max_elements, " elements");
  // The memory of an empty argument may be null, and steps do arithmetic on addresses.
  operand.address = {};
  if (is_empty) return;
  // At the tops of the ranges, a view need not lie within its buffer.
  if (reach_of(operand, slots_[slots[0]]) > max_reach) fail(GMILL_OUT_OF_MEMORY, "a view reaches past any memory");
  const int64_t offset = slots_[slots[0]] * size_of(operand.dtype);
  const Buffer& home = schedule_.placed.buffers[buffer];
  operand.address = home.kind == Buffer::Workspace && !is_link_[buffer]
                        ? Address{home.segment, starts_[buffer] + offset}
                        : Address{base_of(buffer), offset};
}

Operand Executor::resolve(ValueId value) const {
  Operand operand;
  resolve(value, operand);
  return operand;
}

std::span<const Operand> Executor::resolve(const std::vector<ValueId>& values, size_t position) {
  for (size_t i = 0; i < values.size(); ++i) resolve(values[i], operands_[position + i]);
  return {operands_.data() + position, values.size()};
}

std::optional<Operand> Executor::first_result(size_t task) const {
  const auto& [node, segment] = schedule_.placed.tasks[task];
  return segment < ready_segments_ && !node.outputs.empty() ? std::optional(resolve(node.outputs[0])) : std::nullopt;
}

void Executor::resize(int index) {
  const Schedule::Segment& segment = schedule_.segments[index];
  ready_segments_ = index;
  dims_.run(index, symbols_, slots_);
  for (const auto& [requirement, left, right] : segment.checks) {
    if (!holds(requirement->relation, slots_[left], slots_[right])) {
      fail(GMILL_INVALID_SHAPE, describe_failure(*requirement, slots_[left], slots_[right]));
    }
  }
  arena_sizes_[index] = segment.arena.lay_out([&](int buffer) { return bytes_of(buffer); }, starts_, ends_);
  if (arena_sizes_[index] >= Arena::too_large)
    fail(GMILL_OUT_OF_MEMORY, "the shapes need more memory than any machine has");
  for (size_t task = segment.first_task; task < segment.last_task; ++task) resize_stage(task);
  if (device_) device::check(device_->prepare(index, slots_));
  ready_segments_ = index + 1;
}

void Executor::resize_stage(size_t task) {
  const Node& node = schedule_.placed.tasks[task].node;
  const Sizes sizes{resolve(node.inputs, 0), resolve(node.outputs, node.inputs.size()), slots_, machine_.threads()};
  Cost& cost = costs_[task] = {};
  for (const Operand& output : sizes.outputs) cost.activation_bytes += output.count() * size_of(output.dtype);
  Stage& stage = stages_[task];
  stage.tasks = 0;
  if (stage.chain >= 0) chains_[stage.chain].tasks = 0;
  if (cost.activation_bytes == 0) return;

  const Work work = stage.step->resize(sizes);
  cost.flops = work.flops;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const int buffer = schedule_.placed.placements[node.inputs[i]].buffer;
    const int64_t bytes = std::min(sizes.inputs[i].count() * size_of(sizes.inputs[i].dtype), bytes_of(buffer));
    (schedule_.placed.buffers[buffer].kind == Buffer::Constant ? cost.weight_bytes : cost.activation_bytes) += bytes;
  }
  if (is_on_device(task)) return;
  stage.tasks = work.tasks;
  stage.is_shared =
      machine_.threads() > 1 && work.tasks > 1 && is_worth_sharing(cost, task > 0 && stages_[task - 1].is_shared);
  stage.slices = work.tasks > 1 ? slice_count(node.op, sizes, cost, stage.is_shared ? machine_.threads() : 1) : 1;
  machine_.provide(work.scratch, stage.is_shared);
  if (stage.chain >= 0) resize_member(task, sizes, work);
}

void Executor::take_arena(int segment) {
  Block& arena = arenas_[segment];
  const bool fits = arena.data() && arena.size() >= arena_sizes_[segment];
  arena.reserve(fits ? arena.size() : segment == 0 ? workspace_size() : arena_sizes_[segment], workspace_allocator());
  bases_[segment] = arena.data();
}

void Executor::bind_symbols(int index) {
  const Schedule::Segment& segment = schedule_.segments[index];
  const Node& node = schedule_.placed.tasks[segment.first_task].node;
  if (device_) device::check(device_->fetch(segment.first_task));
  stages_[segment.first_task].step->measure({bases_.data()}, resolve(node.inputs, 0),
                                            {bound_.data(), segment.symbols.size()});
  for (size_t i = 0; i < segment.symbols.size(); ++i) {
    const auto& [id, name, range] = *segment.symbols[i];
    if (bound_[i] < range.min || bound_[i] > range.max) {
      fail(GMILL_INVALID_DATA, "the data make the size '", name, "' ", bound_[i], ", but it must be from ", range.min,
           " to ", range.max);
    }
    symbols_[id] = bound_[i];
  }
}

void Executor::take_outputs(int segment) {
  for (const int index : schedule_.segments[segment].outputs) {
    OutputMemory& output = outputs_[index];
    const int64_t size = bytes_of(output.buffer);
    if (output.lent || !output.given.data()) {
      Block& block = output.lent ? *output.lent : output.own;
      block.reserve(size, output.lent ? *output.allocator : workspace_allocator());
      bases_[base_of(output.buffer)] = block.data();
      // Where a host's callback puts an output is not known when the arguments are checked.
      const bool is_hosts = output.lent && output.allocator == &machine_.host().outputs && output.allocator->reallocate;
      for (size_t i = 0; is_hosts && i < inputs_.size(); ++i) {
        if (!overlap(block.bytes(), inputs_[i].first(input_bytes(i)))) continue;
        fail(GMILL_INVALID_ARGUMENT, "the allocation callback put output '", schedule_.function.outputs[index].name,
             "' over input '", schedule_.function.inputs[i].name, "'");
      }
    } else if (output.given.size() >= static_cast<size_t>(size)) {
      bases_[base_of(output.buffer)] = output.given.data();
    } else {
      fail(GMILL_INVALID_ARGUMENT, "output '", schedule_.function.outputs[index].name, "' needs ", size,
           " bytes, but its buffer has ", output.given.size());
    }
  }
}

void Executor::run_stages(size_t first, size_t last) {
  const Frame frame{bases_.data()};
  size_t task = first;
  const auto run_stage = [&] {
    const auto& [step, tasks, slices, is_shared, chain] = stages_[task];
    if (chain >= 0 && run_chain(task)) return;
    if (tasks == 0) return;
    if (machine_.canceller.callback.function) {
      if (slices > 1) return machine_.run_in_slices(*step, frame, tasks, is_shared, slices);
      machine_.canceller.poll();
    }
    is_shared ? machine_.run_shared(*step, frame, tasks) : machine_.run_alone(*step, frame, tasks);
  };
  try {
    if (!machine_.is_profiling && !machine_.checks_values) {
      for (; task < last; ++task) run_stage();
      return;
    }
    using Clock = std::chrono::steady_clock;
    for (auto start = machine_.is_profiling ? Clock::now() : Clock::time_point(); task < last; ++task) {
      run_stage();
      if (machine_.checks_values) check_values(task);
      if (!machine_.is_profiling || is_on_device(task)) continue;
      const auto before = std::exchange(start, Clock::now());
      costs_[task].nanoseconds = std::chrono::nanoseconds(start - before).count();
      if (const int chain = stages_[task].chain; chain >= 0 && task == chains_[chain].plan->last())
        share_time(chains_[chain]);
    }
  } catch (const Error& error) {
    fail(error.status(), error.what(), whereabouts(schedule_.placed.tasks[task].node.sources));
  }
}

void Executor::run(Bytes workspace) {
  machine_.canceller.poll();
  prepare(0);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].size() < static_cast<size_t>(input_bytes(i))) {
      fail(GMILL_INVALID_ARGUMENT, "input '", schedule_.function.inputs[i].name, "' needs ", input_bytes(i),
           " bytes, but its buffer has ", inputs_[i].size());
    }
    bases_[base_of(static_cast<int>(i))] = inputs_[i].data();
  }
  if (!workspace.data()) {
    take_arena(0);
  } else if (bases_[0] = workspace.data(); std::ssize(workspace) < arena_sizes_[0]) {
    fail(GMILL_INVALID_ARGUMENT, "the workspace has ", workspace.size(), " bytes, but needs ", workspace_size());
  }
  if (device_) device::check(device_->start({bases_.data(), starts_.data()}));
  for (int index = 0; index < std::ssize(arenas_); ++index) {
    if (index > 0) {
      bind_symbols(index);
      prepare(index);
      take_arena(index);
    }
    take_outputs(index);
    const size_t first = schedule_.segments[index].first_task, last = schedule_.segments[index].last_task;
    device_ ? run_with_device(first, last) : run_stages(first, last);
  }
  if (device_) device::check(device_->finish());
}

}  // namespace gmill
