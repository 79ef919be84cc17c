#include "tests/support/allocations.hpp"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
thread_local std::int64_t count = 0;
#else
constinit std::atomic<std::int64_t> count = 0;
#endif
}  // namespace

std::int64_t gmill::test::allocation_count() { return count; }

// NOLINTBEGIN(bugprone-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, size_t), void (*)(const volatile void*));

[[gnu::constructor]] static void install_hooks() {
  __sanitizer_install_malloc_and_free_hooks([](const volatile void*, size_t) { ++count; }, [](const volatile void*) {});
}

#elif defined(__GLIBC__)

// A program's own definitions replace glibc's, for its libraries too.
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t items, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) { return ++count, __libc_malloc(size); }
void* calloc(size_t items, size_t size) { return ++count, __libc_calloc(items, size); }
void* realloc(void* block, size_t size) { return ++count, __libc_realloc(block, size); }
void* memalign(size_t alignment, size_t size) { return ++count, __libc_memalign(alignment, size); }
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) {
  *block = memalign(alignment, size);
  return *block ? 0 : ENOMEM;
}

#endif
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)
