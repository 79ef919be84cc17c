// Uses graphs from many threads at once, for ThreadSanitizer to watch.
//
//   threads GRAPH...
//
// Each graph has fixed shapes. It fails if two threads get different results.
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>
#include <vector>

#include "graphmill/graphmill.h"

namespace {

constexpr int thread_count = 8;

void check(gmill_status status) {
  if (status == GMILL_OK) return;
  std::fprintf(stderr, "%s\n", gmill_last_error());
  std::_Exit(1);
}

void run_on_new_threads(void* /*user*/, size_t count, void (*task)(void* job, size_t index), void* job) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t index = 0; index < count; ++index) threads.emplace_back(task, job, index);
  for (std::thread& thread : threads) thread.join();
}

using Buffers = std::vector<std::vector<char>>;

// Returns the outputs.
Buffers call(const gmill_graph* graph, gmill_context* context, bool is_asynchronous) {
  size_t count = 0, outputs = 0;
  check(gmill_graph_get_output_count(graph, nullptr, &outputs));
  check(gmill_graph_get_argument_count(graph, nullptr, &count));
  Buffers buffers(count);
  std::vector<gmill_argument> arguments(outputs);
  for (size_t position = outputs; position < count; ++position) {
    gmill_tensor tensor;
    size_t size = 0;
    check(gmill_context_get_tensor(context, nullptr, position, &tensor));
    check(gmill_tensor_get_allocation_size(&tensor, &size));
    buffers[position].assign(size, tensor.type == GMILL_FLOAT32 ? 0x3e : 0);
    arguments.push_back({{buffers[position].data()}, size});
  }
  const auto completion = [](void* /*user*/, gmill_status status, const char* /*message*/) { check(status); };
  for (int turn = 0; turn < 3; ++turn) {
    check(is_asynchronous
              ? gmill_context_execute_async(context, nullptr, count, arguments.data(), 0, nullptr, completion, nullptr)
              : gmill_context_execute(context, nullptr, count, arguments.data(), 0, nullptr));
  }
  check(gmill_context_wait(context));
  buffers.resize(outputs);
  for (size_t i = 0; i < outputs; ++i) {
    const auto* data = static_cast<const char*>(arguments[i].data);
    buffers[i].assign(data, data + arguments[i].size);
  }
  return buffers;
}

// The threads differ in how their contexts share work, and in whether they wait for it.
Buffers call_in_own_context(const gmill_graph* graph, int thread) {
  gmill_context* context = nullptr;
  check(gmill_context_make(graph, &context));
  check(gmill_context_set_thread_count(context, 1 + thread % 3));
  if (thread == 2) check(gmill_context_set_executor(context, run_on_new_threads, nullptr));
  if (thread % 4 == 0) check(gmill_context_prepare(context, nullptr, 0, nullptr, 0));
  Buffers buffers = call(graph, context, thread % 2 == 1);
  gmill_context_destroy(context);
  return buffers;
}

}  // namespace

int main(int count, char** words) {
  for (int i = 1; i < count; ++i) {
    gmill_graph* graph = nullptr;
    check(gmill_graph_open(words[i], 0, &graph));
    std::vector<Buffers> results(thread_count);
    std::vector<std::thread> threads;
    threads.reserve(thread_count);
    for (int thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] { results[thread] = call_in_own_context(graph, thread); });
    }
    for (std::thread& thread : threads) thread.join();
    gmill_graph_destroy(graph);
    if (results != std::vector(thread_count, results[0])) return std::fprintf(stderr, "the results differ\n"), 1;
  }
}
