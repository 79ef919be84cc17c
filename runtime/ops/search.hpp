// Operators that choose among elements by their values.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (float32, float64, int32 or int64 x [..., n]) -> (values [..., count], int64 indices), with the best first.
// Ties go to the lower index, and NaN counts as the largest. This also sorts, and finds where a maximum lies.
struct TopK {
  static constexpr std::string_view name = "TopK";
  Dim count;
  bool largest = true;

  void fields(auto&& f) { f("count", count), f("largest", largest); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (bool x [n]) -> the int64 positions [count] where it is true.
struct NonZero {
  static constexpr std::string_view name = "NonZero";
  Dim count;  // A new symbol.

  void fields(auto&& f) { f("count", count); }
  Results infer(Types inputs, Constraints& constraints) const;
  Shape binds() const { return {count}; }
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// Non-maximum suppression, in float32:
// (boxes [batch, n, 4], scores [batch, classes, n], overlap [], least score []) -> int64 [batch, classes, limit].
//
// A box is its two low coordinates and then its two high ones. Those that score more than the least are taken, best
// first, unless their intersection over union with one already taken exceeds `overlap`. Unused places hold -1.
struct Suppress {
  static constexpr std::string_view name = "Suppress";
  Dim limit;

  void fields(auto&& f) { f("limit", limit); }
  Results infer(Types inputs, Constraints& constraints) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
