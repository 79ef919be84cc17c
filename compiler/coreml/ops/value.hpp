// What a name in an ML Program stands for.
#pragma once

#include "compiler/import/ports.hpp"
#include "compiler/lower/known.hpp"

namespace gmill::coreml::ops {

using namespace lower;  // NOLINT(google-build-using-namespace): the vocabulary in which operations are written

// In the declared sizes of a tensor.
inline constexpr int64_t open_size = -1;

// A list is held as one tensor, with its items along the first axis.
struct List {
  bool grows = true;  // Writing past its end makes it longer.
  // Nothing has been written, so the items are zeros, and their open sizes are placeholders.
  bool blank = false;
  // The last item that was written and its index, which tell a loop that fills the list.
  Tensor last_item, last_index;
};

struct Value {
  Value() = default;
  Value(Tensor tensor) : tensor(tensor) {}  // NOLINT(google-explicit-constructor)

  // In the type that it is computed in. Absent for strings and states.
  Tensor tensor;
  std::optional<List> list;
  Names strings;
  std::string state;
  // The program's own sizes, which the options of a compile may have changed.
  std::optional<Integers> declared;
};

using Values = std::vector<Value>;

// 16-bit numbers are computed in 32 bits, and are narrowed only where they leave the function.
Tensor in_working_type(Tensor x);
// The narrower tensor that x was widened from, or else x. Moving that is cheaper.
Tensor before_widening(Tensor x);

}  // namespace gmill::coreml::ops
