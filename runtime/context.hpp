// All that changes while a graph runs.
#pragma once

#include <unordered_set>

#include "runtime/graph.hpp"
#include "runtime/instance.hpp"

namespace gmill {

// The widest that the CPU has and GRAPHMILL_MAX_ISA allows.
const kernels::Kernels& chosen_kernels();

class Context {
 public:
  explicit Context(std::shared_ptr<const Graph> graph);

  // 0 asks for the default.
  void set_thread_count(size_t count);
  Machine& machine() const { return *machine_; }
  Instance& instance(const char* function) const { return *instances_[graph_->find_function(function)]; }
  gmill_step describe_step(const char* function, size_t index);

  gmill_argument_type argument_type = GMILL_ARGUMENT_POINTER;

 private:
  std::shared_ptr<const Graph> graph_;
  std::unique_ptr<Machine> machine_;
  std::vector<std::unique_ptr<Instance>> instances_;
  std::unordered_set<std::string> texts_;  // What descriptions point to.
};

}  // namespace gmill
