// Convolution, in float32. A transposed convolution is one of these with a channel for each phase of its stride.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (x [batch, channels, 1 to 3 spatial axes], weights, extras...) -> [batch, outputs, spatial axes], padded with zeros.
//
// The weights are [groups, taps * channels / groups, outputs / groups]: a matrix for each group, whose rows go through
// the taps in row-major order and, within a tap, through the group's channels. A depthwise convolution has one output
// for each channel, and its weights are [1, taps, channels]. See Pack for their storage.
struct Conv {
  static constexpr std::string_view name = "Conv";
  std::vector<Window> windows;
  bool depthwise = false;
  Program epilogue;  // See check_epilogue. A bias is part of it.

  void fields(auto&& f) { f("windows", windows), f("depthwise", depthwise), f("epilogue", epilogue); }
  static bool takes_panels(int input) { return input == 1; }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
