// Arguments for the fuzz targets. Each has a block of exactly its size, so that a sanitizer sees a step that leaves it.
#pragma once

#include <algorithm>
#include <vector>

#include "tests/fuzz/exercise.hpp"

namespace gmill::fuzz {

class Tensors {
 public:
  // Gives it elements, which `pattern` chooses. False if it would be too large.
  bool add(gmill_tensor tensor, size_t pattern) {
    if (!succeeds(gmill_tensor_get_allocation_size(&tensor, &tensor.size)) || tensor.size > memory_limit / 64)
      return false;
    tensor.data = block(tensor.size, pattern, tensor.type);
    all.push_back(tensor);
    return true;
  }

  void* block(size_t size, size_t pattern, gmill_type type) {
    // Zeros and ones, which suit most indices; -1 or NaN; huge numbers; and small ones.
    const uint8_t plain = type == GMILL_FLOAT32 ? 0x3e : 0;
    const uint8_t fills[][2] = {{plain, 1}, {0xff, 0xff}, {0x7f, 0x7f}, {plain, 3}};
    const auto [most, some] = fills[pattern % std::size(fills)];
    std::vector<uint8_t>& bytes = blocks_.emplace_back(size, most);
    for (size_t at = 0; at < size; at += 16) bytes[at] = some;
    return bytes.data();
  }

  std::vector<gmill_shape> shapes() {
    std::vector<gmill_shape> shapes(all.size());
    std::ranges::transform(all, shapes.begin(), [](gmill_tensor& x) {
      return gmill_shape{std::min<size_t>(x.rank, GMILL_MAX_RANK), x.shape};
    });
    return shapes;
  }

  std::vector<gmill_tensor> all;

 private:
  std::vector<std::vector<uint8_t>> blocks_;
};

// Reads both ends of what a call says that it gave.
inline void touch(const void* data, size_t size) {
  const auto* const bytes = static_cast<const volatile uint8_t*>(data);
  if (size > 0) static_cast<void>(bytes[0] + bytes[size - 1]);
}

inline void touch(const gmill_tensor& tensor) {
  if (size_t size = 0; succeeds(gmill_tensor_get_allocation_size(&tensor, &size))) touch(tensor.data, size);
}

}  // namespace gmill::fuzz
