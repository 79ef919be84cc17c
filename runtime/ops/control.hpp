// Control flow. A body sees only its inputs, but shares the symbols of the function around it.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (bool condition, operands...) -> the outputs of one of two bodies, both of which take all the operands.
struct If {
  static constexpr std::string_view name = "If";
  Body then_body, else_body;
  std::vector<Shape> shapes;  // Of the results.
  Shape symbols;              // The sizes in `shapes` that are new symbols, which the body that runs decides.

  void fields(auto&& f) { f("then", then_body), f("else", else_body), f("shapes", shapes), f("symbols", symbols); }
  Results infer(Types inputs, Constraints& constraints) const;
  Shape binds() const { return symbols; }
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// Throws unless a body can take these operands.
void check_body_inputs(const Function& body, Types operands, Constraints& constraints);

}  // namespace gmill
