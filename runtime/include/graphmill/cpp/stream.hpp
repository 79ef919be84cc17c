// stream.h for C++. Include graphmill/graphmill.hpp.
#pragma once

#include "graphmill/cpp/runtime.hpp"
#include "graphmill/stream.h"

namespace graphmill {

inline bool can_stream(const Graph& graph, FunctionName function = {}) {
  return detail::get<bool>(gmill_graph_can_stream, graph.get(), function);
}

class Stream : public detail::Handle<gmill_stream, gmill_stream_destroy> {
 public:
  using Handle::Handle;
  explicit Stream(const Graph& graph, size_t thread_count = 0, uint32_t flags = 0, FunctionName function = {})
      : Handle(detail::get<gmill_stream*>(gmill_stream_make, graph.get(), function, thread_count, flags)) {}
  Stream(const Graph& graph, const gmill_device& device, uint32_t device_flags = 0, uint32_t flags = 0,
         FunctionName function = {})
      : Handle(detail::get<gmill_stream*>(gmill_stream_make_on_device, graph.get(), function, size_t{0}, flags, &device,
                                          device_flags)) {}

  void prepare(List<gmill_shape> bounds, int64_t capacity = 0) {
    check(gmill_stream_prepare(get(), bounds.size(), bounds.data(), capacity));
  }
  RealTimeGuarantee real_time_guarantee() const {
    RealTimeGuarantee guarantee;
    check(gmill_stream_get_real_time_guarantee(get(), &guarantee.holds, &guarantee.reason));
    return guarantee;
  }

  size_t input_count() const { return detail::get<size_t>(gmill_stream_get_input_count, get()); }
  size_t output_count() const { return detail::get<size_t>(gmill_stream_get_output_count, get()); }
  size_t state_count() const { return detail::get<size_t>(gmill_stream_get_state_count, get()); }
  gmill_tensor input(size_t index) const { return detail::get<gmill_tensor>(gmill_stream_get_input, get(), index); }
  gmill_tensor output(size_t index) const { return detail::get<gmill_tensor>(gmill_stream_get_output, get(), index); }
  gmill_tensor state(size_t index) const { return detail::get<gmill_tensor>(gmill_stream_get_state, get(), index); }
  int input_axis(size_t index) const { return detail::get<int>(gmill_stream_get_input_axis, get(), index); }
  int64_t length() const { return detail::get<int64_t>(gmill_stream_get_length, get()); }
  gmill_stream_timing timing(size_t index) const {
    gmill_stream_timing result{};
    result.struct_size = sizeof result;
    check(gmill_stream_get_timing(get(), index, &result));
    return result;
  }

  void push(List<gmill_tensor> inputs, std::span<gmill_tensor> outputs) {
    check(gmill_stream_push(get(), inputs.size(), inputs.data(), outputs.size(), outputs.data()));
  }
  void flush(std::span<gmill_tensor> outputs) { check(gmill_stream_flush(get(), outputs.size(), outputs.data())); }
  void set_cancel_callback(gmill_cancel_fn callback, void* user) {
    check(gmill_stream_set_cancel_callback(get(), callback, user));
  }

  void set_initial_state(const gmill_tensor& value) { check(gmill_stream_set_initial_state(get(), &value)); }
  void settle(List<gmill_tensor> silence, size_t repeats = 0) {
    check(gmill_stream_settle(get(), silence.size(), silence.data(), repeats));
  }
  void reset() { check(gmill_stream_reset(get())); }
  void reset_lane(size_t lane) { check(gmill_stream_reset_lane(get(), lane)); }
  size_t snapshot_size() const { return detail::get<size_t>(gmill_stream_get_snapshot_size, get()); }
  // Returns the part of `room` that it used.
  std::span<std::byte> snapshot(std::span<std::byte> room) const {
    return room.first(detail::get<size_t>(gmill_stream_snapshot, get(), room.data(), room.size()));
  }
  void restore(std::span<const std::byte> bytes) { check(gmill_stream_restore(get(), bytes.data(), bytes.size())); }

  void set_profiling(bool enabled) { check(gmill_stream_set_profiling(get(), enabled)); }
  std::vector<gmill_step> steps() {
    return detail::get_steps(gmill_stream_get_step_count, gmill_stream_get_step, get());
  }
};

// A context that holds the in-out arguments and the states of one function, as in BNNSGraph.
class StreamingContext : public Context {
 public:
  explicit StreamingContext(const Graph& graph, List<gmill_tensor> initial_states = {}, FunctionName function = {})
      : Context(detail::get<gmill_context*>(gmill_context_make_streaming, graph.get(), function, initial_states.size(),
                                            initial_states.data())) {}

  void set_advance_count(size_t count) { check(gmill_context_set_streaming_advance_count(get(), count)); }
};

}  // namespace graphmill
