#include "runtime/backends/gpu/program.hpp"

#include <algorithm>

#include "runtime/api/guard.hpp"
#include "runtime/backends/gpu/constants.hpp"
#include "runtime/ops/recurrent.hpp"

namespace gmill::gpu {

Program::Program(Session& session, const Schedule& schedule)
    : session_(session),
      batch_(session.batch()),
      schedule_(schedule),
      sharing_(schedule, device().traits(), session.wants_half()),
      workspace_(sharing_.slot_count),
      residences_(schedule.placed.buffers.size()),
      fault_{std::as_writable_bytes(std::span(fault_words_)), device().allocate(sizeof fault_words_)} {
  const PlacedFunction& placed = schedule.placed;
  for (size_t buffer = 0; buffer < residences_.size(); ++buffer) {
    residences_[buffer].is_half = sharing_.is_half[buffer];
    residences_[buffer].is_on_device = true;
  }
  fault_.is_on_device = true;
  steps_.reserve(placed.tasks.size());
  for (size_t task = 0; task < placed.tasks.size(); ++task) {
    const Node& node = placed.tasks[task].node;
    Step& step = steps_.emplace_back(Step{Kernel(node.op, node.inputs.size(), task)});
    if (why_not(task)) continue;
    step.decoded = upload_decoded(device(), node, placed.values);
    step.is_bound.assign(sharing_.buffers[task].size(), true);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const int index = sharing_.buffers[task][i];
      const Buffer& buffer = placed.buffers[index];
      step.is_bound[i] = !bits_of(node.inputs[i]) && !(i == 1 && step.decoded);
      if (buffer.kind == Buffer::Constant && step.is_bound[i])
        residences_[index].memory = upload(device(), *placed.values[buffer.index].weight);
    }
  }
}

std::optional<uint32_t> Program::bits_of(ValueId value) const {
  const Buffer& buffer = schedule_.placed.buffers[schedule_.placed.placements[value].buffer];
  if (buffer.kind != Buffer::Constant) return std::nullopt;
  const Weight& weight = *schedule_.placed.values[buffer.index].weight;
  const bool is_word = weight.bytes.size() == 4 && size_of(weight.type.dtype) == 4;
  return is_word ? std::optional(weight.elements<uint32_t>()[0]) : std::nullopt;
}

// A tensor that has grown once may well grow at every call.
void Program::grow(Memory& memory, int64_t bytes) {
  const auto size = static_cast<int64_t>(memory ? wgpuBufferGetSize(memory.get()) : 0);
  if (memory && size >= bytes) return;
  batch_.forget();
  memory = device().allocate(std::max(bytes, std::min(size + size / 2, device().most_bytes())));
}

void Program::resize(size_t task) {
  const Node& node = schedule_.placed.tasks[task].node;
  Step& step = steps_[task];
  step.offsets.clear();
  step.is_empty = true;
  std::vector<Tensor> tensors;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) {
      const std::vector<int>& slots = schedule_.value_slots[value];
      const DType dtype = schedule_.placed.values[value].type.dtype;
      Tensor tensor{.dtype = dtype,
                    .is_half = dtype == DType::F16 ? device().traits().has_float16
                                                   : sharing_.is_half[schedule_.placed.placements[value].buffer],
                    .bits = bits_of(value)};
      for (size_t at = 1; at < slots.size(); at += 2) {
        tensor.shape.push_back(slots_[slots[at]]);
        tensor.strides.push_back(tensor.shape.back() == 1 ? 0 : slots_[slots[at + 1]]);
      }
      if (tensor.count() > INT32_MAX)
        fail(GMILL_UNSUPPORTED, "a tensor of shape ", tensor.shape, " is too large for a GPU");
      if (values == &node.outputs && tensor.count() > 0) step.is_empty = false;
      step.offsets.push_back(tensor.count() > 0 ? slots_[slots[0]] : 0);
      tensors.push_back(std::move(tensor));
    }
  }
  if (step.decoded) tensors[1] = {};
  step.kernel.resize(std::move(tensors), [this](const Dim& size) {
    return size.is_constant() ? size.value() : slots_[schedule_.dims.known_slot(size)];
  });
}

