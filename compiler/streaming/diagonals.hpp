// Proves that a constant matrix is the same all along each diagonal, though it may be far too large to compute.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill::streaming {

// Of the last two axes. False also if the expression for x does not show it.
bool has_constant_diagonals(Tensor x);

}  // namespace gmill::streaming
