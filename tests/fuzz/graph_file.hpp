// Graph files within a fuzzer's input.
#pragma once

#include <algorithm>
#include <cstring>
#include <new>
#include <span>

#include "runtime/file/header.hpp"
#include "tests/fuzz/exercise.hpp"

namespace gmill::fuzz {

// That of the file with which the input starts, or 0.
inline size_t graph_file_size(std::span<const uint8_t> input) {
  FileHeader header;
  if (input.size() < sizeof header || std::memcmp(input.data(), &header, sizeof header.magic) != 0) return 0;
  std::memcpy(&header, input.data(), sizeof header);
  return std::min<uint64_t>(sizeof header + header.description_size + header.weights_size, input.size());
}

// Null if it is refused.
inline gmill_graph* open_copy(std::span<const uint8_t> file) {
  static constexpr std::align_val_t alignment{64};
  void* const copy = std::memcpy(::operator new(file.size(), alignment), file.data(), file.size());
  const auto release = [](void* block) { ::operator delete(block, alignment); };
  gmill_graph* graph = nullptr;
  succeeds(gmill_graph_open_memory(copy, file.size(), GMILL_OPEN_SKIP_WEIGHT_CHECKSUM, release, copy, &graph));
  return graph;
}

}  // namespace gmill::fuzz
