// Puts a matrix into panels.
#pragma once

#include "kernels/kernels.hpp"
#include "kernels/panels.hpp"

namespace gmill {

// Fills the panels of `columns` columns, padding included. `from` and `to` point at the first of them.
void pack_panels(const kernels::Kernels& kernels, const Panels& panels, int64_t depth, int64_t columns,
                 const kernels::Matrix<const float>& from, float* to);

}  // namespace gmill
