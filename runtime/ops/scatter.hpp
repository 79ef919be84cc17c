// Writing by index. Negative indices count from the end, and one out of range fails the call.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (x [rows, width], int64 indices [n], updates [n, width]) -> x with the updates applied to those rows, in order.
struct Scatter {
  static constexpr std::string_view name = "Scatter";
  // Select replaces a row. Add, Sub, Mul, Div, Min and Max combine it with the update, for the types that Reduce takes.
  Opcode combine = Opcode::Select;

  void fields(auto&& f) { f("combine", combine); }
  Results infer(Types inputs, Constraints& constraints) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
