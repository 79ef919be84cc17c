// Constant folding, on the runtime's own kernels.
#pragma once

#include <memory>
#include <vector>

#include "runtime/cancel.hpp"
#include "runtime/ir/function.hpp"

namespace gmill {

// The outputs of a function of fixed shapes. It runs on the baseline instruction set and keeps denormals, so that
// a model compiles to the same bytes on every CPU of a family.
std::vector<std::shared_ptr<const Weight>> evaluate(const Function& function,
                                                    std::span<const std::span<const std::byte>> inputs = {},
                                                    CancelCallback cancel = {});

}  // namespace gmill
