// The stored form of a matrix of weights, which every instruction set reads directly. Graph files depend on it.
//
// The columns are cut into panels of 16, or into one narrower panel if there are at most 8. A panel holds its rows one
// after another. All padding is zero.
#pragma once

#include "kernels/types.hpp"

namespace gmill {

inline constexpr int64_t panel_width = 16;

struct Panels {
  int64_t width = 0;   // Elements from one row of a panel to the next.
  int64_t stride = 0;  // From one panel to the next.
  int64_t size = 0;    // From one matrix to the next.

  constexpr Panels() = default;
  [[gnu::always_inline]] constexpr Panels(int64_t depth, int64_t columns)
      : width(columns > 8   ? panel_width
              : columns > 4 ? 8
              : columns > 2 ? 4
                            : columns) {
    // A spare row keeps neighbouring panels out of each other's cache sets. After a narrow panel, it lets a whole
    // vector be loaded from the last row.
    const bool spare_row = width < panel_width || depth % 16 == 0;
    stride = round_up(depth * width, panel_width) + (spare_row ? panel_width : 0);
    size = stride * ceil_div(columns, panel_width);
  }

  [[gnu::always_inline]] constexpr int64_t offset(int64_t row, int64_t column) const {
    return column / panel_width * stride + row * width + column % panel_width;
  }
};

}  // namespace gmill
