// Repetition. See control.hpp for what a body sees.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (int64 limit, carried..., operands...) -> (carried..., stacks...), after at most `limit` runs of a body
// (int64 count, carried..., operands...) -> (bool proceed, carried..., emitted...).
//
// Each stack holds what the runs emitted, or zeros for those that did not happen.
struct Loop {
  static constexpr std::string_view name = "Loop";
  Body body;
  int carried = 0;
  Dim rows;       // Of each stack. It must equal the limit.
  Shape varying;  // The sizes of the body's carried inputs that are new symbols, and follow those values.
  Shape symbols;  // One more for each, which is that size in the result. What is learned of it holds only at the end.

  void fields(auto&& f) {
    f("body", body), f("carried", carried), f("rows", rows), f("varying", varying), f("symbols", symbols);
  }
  Results infer(Types inputs, Constraints& constraints) const;
  Shape binds() const { return symbols; }
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
