// Which products oneDNN computes faster than our kernels. docs/backends.md has the measurements.
#pragma once

#include "runtime/backends/interface.hpp"

namespace gmill::onednn {

// See gmill_backend::is_faster.
bool is_faster(const backend::Product* product, const backend::Extent* whole, const char* instruction_set);

}  // namespace gmill::onednn
