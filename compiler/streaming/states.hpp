// Declared state: from a function that is given its own outputs again, to the step of a stream that holds them.
#pragma once

#include "compiler/options.hpp"
#include "runtime/ir/stream_form.hpp"

namespace gmill::streaming {

// In-out arguments are states too. The step is not yet optimised.
StreamForm declare_states(const Function& function, const std::vector<StatePair>& pairs);

}  // namespace gmill::streaming
