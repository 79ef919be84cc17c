// An opened graph file. It never changes, so threads and contexts share it freely.
#pragma once

#include <atomic>

#include "runtime/plan/schedule.hpp"
#include "runtime/run/constants.hpp"
#include "runtime/system.hpp"

namespace gmill {

class Graph {
 public:
  // `origin` names the file in messages.
  Graph(SharedBytes file, bool check_weights, const std::string& origin);
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  std::span<const std::byte> bytes() const { return file_.bytes; }
  const Module& module() const { return module_; }
  const Schedule& schedule(size_t function) const { return schedules_[function]; }
  // Of the step of a function's streams. Throws if it cannot stream.
  const Schedule& stream_schedule(size_t function) const;
  // Null means the only one.
  size_t find_function(const char* name) const { return !name && schedules_.size() == 1 ? 0 : search(name); }
  // Of the weights, the file and the library's code. A lock lasts as long as the graph.
  void make_resident(Residency residency) const;

 private:
  size_t search(const char* name) const;

  SharedBytes file_;
  Module module_;
  ExpandedWeights expanded_;
  std::vector<Schedule> schedules_;
  std::vector<std::optional<Schedule>> stream_schedules_;
  mutable std::atomic<bool> is_locked_ = false;
};

// A function's arguments, as the C API numbers them: outputs first.
struct Argument {
  const std::string& name;
  const TensorType& type;
  gmill_intent intent;
  size_t index;  // Among the outputs, or among the inputs.
};

inline size_t argument_count(const Function& function) { return function.outputs.size() + function.inputs.size(); }
Argument argument_at(const Function& function, size_t position);
size_t find_argument(const Function& function, std::string_view name);

}  // namespace gmill
