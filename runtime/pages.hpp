// Brings memory into RAM ahead of a real-time call, which cannot wait for a page fault.
#pragma once

#include <cstddef>
#include <span>

namespace gmill {

void touch_for_reading(std::span<const std::byte> bytes);
// Keeps the contents.
void touch_for_writing(std::span<std::byte> bytes);

// Throws if the system refuses.
void lock_pages(std::span<const std::byte> bytes);
// Locks do not nest, so this spares the pages at either end, which neighbours may have locked too.
void unlock_pages(std::span<const std::byte> bytes);

// The code and tables of this library, and of the C library's routines that steps call.
void touch_code(bool lock);
// As much as a call uses, below the caller's frame.
void touch_stack();

}  // namespace gmill
