#include "runtime/pages.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace gmill {
namespace {

using Bytes = std::span<const std::byte>;

constexpr size_t smallest_page = 4096;
constexpr size_t call_stack_bytes = 64 << 10;

}  // namespace

// A library's segments hold the sanitizers' own guard zones, and variables that other threads write.
__attribute__((no_sanitize("address", "thread"))) void touch_for_reading(Bytes bytes) {
  const volatile std::byte* const data = bytes.data();
  for (size_t offset = 0; offset < bytes.size() + smallest_page - 1 && !bytes.empty(); offset += smallest_page) {
    [[maybe_unused]] const std::byte value = data[std::min(offset, bytes.size() - 1)];
  }
}

void touch_for_writing(std::span<std::byte> bytes) {
  for (size_t offset = 0; offset < bytes.size() + smallest_page - 1 && !bytes.empty(); offset += smallest_page) {
    volatile std::byte& byte = bytes[std::min(offset, bytes.size() - 1)];
    byte = std::byte(byte);
  }
}

void unlock_pages(Bytes bytes) {
  const size_t page = page_size();
  const size_t before = -reinterpret_cast<std::uintptr_t>(bytes.data()) % page;
  if (bytes.size() > before) unlock_whole_pages(bytes.subspan(before, (bytes.size() - before) / page * page));
}

void touch_code(bool lock) {
  double (*const power)(double, double) = std::pow;
  for (const void* routine : {reinterpret_cast<const void*>(touch_code), reinterpret_cast<const void*>(std::memmove),
                              reinterpret_cast<const void*>(power)}) {
    for (const Bytes segment : segments_of_library(routine)) lock ? lock_pages(segment) : touch_for_reading(segment);
  }
}

__attribute__((noinline, no_sanitize("address"))) void touch_stack() {
  std::array<volatile std::byte, call_stack_bytes> room;
  for (size_t end = room.size(); end > 0; end -= smallest_page) room[end - 1] = {};
  room[0] = {};
}

}  // namespace gmill
