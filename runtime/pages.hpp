// Which memory is in RAM. A real-time call cannot wait for a page fault, and thousands of them slow a first call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/system.hpp"

namespace gmill {

inline constexpr int64_t huge_page = 2 << 20;

void touch_for_reading(std::span<const std::byte> bytes);
// Keeps the contents.
void touch_for_writing(std::span<std::byte> bytes);

// Locks do not nest, so this spares the pages at either end, which neighbours may have locked too.
void unlock_pages(std::span<const std::byte> bytes);

// The code and tables of this library, and of the C library's routines that steps call.
void touch_code(bool lock);
// As much as a call uses, below the caller's frame.
void touch_stack();

}  // namespace gmill
