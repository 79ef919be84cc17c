// Index tables and masks that a model computes from the length of its input. Exporters spell them in countless ways,
// so they are recognised by their values at a few lengths.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill::streaming {

// A value as a constant of `builder`, for an input of `frames`, and with any other symbol at its least but 1.
// Absent if it depends on the data.
Tensor sample(const Function& function, ValueId value, const Dim& length, int64_t frames, Builder& builder);

// Rewrites resizing and overlap-add along time as padding, windows and reshapes, which have no such tables.
Function spell_out_periods(const Function& function, const Dim& length);

}  // namespace gmill::streaming
