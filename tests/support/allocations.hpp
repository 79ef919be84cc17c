// Counts the calls that any thread or library of this process makes to the C allocator, and so to operator new.
// ASan itself allocates in a thread that is starting, so under it only the calling thread is counted.
#pragma once

#include <cstdint>

namespace gmill::test {

std::int64_t allocation_count();

std::int64_t allocations_in(auto&& action) {
  const std::int64_t before = allocation_count();
  action();
  return allocation_count() - before;
}

}  // namespace gmill::test
