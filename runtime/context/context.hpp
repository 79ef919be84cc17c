// All that changes while a graph runs.
#pragma once

#include "runtime/graph/graph.hpp"
#include "runtime/graph/instance.hpp"
#include "runtime/graph/step_descriptions.hpp"
#include "runtime/messages.hpp"
#include "runtime/threads/queue.hpp"

namespace gmill {

class StreamingContext;

class Context {
 public:
  explicit Context(std::shared_ptr<const Graph> graph);
  ~Context();

  const Graph& graph() const { return *graph_; }
  Machine& machine() const { return *machine_; }
  Instance& instance(const char* function) const { return *instances_[graph_->find_function(function)]; }

  // These keep shapes and preparations. If they throw, the context is as it was.
  void set_thread_count(size_t count);
  void set_executor(HostExecutor executor);
  void set_backend(const BackendChoice& choice);
  void set_device(const gmill_device* device, uint32_t flags);
  void set_allocator(Allocator Host::* which, const Allocator& allocator);

  void set_argument_type(gmill_argument_type type);
  void prepare(const char* function, std::span<gmill_shape> bounds, uint32_t flags);
  void execute(Instance& instance, std::span<gmill_argument> arguments, Instance::Bytes workspace, size_t set = 0);
  gmill_tensor tensor(const char* function, size_t position) const;
  gmill_step describe_step(const char* function, size_t index);

  // Of asynchronous calls.
  JobQueue queue;
  Messages messages;
  std::shared_ptr<StreamingContext> streaming;  // Only from gmill_context_make_streaming.

 private:
  void replace_machine(int threads, const Host& host, bool keeps_loans = true);

  std::shared_ptr<const Graph> graph_;
  std::unique_ptr<Machine> machine_;
  std::vector<std::unique_ptr<Instance>> instances_;
  gmill_argument_type argument_type_ = GMILL_ARGUMENT_POINTER;
  StepDescriptions steps_;
};

}  // namespace gmill
