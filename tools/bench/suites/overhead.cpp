// What the C API costs beside the arithmetic. Each function gives the median time in seconds, or -1 if a call fails.
#include <algorithm>
#include <array>
#include <chrono>
#include <vector>

#include "graphmill/graphmill.h"

namespace {

// The clock costs as much as a call, so each sample times many.
double median_seconds(int repeats, auto&& action) {
  std::array<double, 301> samples{};
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) {
      if (action(i) != GMILL_OK) return -1;
    }
    sample = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

double with_context(const char* path, auto&& measure) {
  gmill_graph* graph = nullptr;
  gmill_context* context = nullptr;
  const bool is_made = gmill_graph_open(path, 0, &graph) == GMILL_OK && gmill_context_make(graph, &context) == GMILL_OK;
  size_t count = 0;
  gmill_graph_get_argument_count(graph, nullptr, &count);
  const double seconds = is_made ? measure(graph, context, count) : -1;
  gmill_context_destroy(context);
  gmill_graph_destroy(graph);
  return seconds;
}

}  // namespace

extern "C" {

// For a graph whose arguments are each at most 64 floats.
double call_seconds(const char* path) {
  return with_context(path, [](gmill_graph* /*graph*/, gmill_context* context, size_t count) {
    std::vector<std::array<float, 64>> buffers(count);
    std::vector<gmill_argument> arguments(count);
    for (size_t i = 0; i < count; ++i) arguments[i] = {{buffers[i].data()}, sizeof buffers[i]};
    return median_seconds(200, [&](int /*turn*/) {
      return gmill_context_execute(context, nullptr, count, arguments.data(), 0, nullptr);
    });
  });
}

// For a graph with one output, whose inputs are all [batch, length].
double reshape_seconds(const char* path) {
  return with_context(path, [](gmill_graph* /*graph*/, gmill_context* context, size_t count) {
    std::array<int64_t, 2> sizes{1, 0};
    std::vector<gmill_shape> shapes(count, {sizes.size(), sizes.data()});
    shapes[0] = {};
    return median_seconds(32, [&](int turn) {
      sizes[1] = 128 - 3 * turn;
      return gmill_context_set_dynamic_shapes(context, nullptr, count, shapes.data(), nullptr);
    });
  });
}

// With destroying it.
double context_seconds(const char* path) {
  return with_context(path, [](gmill_graph* graph, gmill_context* /*first*/, size_t /*count*/) {
    return median_seconds(1, [&](int /*turn*/) {
      gmill_context* context = nullptr;
      const gmill_status status = gmill_context_make(graph, &context);
      gmill_context_destroy(context);
      return status;
    });
  });
}
}
