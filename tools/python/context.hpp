// graphmill.Context: calls a graph on NumPy arrays.
#pragma once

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

 private:
  nb::dict call(nb::handle inputs);

  std::mutex mutex_;
  SignalWatch signals_;
  Runner runner_;
  std::vector<nb::object> input_names_, output_names_;
  std::vector<size_t> in_outs_;               // Among the inputs.
  std::vector<DenseArray> inputs_, outputs_;  // Of the call in progress.
};

}  // namespace gmill::tools
