// Running sums and products.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (float32, float64, int32 or int64 x) -> at each position along `axis`, the sum of x up to and including it.
struct Cumulative {
  static constexpr std::string_view name = "Cumulative";
  int axis = 0;
  bool product = false;

  void fields(auto&& f) { f("axis", axis), f("product", product); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int result_axis) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
