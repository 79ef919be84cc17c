// graphmill.Stream: pushes NumPy arrays through a stream.
#pragma once

#include <map>

#include "tools/common/streamer.hpp"
#include "tools/python/calls.hpp"

namespace gmill::tools {

// Its methods are called with the GIL held. Threads that share a stream take turns.
class Stream {
 public:
  using Shapes = std::map<std::string, std::vector<int64_t>>;

  Stream(const gmill_graph* graph, size_t threads, const std::string& function, bool fixed_latency,
         const Shapes& shapes, int64_t capacity, const std::map<std::string, nb::object>& initial_states,
         const DeviceChoice& device);

  const Streamer& streamer() const { return streamer_; }
  nb::dict push(nb::handle inputs);
  nb::dict flush();
  std::vector<Step> profile(nb::handle inputs);
  void settle(nb::handle silence, size_t repeats);
  void reset(std::optional<size_t> lane);
  nb::dict states();
  nb::bytes snapshot();
  void restore(const nb::bytes& snapshot);

 private:
  nb::dict push_in_turn(nb::handle inputs);
  // Their data lies in `arrays`.
  std::vector<gmill_tensor> tensors_of(nb::handle inputs, std::vector<DenseArray>& arrays) const;
  // Runs `action(sink)` without the GIL, and joins all that the sink gets.
  nb::dict collect(const std::function<void(const Streamer::Sink&)>& action);

  std::mutex mutex_;
  SignalWatch signals_;
  Streamer streamer_;
  std::string waiting_snapshot_;  // To restore once the shapes are known.
  std::vector<nb::object> input_names_, output_names_;
};

}  // namespace gmill::tools
