// Matrix products, of every element type.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// NumPy's matmul: leading axes broadcast, and a vector is a matrix whose extra axis the result drops.
Tensor matmul(Tensor a, Tensor b);

// NumPy's einsum, with ellipses and implicit outputs. Operands are contracted from left to right.
Tensor einsum(std::string_view equation, const Tensors& operands);

// Of each matrix over the last two axes.
Tensor determinant(Tensor x);

}  // namespace gmill::lower
