// Hands steps to a back end.
#pragma once

#include "graphmill/backend.h"
#include "runtime/ir/op.hpp"

namespace gmill {

struct BackendChoice {
  const gmill_backend* backend = nullptr;
  gmill_backend_policy policy = GMILL_BACKEND_WHERE_FASTER;
};

// The operator's own step, or one that asks the back end first whenever its sizes change.
std::unique_ptr<Step> make_step(const Op& op, StepSetup& setup, const BackendChoice& choice);

}  // namespace gmill
