// Constants that stay small in the graph file, and become ordinary weights when it is opened.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// Integers of `bits` bits each, from a vector of uint8. See Unpack.
Tensor unpack(Tensor bytes, int bits, DType dtype, const Shape& shape);

// Constant 8-bit codes. The file keeps them, in place of what is computed from them.
Tensor kept_as_codes(Tensor codes);

// Zeros, except that each 1 of the mask stands for the next of the `elements`, which are a vector.
Tensor masked(Tensor elements, Tensor mask);
// The reverse, for a mask that has `count` ones.
Tensor unmasked(Tensor x, Tensor mask, const Dim& count);
// Zeros, with each of the elements added at its place in row-major order. The places are within the shape.
Tensor sparse(Tensor elements, const std::vector<int64_t>& places, const Shape& shape);

}  // namespace gmill::lower
