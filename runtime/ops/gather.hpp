// Operators that read by index. Negative indices count from the end, and one out of range fails the call.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (x, int32 or int64 indices) -> x with `axis` replaced by the axes of the indices.
struct Gather {
  static constexpr std::string_view name = "Gather";
  int axis = 0;

  void fields(auto&& f) { f("axis", axis); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int result_axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (x, int32 or int64 indices) -> for each index, the element of x at the same position but for `axis`, along which the
// index says where. Along the other axes, x is no shorter than the indices.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  int axis = 0;

  void fields(auto&& f) { f("axis", axis); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int result_axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (float32 x, int32 indices [n, taps], float32 weights [n, taps]) -> x with `axis` replaced by n weighted sums.
// Resizing is one of these for each axis. The indices may not be negative.
struct Resample {
  static constexpr std::string_view name = "Resample";
  int axis = 0;

  void fields(auto&& f) { f("axis", axis); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int result_axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
