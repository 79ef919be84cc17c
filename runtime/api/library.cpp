// The calls of the C API that need no handle.
#include <algorithm>
#include <array>
#include <atomic>

#include "runtime/api/handles.hpp"
#include "runtime/graph/machine_choice.hpp"
#include "runtime/graph/tensors.hpp"
#include "runtime/pages.hpp"

using namespace gmill;

namespace {

// Plain bytes have no destructor to outlive the library, and recording an error in them cannot fail.
thread_local std::array<char, 8192> last_error;

constinit std::atomic<int64_t> memory_in_use = 0, memory_limit = INT64_MAX;

}  // namespace

gmill_status gmill_internal_set_error(gmill_status status, const char* message) {
  std::string_view text(message);
  if (text.size() >= last_error.size()) {
    // Never within a character of UTF-8.
    size_t length = last_error.size() - 1;
    while (length > 0 && (text[length] & 0xc0) == 0x80) --length;
    text = text.substr(0, length);
  }
  *std::ranges::copy(text, last_error.begin()).out = '\0';
  return status;
}

const char* gmill_last_error() { return last_error.data(); }

gmill_status gmill_internal_count_memory(int64_t change) {
  for (int64_t used = memory_in_use;;) {
    if (change > 0 && change > memory_limit - used) return GMILL_OUT_OF_MEMORY;
    if (memory_in_use.compare_exchange_weak(used, used + change)) return GMILL_OK;
  }
}

void gmill_set_memory_limit(size_t size) { memory_limit = static_cast<int64_t>(std::min<size_t>(size, INT64_MAX)); }

size_t gmill_memory_in_use() { return memory_in_use; }

const char* gmill_version() { return GMILL_VERSION; }

gmill_status gmill_instruction_set(const char** name) {
  return guard([&] { required(name, "name") = chosen_kernels().name; });
}

const char* gmill_type_name(gmill_type type) { return name_of(type); }

void gmill_prepare_thread() { touch_stack(); }

gmill_status gmill_tensor_get_allocation_size(const gmill_tensor* tensor, size_t* size) {
  return guard([&] { required(size, "size") = spanned_bytes(required(tensor, "tensor")); });
}
