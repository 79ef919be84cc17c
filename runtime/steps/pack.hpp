// Puts a matrix into panels.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/panels.hpp"

namespace gmill {

// Fills the panels of `columns` columns, padding included. `from` and `to` point at the first of them.
void pack_panels(const kernels::Kernels& kernels, const Panels& panels, int64_t depth, int64_t columns,
                 const kernels::Matrix<const float>& from, float* to);

inline void read_panels(kernels::Gemm& gemm, const Panels& panels, const float* matrix, int64_t first_column = 0) {
  gemm.b = matrix + panels.offset(0, first_column);
  gemm.b_step = panels.width;
  gemm.b_panel = panels.stride;
}

}  // namespace gmill
