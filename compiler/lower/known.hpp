// Reading the operands that steer an operation, such as its axes and bounds.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

using Integers = std::vector<int64_t>;

// From an axis that may count from the end.
int resolve_axis(int64_t axis, int rank);
Axes resolve_axes(const Integers& axes, int rank);

// These refuse a tensor that is not a constant, and say which inputs to pin. `subject` names it.
Integers constant_integers(Tensor x, std::string_view subject);
double constant_number(Tensor x, std::string_view subject);
[[noreturn]] void demand_pin(Tensor x, std::string_view subject);

// Starts, ends or steps, as slice_between takes them.
Shape slice_bounds(Tensor given);

}  // namespace gmill::lower
