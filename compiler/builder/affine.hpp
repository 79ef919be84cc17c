// Recognises integer tensors whose elements step evenly along each axis, as ranges and sliding windows do.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill {

// The element at i... is start + sum(steps * i).
struct Affine {
  Dim start;
  Shape steps;  // One for each axis, and 0 where it has size 1.

  Dim lowest(const Shape& shape) const;
  Dim highest(const Shape& shape) const;
};

std::optional<Affine> as_affine(Tensor x);

}  // namespace gmill
