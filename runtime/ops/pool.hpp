// Pooling, in float32.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (x [batch, channels, 1 to 3 spatial axes]) -> the Max, Sum or Mean of each window. Padding is never read or counted.
struct Pool {
  static constexpr std::string_view name = "Pool";
  Reduction reduction = Reduction::Max;
  std::vector<Window> windows;

  void fields(auto&& f) { f("reduction", reduction), f("windows", windows); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
