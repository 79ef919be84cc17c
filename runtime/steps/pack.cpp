#include "runtime/steps/pack.hpp"

#include <algorithm>

namespace gmill {

void pack_panels(const kernels::Kernels& kernels, const Panels& panels, int64_t depth, int64_t columns,
                 const kernels::Matrix<const float>& from, float* to) {
  for (int64_t column = 0; column < columns; column += panel_width, to += panels.stride) {
    const int64_t width = std::min(panel_width, columns - column);
    std::fill(to + (width < panels.width ? 0 : depth * width), to + panels.stride, 0.F);
    if (depth == 0) continue;
    kernels.copy(sizeof(float), depth, width,
                 {from.data + column * from.column_stride, from.row_stride, from.column_stride}, {to, panels.width, 1});
  }
}

}  // namespace gmill
