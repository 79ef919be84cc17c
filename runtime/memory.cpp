#include "runtime/memory.hpp"

#include <algorithm>
#include <new>

#include "runtime/counted_vector.hpp"
#include "runtime/error.hpp"
#include "runtime/pages.hpp"

namespace gmill {

void count_memory(int64_t growth, int64_t size) {
  if (gmill_internal_count_memory(growth) == GMILL_OK) return;
  fail(GMILL_OUT_OF_MEMORY, "a block of ", size, " bytes would pass the memory limit, with ", gmill_memory_in_use(),
       " in use");
}

Block::~Block() {
  if (owner_ == Owner::LockedHeap) unlock_pages(bytes());
  if (owner_ == Owner::Host || !data_) return;
  ::operator delete(data_, static_cast<std::align_val_t>(alignment_));
  gmill_internal_count_memory(-size_);
}

// Only the growth counts towards the limit, since the old memory is freed before the new is touched.
void Block::grow(int64_t size, int64_t padding, int64_t aligned_to) {
  if (size < 0) fail(GMILL_OUT_OF_MEMORY, "a block would be larger than any memory");
  const int64_t growth = size - (is_hosts() ? 0 : size_);
  count_memory(growth, size);
  Block larger;
  larger.data_ = static_cast<std::byte*>(
      ::operator new(static_cast<size_t>(size) + padding, static_cast<std::align_val_t>(aligned_to), std::nothrow));
  if (!larger.data_) {
    gmill_internal_count_memory(-growth);
    fail(GMILL_OUT_OF_MEMORY, "out of memory for a block of ", size, " bytes");
  }
  larger.size_ = size;
  larger.alignment_ = aligned_to;
  if (owner_ == Owner::LockedHeap) unlock_pages(bytes());
  size_ = 0;
  swap(larger);
}

// One fault then brings in what would take hundreds. Only a huge page that would be at least half used is taken.
void Block::grow_in_huge_pages(int64_t size) {
  const int64_t huge = (size / huge_page + size % huge_page / (huge_page / 2)) * huge_page;
  if (huge == 0) return grow(size);
  grow(size, std::max<int64_t>(huge - size, 0), huge_page);
  prefer_huge_pages({data_, static_cast<size_t>(huge)});
}

void Block::ask(int64_t size, const Allocator& allocator) {
  void* memory = data_;
  const int result = allocator.reallocate(allocator.user, allocator.user_size, &memory, alignment,
                                          static_cast<size_t>(std::max<int64_t>(size, 1)));
  if (result != 0) fail(GMILL_OUT_OF_MEMORY, "the allocation callback returned ", result, " for ", size, " bytes");
  data_ = static_cast<std::byte*>(memory);
  size_ = size;
  owner_ = Owner::Host;
  if (!memory) fail(GMILL_OUT_OF_MEMORY, "the allocation callback gave no memory for ", size, " bytes");
  if (reinterpret_cast<std::uintptr_t>(memory) % alignment != 0) {
    fail(GMILL_INVALID_ARGUMENT, "the allocation callback gave memory that is not aligned to ", alignment, " bytes");
  }
}

void Block::make_resident(Residency residency) {
  if (residency == Residency::Lazy || owner_ == Owner::Host) return;
  touch_for_writing(bytes());
  // Otherwise the system could merge small pages in the middle of a call.
  if (alignment_ == huge_page) prefer_huge_pages(bytes(), false);
  if (residency != Residency::Locked) return;
  lock_pages(bytes());
  owner_ = Owner::LockedHeap;
}

}  // namespace gmill
