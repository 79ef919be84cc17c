// graphmill.Context: calls a graph on NumPy arrays.
#pragma once

#include <atomic>

#include "tools/python/calls.hpp"

namespace gmill::tools {

// Its methods are called with the GIL held. Threads that share a context take turns.
class Context {
 public:
  Context(const gmill_graph* graph, size_t threads, const std::string& function, bool check_finite,
          const std::string& backend, const DeviceChoice& device);

  nb::dict run(nb::handle inputs);
  std::vector<Step> profile(nb::handle inputs);
  std::vector<Step> steps();
  size_t workspace_size();
  size_t thread_count();
  bool is_cancelled() const { return is_cancelled_.load(std::memory_order_relaxed); }
  void set_cancelled(bool is_cancelled) { is_cancelled_ = is_cancelled; }

 private:
  static bool should_stop(void* context);
  nb::dict call(nb::handle inputs);

  std::mutex mutex_;
  std::atomic<bool> is_cancelled_ = false;
  SignalWatch signals_;
  Runner runner_;
  std::vector<nb::object> input_names_, output_names_;
  std::vector<size_t> in_outs_;               // Among the inputs.
  std::vector<DenseArray> inputs_, outputs_;  // Of the call in progress.
};

}  // namespace gmill::tools
