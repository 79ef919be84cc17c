// The most elements that a tensor may have, even as a view that takes no memory. Under it, steps need not check their
// arithmetic on sizes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gmill {

inline constexpr int64_t max_elements = int64_t{1} << 40;
// The farthest, in elements, that strides or padding may lead from the start of a buffer.
inline constexpr double max_reach = 0x1p56;

// An empty axis counts as 1, since steps multiply the others.
bool is_too_large(const auto& sizes) {
  double count = 1;
  for (const int64_t size : sizes) count *= static_cast<double>(std::max<int64_t>(size, 1));
  return count > static_cast<double>(max_elements);
}

// Of `results` sums of `depth` products. Both may be near the limit, so it saturates.
inline int64_t flops_of(int64_t results, int64_t depth) {
  return static_cast<int64_t>(std::min(2 * static_cast<double>(results) * static_cast<double>(depth), 0x1p60));
}

}  // namespace gmill
