#include "tests/fuzz/exercise.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "tests/fuzz/allocator.hpp"
#include "tests/fuzz/tensors.hpp"

namespace gmill::fuzz {
namespace {

// For the axes that can vary. The largest is first, as the bound for the others.
constexpr int64_t sizes[] = {17, 4, 1, 0};

std::clock_t deadline;

gmill_tensor sized(gmill_tensor tensor, int64_t size) {
  std::replace(tensor.shape, tensor.shape + tensor.rank, int64_t{GMILL_DYNAMIC}, size);
  std::ranges::fill(tensor.strides, 0);
  return tensor;
}

// The bytes of the arguments after a call that succeeded.
using Outcome = std::optional<std::string>;

Outcome execute(const gmill_graph* graph, const char* function, gmill_context* context, size_t turn) {
  size_t count = 0, outputs = 0;
  gmill_graph_get_argument_count(graph, function, &count);
  gmill_graph_get_output_count(graph, function, &outputs);
  Tensors tensors;
  tensors.all.resize(outputs, {GMILL_FLOAT32});
  for (size_t position = outputs; position < count; ++position) {
    gmill_tensor input{GMILL_FLOAT32};
    if (!succeeds(gmill_graph_get_default_shape(graph, function, position, &input))) return {};
    if (!tensors.add(sized(input, sizes[turn]), turn + position * (turn / 2))) return {};
  }
  if (turn == 1) succeeds(gmill_context_prepare(context, function, count, tensors.shapes().data(), 0));
  std::vector<gmill_argument> arguments(count);
  for (size_t i = 0; i < count; ++i) arguments[i].tensor = &tensors.all[i];
  if (!succeeds(gmill_context_execute(context, function, count, arguments.data(), 0, nullptr))) return {};
  ++successes;
  std::string bytes;
  for (const gmill_tensor& tensor : tensors.all) {
    if (size_t size = 0; succeeds(gmill_tensor_get_allocation_size(&tensor, &size)) && size > 0)
      bytes.append(static_cast<const char*>(tensor.data), size);
  }
  return bytes;
}

// Gives the outcome of the first turn. `junk` is what its workspace and outputs held before.
Outcome exercise_context(const gmill_graph* graph, const char* function, uint8_t junk, size_t turns) {
  gmill_context* context = nullptr;
  if (!succeeds(gmill_context_make(graph, &context))) return {};
  Allocator allocator{junk};
  succeeds(gmill_context_set_thread_count(context, 1));
  succeeds(gmill_context_set_argument_type(context, GMILL_ARGUMENT_TENSOR));
  succeeds(gmill_context_set_cancel_callback(context, is_late, nullptr));
  for (const auto set : {gmill_context_set_workspace_allocation_callback, gmill_context_set_output_allocation_callback})
    succeeds(set(context, Allocator::reallocate, Allocator::free_all, 0, &allocator));
  Outcome outcome = execute(graph, function, context, 0);
  for (size_t turn = 1; turn < turns; ++turn) execute(graph, function, context, turn);
  gmill_step step{sizeof step};
  for (size_t index = 0; succeeds(gmill_context_get_step(context, function, index, &step));) ++index;
  gmill_context_destroy(context);
  return outcome;
}

// No sanitizer here sees a read of memory that was never written, but a result that depends on it changes.
void exercise_contexts(const gmill_graph* graph, const char* function) {
  const Outcome first = exercise_context(graph, function, 0, 1);
  const Outcome second = exercise_context(graph, function, 0xc5, std::size(sizes));
  const void* file = nullptr;
  size_t size = 0;
  gmill_graph_get_data(graph, &file, &size);
  if (!first || !second || first == second) return;
  if (std::string_view(static_cast<const char*>(file), size).find("Random") != std::string_view::npos) return;
  std::fprintf(stderr, "internal error: a result depends on what its memory held before\n");
  std::abort();
}

void push(gmill_stream* stream, const std::vector<gmill_tensor>& declared, std::vector<gmill_tensor>& outputs) {
  for (const int64_t size : sizes) {
    Tensors inputs;
    if (!std::ranges::all_of(declared, [&](const gmill_tensor& input) { return inputs.add(sized(input, size), 0); }))
      return;
    if (size == sizes[0] && !succeeds(gmill_stream_prepare(stream, declared.size(), inputs.shapes().data(), 64)))
      return;
    for (int repeat = 0; repeat < 2; ++repeat) {
      const gmill_status status =
          gmill_stream_push(stream, declared.size(), inputs.all.data(), outputs.size(), outputs.data());
      if (!succeeds(status)) break;
      for (const gmill_tensor& output : outputs) touch(output);
      ++successes;
    }
  }
}

void exercise_stream(const gmill_graph* graph, const char* function, uint32_t flags) {
  gmill_stream* stream = nullptr;
  if (!succeeds(gmill_stream_make(graph, function, 1, flags, &stream))) return;
  succeeds(gmill_stream_set_cancel_callback(stream, is_late, nullptr));
  size_t input_count = 0, output_count = 0, size = 0;
  gmill_stream_get_input_count(stream, &input_count);
  gmill_stream_get_output_count(stream, &output_count);
  std::vector<gmill_tensor> inputs(input_count, {GMILL_FLOAT32}), outputs(output_count, {GMILL_FLOAT32});
  for (size_t i = 0; i < input_count; ++i) gmill_stream_get_input(stream, i, &inputs[i]);
  push(stream, inputs, outputs);
  if (succeeds(gmill_stream_get_snapshot_size(stream, &size)) && size < memory_limit) {
    std::vector<uint8_t> snapshot(size);
    succeeds(gmill_stream_snapshot(stream, snapshot.data(), size, &size));
    succeeds(gmill_stream_flush(stream, output_count, outputs.data()));
    succeeds(gmill_stream_restore(stream, snapshot.data(), size));
    succeeds(gmill_stream_reset_lane(stream, 0));
    succeeds(gmill_stream_reset(stream));
  }
  gmill_stream_destroy(stream);
}

void reload(const gmill_graph* graph) {
  gmill_tensor weight{GMILL_FLOAT32};
  gmill_graph* reloaded = nullptr;
  Tensors weights;
  if (!succeeds(gmill_graph_get_reloadable(graph, 0, &weight)) || !weights.add(weight, 0)) return;
  succeeds(gmill_graph_reload(graph, 1, weights.all.data(), &reloaded));
  gmill_graph_destroy(reloaded);
}

}  // namespace

bool succeeds(gmill_status status) {
  if (status != GMILL_INTERNAL_ERROR) return status == GMILL_OK;
  std::fprintf(stderr, "internal error: %s\n", gmill_last_error());
  std::abort();
}

void set_limits() {
  gmill_set_memory_limit(memory_limit);
  deadline = std::clock() + CLOCKS_PER_SEC / 10;
}

bool is_late(void* /*user*/) { return std::clock() > deadline; }

int exercise(gmill_graph* graph) {
  set_limits();
  const char* function = nullptr;
  if (!graph) return -1;
  if (succeeds(gmill_graph_get_function_names(graph, 1, &function))) {
    exercise_contexts(graph, function);
    for (const uint32_t flags : {0U, uint32_t{GMILL_STREAM_FIXED_LATENCY}}) exercise_stream(graph, function, flags);
    reload(graph);
  }
  gmill_graph_destroy(graph);
  return 0;
}

}  // namespace gmill::fuzz
