// The C API of graphmill/stream.h.
#include "runtime/api/handles.hpp"
#include "runtime/context/streaming_context.hpp"
#include "runtime/graph/machine_choice.hpp"

struct gmill_stream : gmill::Stream {
  using Stream::Stream;
};

using namespace gmill;

namespace {

template <class Handle>
gmill_status with(Handle* stream, auto&& action) {
  return guard([&] { action(required(stream, "stream")); });
}

template <class Word>
std::span<Word> words_at(auto* snapshot, size_t size) {
  if (reinterpret_cast<std::uintptr_t>(snapshot) % sizeof(Word) != 0)
    fail(GMILL_INVALID_ARGUMENT, "a snapshot must be aligned to 8 bytes");
  return required_array(static_cast<Word*>(snapshot), size / sizeof(Word), "snapshot");
}

}  // namespace

gmill_status gmill_stream_make(const gmill_graph* graph, const char* function, size_t thread_count, uint32_t flags,
                               gmill_stream** stream) {
  return gmill_stream_make_on_device(graph, function, thread_count, flags, nullptr, 0, stream);
}

gmill_status gmill_stream_make_on_device(const gmill_graph* graph, const char* function, size_t thread_count,
                                         uint32_t flags, const gmill_device* device, uint32_t device_flags,
                                         gmill_stream** stream) {
  return guard([&] {
    required(stream, "stream") = nullptr;
    *stream = new gmill_stream(required(graph, "graph").graph, function, thread_count, flags,
                               {.device = open_session(device, device_flags)});
  });
}

void gmill_stream_destroy(gmill_stream* stream) { delete stream; }

gmill_status gmill_stream_prepare(gmill_stream* stream, size_t count, const gmill_shape* bounds, int64_t capacity) {
  return with(stream, [&](Stream& own) { own.prepare(required_array(bounds, count, "bounds"), capacity); });
}

gmill_status gmill_stream_get_real_time_guarantee(const gmill_stream* stream, bool* holds, const char** reason) {
  return with(stream, [&](const Stream& own) {
    if (holds) *holds = !own.real_time_obstacle();
    if (reason) *reason = own.real_time_obstacle();
  });
}

gmill_status gmill_stream_set_cancel_callback(gmill_stream* stream, gmill_cancel_fn callback, void* user) {
  return with(stream, [&](Stream& own) { own.machine().canceller.callback = {callback, user}; });
}

gmill_status gmill_graph_can_stream(const gmill_graph* graph, const char* function, bool* can_stream) {
  return guard([&] {
    const Graph& own = *required(graph, "graph").graph;
    required(can_stream, "can_stream") = own.module().functions[own.find_function(function)].stream != nullptr;
  });
}

gmill_status gmill_stream_get_input_count(const gmill_stream* stream, size_t* count) {
  return with(stream, [&](const Stream& own) { required(count, "count") = own.form().input_count(); });
}

gmill_status gmill_stream_get_output_count(const gmill_stream* stream, size_t* count) {
  return with(stream, [&](const Stream& own) { required(count, "count") = own.form().output_count(); });
}

gmill_status gmill_stream_get_state_count(const gmill_stream* stream, size_t* count) {
  return with(stream, [&](const Stream& own) { required(count, "count") = own.form().states.size(); });
}

gmill_status gmill_stream_get_input(const gmill_stream* stream, size_t index, gmill_tensor* tensor) {
  return with(stream, [&](const Stream& own) { required(tensor, "tensor") = own.input(index); });
}

gmill_status gmill_stream_get_output(const gmill_stream* stream, size_t index, gmill_tensor* tensor) {
  return with(stream, [&](const Stream& own) { required(tensor, "tensor") = own.output(index); });
}

gmill_status gmill_stream_get_input_axis(const gmill_stream* stream, size_t index, int* axis) {
  return with(stream, [&](const Stream& own) {
    own.input(index);
    required(axis, "axis") = own.form().time_axis(index);
  });
}

