// Elementwise functions that take more than one opcode.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

Tensor elu(Tensor x, double alpha);
Tensor selu(Tensor x, double alpha, double gamma);
Tensor celu(Tensor x, double alpha);
Tensor hard_sigmoid(Tensor x, double alpha, double beta);
Tensor softsign(Tensor x);
Tensor mish(Tensor x);
Tensor swish(Tensor x, double alpha);
// Moves what lies beyond the threshold toward zero by `bias`, and zeroes the rest.
Tensor shrink(Tensor x, double threshold, double bias);
Tensor expm1(Tensor x);
Tensor log1p(Tensor x);

// The exponent may have another type. The result has the base's.
Tensor power(Tensor base, Tensor exponent);
// Has the sign of the divisor.
Tensor floor_remainder(Tensor a, Tensor b);
// Rounds integers toward negative infinity.
Tensor floor_divide(Tensor a, Tensor b);
// An amount that is negative, or is not below the width, shifts every bit out.
Tensor shift_bits(Opcode direction, Tensor x, Tensor amount);

}  // namespace gmill::lower
