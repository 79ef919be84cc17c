// On wide layers both run at the CPU's peak, so the one that does less arithmetic wins. oneDNN skips the taps that fall
// in the padding. Our kernels multiply those by zero, but have Winograd's algorithm.
#include "runtime/backends/onednn/rule.hpp"

#include <algorithm>
#include <string_view>

#include "kernels/types.hpp"

namespace gmill::onednn {
namespace {

constexpr int64_t least_channels = 32;
constexpr double least_multiplications = 1e7, most_taps_inside = 0.9;

// Along one axis, over all positions of the result.
double taps_inside(const backend::Product& product, const backend::Extent& whole, int axis) {
  const auto positions_below = [&](int64_t limit) {
    return std::min(ceil_div(std::max<int64_t>(limit, 0), product.stride[axis]), whole.output[axis]);
  };
  double count = 0;
  for (int64_t tap = 0; tap < product.size[axis]; ++tap) {
    const int64_t first = whole.before[axis] - tap * product.dilation[axis];
    count += static_cast<double>(positions_below(first + whole.input[axis]) - positions_below(first));
  }
  return count;
}

}  // namespace

bool is_faster(const backend::Product* product, const backend::Extent* whole, const char* instruction_set) {
  // Elsewhere, oneDNN's packaged builds may have only its slow, general convolutions.
  if (!std::string_view(instruction_set).starts_with("avx")) return false;
  if (product->groups > 1 || std::min(product->inputs, product->outputs) < least_channels) return false;
  int long_windows = 0;
  bool is_spread = false;
  for (int axis = 0; axis < product->windows; ++axis) {
    if (product->size[axis] == 1) continue;
    ++long_windows;
    is_spread |= product->stride[axis] > 1 || product->dilation[axis] > 1;
  }
  if (long_windows < 2 || (product->windows == 2 && !is_spread)) return false;
  if (!whole) return true;

  double inside = 1, all = 1;
  for (int axis = 0; axis < product->windows; ++axis) {
    inside *= taps_inside(*product, *whole, axis);
    all *= static_cast<double>(product->size[axis] * whole->output[axis]);
  }
  const double multiplications = all * static_cast<double>(product->inputs * product->outputs);
  return multiplications >= least_multiplications && inside <= most_taps_inside * all;
}

}  // namespace gmill::onednn
