// Operators on lines: the sets of elements that differ only along `axes`, which are listed in increasing order.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (float32, float64, int32 or int64 x) -> x with size 1 along `axes`. An empty line gives the reduction's identity.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  Reduction reduction = Reduction::Sum;
  Axes axes;

  void fields(auto&& f) { f("reduction", reduction), f("axes", axes); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (float32 x) -> the softmax of each line, or its logarithm.
struct Softmax {
  static constexpr std::string_view name = "Softmax";
  Axes axes;
  bool log = false;

  void fields(auto&& f) { f("axes", axes), f("log", log); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (float32 x) or (x, scale, bias) -> (x - mean) / sqrt(variance + epsilon) * scale + bias, over each line.
// The scale and bias have the sizes of `axes`, and no other axes.
struct Norm {
  static constexpr std::string_view name = "Norm";
  Axes axes;
  float epsilon = 0;
  bool centred = true;  // Otherwise the mean is taken as zero, which gives the RMS norm.

  void fields(auto&& f) { f("axes", axes), f("epsilon", epsilon), f("centred", centred); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
