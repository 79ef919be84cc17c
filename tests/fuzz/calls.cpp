// The input is a sequence of calls of the C API. They use the graph file that it starts with, or else build a graph.
#include "tests/fuzz/choices.hpp"
#include "tests/fuzz/graph_file.hpp"

using namespace gmill;

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::span input(data, size), file = input.first(fuzz::graph_file_size(input));
  fuzz::Choices choose(input.subspan(file.size()));
  fuzz::set_limits();
  gmill_graph* const graph = file.empty() ? fuzz::call_builder(choose) : fuzz::open_copy(file);
  fuzz::set_limits();
  if (graph) fuzz::call_runtime(choose, graph);
  return 0;
}
