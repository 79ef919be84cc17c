// A host's allocator. It moves a block at each request, fills it with `junk`, and may refuse.
#pragma once

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <utility>

#include "tests/fuzz/exercise.hpp"

namespace gmill::fuzz {

struct Free {
  void operator()(void* block) const { std::free(block); }
};
using Memory = std::unique_ptr<void, Free>;

inline Memory aligned_block(size_t alignment, size_t size) {
  void* block = nullptr;
  return Memory(size <= memory_limit && posix_memalign(&block, alignment, size) == 0 ? block : nullptr);
}

struct Allocator {
  static int reallocate(void* user, size_t /*user_size*/, void** memory, size_t alignment, size_t size) {
    Allocator& self = *static_cast<Allocator*>(user);
    Memory block = aligned_block(alignment, size);
    if (!block || self.requests++ == self.refused_request) return 1;
    self.blocks.erase(std::exchange(*memory, std::memset(block.get(), self.junk, size)));
    self.blocks[*memory] = std::move(block);
    return 0;
  }
  static void free_all(void* user, size_t /*user_size*/) { static_cast<Allocator*>(user)->blocks.clear(); }

  uint8_t junk = 0;
  size_t requests = 0, refused_request = SIZE_MAX;
  std::map<void*, Memory> blocks;
};

}  // namespace gmill::fuzz
