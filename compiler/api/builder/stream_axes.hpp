// What deriving a stream needs from a function that was built, and so cannot be imported again.
#pragma once

#include "compiler/options.hpp"
#include "runtime/ir/function.hpp"

namespace gmill::building {

// The same function, with one size of at least `least_length` for all the options' stream axes. It has no bodies.
Function for_length(const Function& function, const CompileOptions& options, int64_t least_length);

}  // namespace gmill::building
