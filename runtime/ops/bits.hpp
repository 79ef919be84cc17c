// Operators that make elements from bits.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (x) -> the same bits as another type of the same size, which is not bool.
struct Reinterpret {
  static constexpr std::string_view name = "Reinterpret";
  DType dtype = DType::F32;

  void fields(auto&& f) { f("dtype", dtype); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// () -> float32 numbers, uniform between 0 and 1 and never either. The seed chooses a sequence, which each context
// starts from its beginning and continues from call to call.
struct Random {
  static constexpr std::string_view name = "Random";
  Shape shape;
  int64_t seed = 0;

  void fields(auto&& f) { f("shape", shape), f("seed", seed); }
  Results infer(Types inputs, Constraints& constraints) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
