// What contexts and streams both do to take a call from Python. The GIL is held.
#pragma once

#include <mutex>

#include "tools/common/runner.hpp"
#include "tools/python/arrays.hpp"
#include "tools/python/signals.hpp"

namespace gmill::tools {

template <class Action>
struct AtExit {
  Action action;
  ~AtExit() { action(); }
};

// Interned, so that looking a name up in a dict is mostly a comparison of pointers.
std::vector<nb::object> names_of(const std::vector<gmill_tensor>& tensors);

std::unique_lock<std::mutex> take_turn(std::mutex& mutex);

// Appends an array for each input, from a mapping by `names`. Throws for a wrong name or type.
void take_arrays(const Signature& signature, const std::vector<nb::object>& names, nb::handle inputs,
                 std::vector<DenseArray>& arrays);

// Describes an array of an input's type.
gmill_tensor tensor_of(const Signature& signature, size_t input, const DenseArray& array);

}  // namespace gmill::tools
