// Elementwise computation.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (inputs...) -> the program's result at each position of their broadcast shape.
struct Map {
  static constexpr std::string_view name = "Map";
  Program program;

  void fields(auto&& f) { f("program", program); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// How `axis` of a result of shape `result` reads an operand that is broadcast to it.
AxisRead broadcast_read(const Shape& operand, const Shape& result, int axis);

// The shape rule of an epilogue. Its program's first input is the operator's own float32 result, and the others are
// `extras`, the node's trailing inputs, which broadcast to that result. It gives float32.
void check_epilogue(const Program& epilogue, Types extras, const Shape& result, Constraints& constraints);
// Asks for copies of the extras, from input `first` on, that do not run along the result's innermost axis.
void arrange_epilogue(Arrangement& arrangement, int first, Types inputs, std::span<const Layout> layouts);

}  // namespace gmill
