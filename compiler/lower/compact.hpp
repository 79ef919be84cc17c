// Constants that stay small in the graph file, and become ordinary weights when it is opened.
#pragma once

#include "compiler/lower/basics.hpp"

namespace gmill::lower {

// Integers of `bits` bits each, from a vector of uint8. See Unpack.
Tensor unpack(Tensor bytes, int bits, DType dtype, const Shape& shape);

// Zeros, except where a mask with a bit for each place has the next of the `elements`, which are a vector.
Tensor masked(Tensor elements, Tensor mask_bytes, const Shape& shape);
// Zeros, with each of the elements added at its place in row-major order. The places are within the shape.
Tensor sparse(Tensor elements, const std::vector<int64_t>& places, const Shape& shape);

}  // namespace gmill::lower
