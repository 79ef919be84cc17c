// Changes the calls, and leaves the graph file before them.
#include "tests/fuzz/graph_file.hpp"
#include "tests/fuzz/mutator.hpp"

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned /*seed*/) {
  const size_t start = gmill::fuzz::graph_file_size({data, size}), room = std::min<size_t>(capacity - start, 1024);
  return room == 0 ? size : start + LLVMFuzzerMutate(data + start, std::min(size - start, room), room);
}
