// Matrix products, in float32.
#pragma once

#include "kernels/coding.hpp"
#include "runtime/ir/op.hpp"

namespace gmill {

// (b [..., K, N]) -> the same matrices in panels. Products take their weights either way, but run only on panels,
// so the compiler ends by putting this before each, and folds it wherever the weights are constant.
struct Pack {
  static constexpr std::string_view name = "Pack";

  void fields(auto&& /*f*/) {}
  Results infer(Types inputs, Constraints& constraints) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (a [..., M, K], b [..., K, N], extras...) -> [..., M, N]. The leading axes broadcast.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  Program epilogue;  // See check_epilogue. A bias is part of it.

  void fields(auto&& f) { f("epilogue", epilogue); }
  static bool takes_panels(int input) { return input == 1; }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// The step of a MatMul or a CodedMatMul. Without a coding, the weights are in panels.
std::unique_ptr<Step> make_matmul_step(const Program& epilogue, const std::optional<Coding>& coding, StepSetup& setup);

}  // namespace gmill