gmill_status gmill_stream_get_timing(const gmill_stream* stream, size_t output, gmill_stream_timing* timing) {
  return with(stream, [&](const Stream& own) {
    own.output(output);
    if (!own.form().is_automatic())
      fail(GMILL_INVALID_ARGUMENT, "only a graph that was compiled with stream axes knows its timing");
    const auto& [axis, frames_out, frames_in, delay, lookahead, receptive_field] = own.form().timings[output];
    fill_sized(timing, "timing", {0, axis, frames_out, frames_in, delay, lookahead, receptive_field});
  });
}

gmill_status gmill_stream_get_length(const gmill_stream* stream, int64_t* length) {
  return with(stream, [&](const Stream& own) { required(length, "length") = own.length(); });
}

gmill_status gmill_stream_push(gmill_stream* stream, size_t input_count, const gmill_tensor* inputs,
                               size_t output_count, gmill_tensor* outputs) {
  return with(stream, [&](Stream& own) {
    own.push(required_array(inputs, input_count, "inputs"), required_array(outputs, output_count, "outputs"));
  });
}

gmill_status gmill_stream_flush(gmill_stream* stream, size_t output_count, gmill_tensor* outputs) {
  return with(stream, [&](Stream& own) { own.flush(required_array(outputs, output_count, "outputs")); });
}

gmill_status gmill_stream_get_state(const gmill_stream* stream, size_t index, gmill_tensor* tensor) {
  return with(stream, [&](const Stream& own) { required(tensor, "tensor") = own.state(index); });
}

gmill_status gmill_stream_set_initial_state(gmill_stream* stream, const gmill_tensor* value) {
  return with(stream, [&](Stream& own) { own.set_initial_state(required(value, "value")); });
}

gmill_status gmill_stream_settle(gmill_stream* stream, size_t input_count, const gmill_tensor* silence,
                                 size_t repeats) {
  return with(stream, [&](Stream& own) { own.settle(required_array(silence, input_count, "silence"), repeats); });
}

gmill_status gmill_stream_reset(gmill_stream* stream) {
  return with(stream, [](Stream& own) { own.reset(); });
}

gmill_status gmill_stream_reset_lane(gmill_stream* stream, size_t lane) {
  return with(stream, [&](Stream& own) { own.reset_lane(lane); });
}

gmill_status gmill_stream_get_snapshot_size(const gmill_stream* stream, size_t* size) {
  return with(stream, [&](const Stream& own) { required(size, "size") = own.snapshot_size(); });
}

gmill_status gmill_stream_snapshot(const gmill_stream* stream, void* snapshot, size_t size, size_t* used) {
  return with(stream, [&](const Stream& own) {
    own.expect_prepared();
    const size_t words = own.snapshot(words_at<int64_t>(snapshot, size));
    if (used) *used = words * sizeof(int64_t);
  });
}

gmill_status gmill_stream_restore(gmill_stream* stream, const void* snapshot, size_t size) {
  return with(stream, [&](Stream& own) { own.restore(words_at<const int64_t>(snapshot, size)); });
}

gmill_status gmill_stream_set_profiling(gmill_stream* stream, bool enabled) {
  return with(stream, [&](Stream& own) { own.machine().is_profiling = enabled; });
}

gmill_status gmill_stream_get_step_count(const gmill_stream* stream, size_t* count) {
  return with(stream, [&](const Stream& own) { required(count, "count") = own.step_count(); });
}

gmill_status gmill_stream_get_step(gmill_stream* stream, size_t index, gmill_step* step) {
  return with(stream, [&](Stream& own) { fill_sized(step, "step", own.describe_step(index)); });
}

gmill_status gmill_context_make_streaming(const gmill_graph* graph, const char* function, size_t count,
                                          const gmill_tensor* initial_states, gmill_context** context) {
  return guard([&] {
    required(context, "context") = nullptr;
    auto made = std::make_unique<gmill_context>(required(graph, "graph").graph);
    made->streaming = std::make_shared<StreamingContext>(graph->graph, function,
                                                         required_array(initial_states, count, "initial_states"));
    *context = made.release();
  });
}

gmill_status gmill_context_set_streaming_advance_count(gmill_context* context, size_t count) {
  return guard([&] {
    required(context, "context").queue.wait();
    if (!context->streaming) fail(GMILL_INVALID_ARGUMENT, "the context was not made by gmill_context_make_streaming");
    context->streaming->stream().expect_advance(std::min<uint64_t>(count, INT64_MAX));
  });
}
