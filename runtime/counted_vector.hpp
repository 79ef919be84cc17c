// For a list whose length a graph merely declares, so that the host's memory limit covers it.
#pragma once

#include <new>
#include <vector>

#include "runtime/memory.hpp"

namespace gmill {

// Counts the `growth` that a block of `size` bytes brings, or throws if that would pass the limit.
void count_memory(int64_t growth, int64_t size);

template <class T>
struct CountingAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming)

  T* allocate(size_t count) {
    const auto size = static_cast<int64_t>(count * sizeof(T));
    count_memory(size, size);
    if (void* const memory = ::operator new(count * sizeof(T), std::nothrow)) return static_cast<T*>(memory);
    gmill_internal_count_memory(-size);
    throw std::bad_alloc();
  }
  void deallocate(T* items, size_t count) {
    ::operator delete(items);
    gmill_internal_count_memory(-static_cast<int64_t>(count * sizeof(T)));
  }
  bool operator==(const CountingAllocator&) const = default;
};

template <class T>
using CountedVector = std::vector<T, CountingAllocator<T>>;

}  // namespace gmill