gmill_status Program::prepare(int segment, std::span<const int64_t> slots) noexcept {
  return guard([&] {
    slots_.assign(slots.begin(), slots.end());
    if (segment == 0) host_.reset();
    Index sizes(workspace_.size(), -1);
    for (int buffer = 0; buffer < std::ssize(residences_); ++buffer) {
      if (const int slot = sharing_.slots[buffer]; slot >= 0 && schedule_.placed.buffers[buffer].segment == segment)
        sizes[slot] = std::max(sizes[slot], bytes_of(buffer) / (sharing_.is_half[buffer] ? 2 : 1));
    }
    for (size_t slot = 0; slot < sizes.size(); ++slot)
      if (sizes[slot] >= 0) grow(workspace_[slot], sizes[slot]);
    // Where a stream's states and the results of later segments lie is known only in the run.
    const bool can_bind = segment == 0 && schedule_.placed.states.empty();
    std::vector<Pipeline*> pipelines;
    for (size_t task = schedule_.segments[segment].first_task; task < schedule_.segments[segment].last_task; ++task) {
      if (why_not(task)) continue;
      resize(task);
      if (!can_bind || steps_[task].is_empty) continue;
      bind(task);
      steps_[task].kernel.list_pipelines(pipelines);
    }
    device().compile(std::move(pipelines));
  });
}

Residence& Program::residence(int index, int64_t* shift) {
  const Buffer& buffer = schedule_.placed.buffers[index];
  Residence& own = residences_[index];
  if (!host_ || buffer.kind == Buffer::Constant) return own;
  std::byte* address = buffer.kind == Buffer::Workspace ? host_->bases[buffer.segment] + host_->starts[index]
                                                        : host_->bases[schedule_.segments.size() + index];
  if (Residence* mirror = buffer.kind == Buffer::Workspace ? nullptr : session_.mirror_at(address)) {
    if (shift) *shift = address - mirror->host.data();
    return *mirror;
  }
  own.host = {address, static_cast<size_t>(bytes_of(index))};
  return own;
}

void Program::bind(size_t task) {
  Step& step = steps_[task];
  places_.assign(step.offsets.size(), {});
  for (size_t i = 0; i < places_.size(); ++i) {
    if (!step.is_bound[i]) continue;
    const int buffer = sharing_.buffers[task][i];
    int64_t shift = 0;
    if (const auto given = callers_.find(buffer); given != callers_.end()) {
      places_[i] = given->second;
    } else {
      Residence& home = residence(buffer, &shift);
      if (sharing_.slots[buffer] >= 0) {
        home.memory = workspace_[sharing_.slots[buffer]];
      } else if (&home == &residences_[buffer]) {
        grow(home.memory, bytes_of(buffer));
      }
      places_[i].memory = home.memory;
    }
    places_[i].offset = step.offsets[i] + shift / size_of(schedule_.operand_types[task][i].dtype);
  }
  if (step.decoded) places_[1].memory = step.decoded;
  step.kernel.bind(batch_, places_, fault_.memory);
}

gmill_status Program::start(device::HostMemory memory) noexcept {
  host_ = memory;
  // What has not been written yet needs no transfer in either direction.
  for (size_t buffer = 0; buffer < residences_.size(); ++buffer) {
    residences_[buffer].is_on_host = true;
    residences_[buffer].is_on_device = schedule_.placed.buffers[buffer].kind != Buffer::Input;
  }
  if (!fault_.is_on_host || fault_words_[0] != 0) {
    fault_words_ = {};
    fault_.is_on_host = true;
    fault_.is_on_device = false;
  }
  // All the uploads come first, so that they do not cut the dispatches into passes.
  return guard([&] {
    for (size_t task = 0; task < schedule_.segments[0].last_task; ++task) {
      if (why_not(task) || steps_[task].is_empty) continue;
      for (const int buffer : sharing_.buffers[task]) {
        if (schedule_.placed.buffers[buffer].kind != Buffer::Input) continue;
        Residence& home = residence(buffer);
        if (&home == &residences_[buffer]) grow(home.memory, bytes_of(buffer));
        batch_.to_device(home);
      }
    }
  });
}

void Program::queue(size_t task) {
  Step& step = steps_[task];
  if (step.is_empty) return;
  bind(task);
  const std::span buffers = sharing_.buffers[task];
  if (host_) {
    for (const int buffer : buffers) batch_.to_device(residence(buffer));
    for (const int buffer : buffers.last(schedule_.placed.tasks[task].node.outputs.size()))
      residence(buffer).is_on_host = false;
    if (step.kernel.may_fault()) batch_.to_device(fault_);
  }
  if (step.kernel.may_fault()) fault_.is_on_host = false;
  step.kernel.queue(batch_);
}

