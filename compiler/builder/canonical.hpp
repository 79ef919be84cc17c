// One spelling for each computation, so that equal work is shared and rules have few forms to look for.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill {

// What to add in place of `op`, whose result has the given shape. Absent if it is canonical as it is.
Tensor canonical_form(const Op& op, const Tensors& inputs, const Shape& shape);

}  // namespace gmill
