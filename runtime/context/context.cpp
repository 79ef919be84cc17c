#include "runtime/context/context.hpp"

#include <algorithm>

#include "runtime/backends/interface.hpp"
#include "runtime/context/streaming_context.hpp"
#include "runtime/graph/machine_choice.hpp"
#include "runtime/ops/describe.hpp"

namespace gmill {
namespace {

bool frees_as(const Allocator& a, const Allocator& b) { return a.free_all == b.free_all && a.user == b.user; }

void free_all(const Allocator& allocator) {
  if (allocator.free_all) allocator.free_all(allocator.user, allocator.user_size);
}

}  // namespace

Context::Context(std::shared_ptr<const Graph> graph)
    : graph_(std::move(graph)),
      machine_(std::make_unique<Machine>(chosen_kernels(graph_->module().target), chosen_thread_count(*graph_, 0))) {
  for (size_t i = 0; i < graph_->module().functions.size(); ++i) {
    instances_.push_back(std::make_unique<Instance>(*graph_, graph_->schedule(i), *machine_));
  }
}

Context::~Context() {
  queue.finish();
  const Host& host = machine_->host();
  free_all(host.workspace);
  if (!frees_as(host.outputs, host.workspace)) free_all(host.outputs);
}

void Context::replace_machine(int threads, const Host& host, bool keeps_loans) {
  auto machine = std::make_unique<Machine>(machine_->kernels(), threads, host);
  machine->canceller.callback = machine_->canceller.callback;
  machine->is_profiling = machine_->is_profiling;
  machine->checks_values = machine_->checks_values;
  std::vector<std::unique_ptr<Instance>> instances;
  for (const auto& old : instances_) {
    instances.push_back(std::make_unique<Instance>(*graph_, old->schedule(), *machine));
    instances.back()->imitate(*old, argument_type_);
  }
  for (size_t i = 0; !keeps_loans && i < instances.size(); ++i) instances[i]->make_room_for_loans(*instances_[i]);
  for (size_t i = 0; i < instances.size(); ++i)
    keeps_loans ? instances[i]->take_loans(*instances_[i]) : instances[i]->recall_loans(*instances_[i]);
  instances_ = std::move(instances);
  machine_ = std::move(machine);
}

void Context::set_thread_count(size_t count) {
  const int threads = chosen_thread_count(*graph_, count);
  if (!machine_->try_to_set_threads(threads)) replace_machine(threads, machine_->host());
}

void Context::set_executor(HostExecutor executor) {
  Host host = machine_->host();
  host.executor = executor;
  replace_machine(machine_->threads(), host);
}

void Context::set_backend(const BackendChoice& choice) {
  const auto [backend, policy] = choice;
  if (policy != GMILL_BACKEND_WHERE_FASTER && policy != GMILL_BACKEND_WHERE_SUPPORTED) {
    fail(GMILL_INVALID_ARGUMENT, static_cast<int64_t>(policy), " is not a policy for a back end");
  }
  if (backend) expect_same_version(backend->version);
  Host host = machine_->host();
  const bool keeps_guarantee = graph_->module().single_thread && policy == GMILL_BACKEND_WHERE_FASTER;
  host.backend = keeps_guarantee ? BackendChoice{} : choice;
  if (!host.backend.backend && !machine_->host().backend.backend) return;
  replace_machine(machine_->threads(), host);
}

void Context::set_device(const gmill_device* device, uint32_t flags) {
  if (device && streaming) {
    fail(GMILL_UNSUPPORTED,
         "a streaming context shows the host its states after every call, so it runs on the CPU; "
         "use gmill_stream_make_on_device");
  }
  Host host = machine_->host();
  host.device = open_session(device, flags);
  if (!host.device && !machine_->host().device) return;
  replace_machine(machine_->threads(), host);
  for (size_t i = 0; device && i < instances_.size(); ++i) {
    const auto& [name, tasks] = std::tie(graph_->schedule(i).function.name, graph_->schedule(i).placed.tasks);
    for (size_t task = 0; task < tasks.size(); ++task) {
      if (const char* reason = instances_[i]->executor_as_is().device_program()->why_not(task)) {
        messages.send(GMILL_MESSAGE_WARNING, name.c_str(), "step ", task, ", ", describe(tasks[task].node.op),
                      ", runs on the CPU: ", reason);
      }
    }
  }
}

void Context::set_allocator(Allocator Host::* which, const Allocator& allocator) {
  if (!allocator.reallocate != !allocator.free_all) {
    fail(GMILL_INVALID_ARGUMENT, "give both of the allocation callbacks, or neither");
  }
  Host host = machine_->host();
  const Allocator old = std::exchange(host.*which, allocator);
  if (!old.reallocate && !allocator.reallocate) return;
  replace_machine(machine_->threads(), host, which != &Host::outputs);
  if (!frees_as(old, host.workspace) && !frees_as(old, host.outputs)) free_all(old);
}

void Context::set_argument_type(gmill_argument_type type) {
  if (type != GMILL_ARGUMENT_POINTER && type != GMILL_ARGUMENT_TENSOR) {
    fail(GMILL_INVALID_ARGUMENT, static_cast<int64_t>(type), " is not a type of argument");
  }
  if (type == argument_type_) return;
  for (const auto& instance : instances_) instance->prepare_again(type);
  argument_type_ = type;
}

void Context::prepare(const char* function, std::span<gmill_shape> bounds, uint32_t flags) {
  if (flags & ~uint32_t{GMILL_PREPARE_LOCK_PAGES | GMILL_PREPARE_CALLER_WORKSPACE}) {
    fail(GMILL_INVALID_ARGUMENT, "the flags ", flags, " are not known");
  }
  Instance& prepared = instance(function);
  prepared.prepare(bounds, flags, argument_type_);
  if (streaming && streaming->serves(prepared)) streaming->follow(prepared);
  const char* name = prepared.schedule().function.name.c_str();
  messages.send(GMILL_MESSAGE_INFO, name, "prepared ", prepared.schedule().placed.tasks.size(), " steps and ",
                prepared.executor().workspace_size(), " bytes of workspace");
  if (const char* obstacle = prepared.real_time_obstacle()) {
    messages.send(GMILL_MESSAGE_WARNING, name, "there is no real-time guarantee: ", obstacle);
  }
}

void Context::execute(Instance& instance, std::span<gmill_argument> arguments, Instance::Bytes workspace, size_t set) {
  if (streaming && streaming->serves(instance)) return streaming->execute(instance, arguments, argument_type_);
  instance.execute(arguments, argument_type_, workspace, set);
}

gmill_tensor Context::tensor(const char* function, size_t position) const {
  Instance& own = instance(function);
  const gmill_tensor* state = streaming && streaming->serves(own) ? streaming->state_at(position) : nullptr;
  return state ? *state : own.tensor(position);
}

gmill_step Context::describe_step(const char* function, size_t index) {
  Instance& own = instance(function);
  return steps_.describe(own.schedule(), own.has_shapes() ? own.executor() : own.executor_as_is(), index);
}

}  // namespace gmill