void Program::download(std::span<const int> buffers) {
  try {
    for (const int buffer : buffers) batch_.to_host(residence(buffer));
    if (!batch_.has_downloads()) return;
    batch_.to_host(fault_);
  } catch (...) {
    // The memory that earlier downloads are meant for may be gone by the next call.
    batch_.submit();
    throw;
  }
  batch_.submit();
  check_faults();
}

void Program::check_faults() {
  const auto [count, low, high, size, task] = fault_words_;
  if (count == 0) return;
  const auto index = static_cast<int64_t>(uint64_t{high} << 32 | low);
  const Node& node = schedule_.placed.tasks[task].node;
  const std::string place = node.sources.empty() ? "" : cat(" at node '", node.sources[0], "'");
  if (size == Source::cut_loop)
    fail(GMILL_UNSUPPORTED, "the software adapter cut a long loop short", place, "; use the CPU for these sizes");
  if (node.op.as<Recurrent>())
    fail(GMILL_INVALID_DATA, "a sequence of ", size - 1, " steps cannot have length ", index, place);
  fail(GMILL_INVALID_DATA, "the index ", index, " is out of range for an axis of size ", size, place);
}

gmill_status Program::visit(size_t task, int64_t* nanoseconds) noexcept {
  return guard([&] {
    if (!why_not(task)) {
      queue(task);
      if (nanoseconds) *nanoseconds = batch_.submit_timed();
      return;
    }
    const std::span buffers = sharing_.buffers[task];
    download(buffers);
    for (const int buffer : buffers.last(schedule_.placed.tasks[task].node.outputs.size()))
      residence(buffer).is_on_device = false;
  });
}

gmill_status Program::fetch(size_t task) noexcept {
  return guard([&] {
    // The results of a task that binds sizes have none yet, and nothing to fetch.
    const size_t inputs = schedule_.placed.tasks[task].node.inputs.size();
    download(std::span(sharing_.buffers[task]).first(why_not(task) ? inputs : sharing_.buffers[task].size()));
  });
}

gmill_status Program::finish() noexcept {
  return guard([&] {
    std::vector<int> results;
    for (int buffer = 0; buffer < std::ssize(residences_); ++buffer) {
      const bool is_argument = schedule_.placed.buffers[buffer].kind != Buffer::Workspace;
      if (is_argument && !residences_[buffer].is_on_host) results.push_back(buffer);
    }
    download(results);
    batch_.to_host(fault_);
    batch_.submit();
    host_.reset();
    check_faults();
  });
}

int Program::buffer_of(size_t position) const {
  const std::vector<ValueId>& results = schedule_.placed.results;
  return position < results.size() ? schedule_.placed.placements[results[position]].buffer
                                   : static_cast<int>(position - results.size());
}

bool Program::reads(size_t position) const {
  return position >= schedule_.placed.results.size() && std::ranges::any_of(sharing_.buffers, [&](const auto& buffers) {
           return std::ranges::count(buffers, buffer_of(position)) > 0;
         });
}

void Program::expect_all_on_device() const {
  // The steps that stay on the CPU only to be near another are not the cause.
  for (size_t task = 0; task < steps_.size(); ++task) {
    const Op& op = schedule_.placed.tasks[task].node.op;
    if (const char* reason = lacks_shader(op, schedule_.operand_types[task], device().traits()))
      fail(GMILL_UNSUPPORTED, "the function cannot be encoded, since step ", task, ", ", op.name(),
           ", runs on the CPU: ", reason);
  }
}

void Program::encode(WGPUCommandEncoder encoder, std::span<const std::vector<Place>> sets) {
  host_.reset();
  const auto queue_all = [&] {
    for (const std::vector<Place>& arguments : sets) {
      // An earlier fault would stop this call's scatters.
      batch_.clear(fault_.memory);
      for (size_t position = 0; position < arguments.size(); ++position)
        if (argument_bytes(position) > 0) callers_[buffer_of(position)] = arguments[position];
      for (size_t task = 0; task < steps_.size(); ++task) queue(task);
    }
  };
  try {
    batch_.divert(encoder, queue_all);
  } catch (...) {
    callers_.clear();
    throw;
  }
  callers_.clear();
}

}  // namespace gmill::gpu
