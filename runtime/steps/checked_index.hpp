// Indices come from data, so a step checks each before it follows it.
#pragma once

#include "runtime/error.hpp"

namespace gmill {

[[noreturn, gnu::noinline]] inline void refuse_index(int64_t index, int64_t size) {
  fail(GMILL_INVALID_DATA, "the index ", index, " is out of range for an axis of size ", size);
}

// A negative index counts from the end, unless `lowest` is 0.
[[gnu::always_inline]] inline int64_t checked_index(int64_t index, int64_t size, int64_t lowest) {
  const int64_t position = index < 0 && lowest < 0 ? index + size : index;
  if (static_cast<std::uint64_t>(position) >= static_cast<std::uint64_t>(size)) [[unlikely]]
    refuse_index(index, size);
  return position;
}

}  // namespace gmill
