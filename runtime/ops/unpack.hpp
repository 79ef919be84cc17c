// The operator through which a graph file stores a constant in fewer bits than its type has.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (uint8 [bytes]) -> integers of `bits` bits each, which follow one another from the lowest bit of the first byte.
// A signed type extends their sign. The compiler leaves it in the file, with every constant that is made from it, and
// a graph computes those once, when it opens.
struct Unpack {
  static constexpr std::string_view name = "Unpack";
  static constexpr int max_bits = 56;
  int bits = 8;
  DType dtype = DType::U8;
  Shape shape;

  void fields(auto&& f) { f("bits", bits), f("dtype", dtype), f("shape", shape); }
  Results infer(Types inputs, Constraints& constraints) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
