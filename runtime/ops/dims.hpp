// Operators that turn sizes into tensors, and tensors into sizes.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// () -> a tensor of a fixed shape whose elements are sizes.
struct Dims {
  static constexpr std::string_view name = "Dims";
  DType dtype = DType::I64;  // I64, I32 or Bool.
  std::vector<int64_t> shape;
  Shape elements;

  void fields(auto&& f) { f("dtype", dtype), f("shape", shape), f("elements", elements); }
  Results infer(Types inputs, Constraints& constraints) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// (int64 x) -> nothing. Binds one new symbol to each element. It is needed for as long as its symbols are.
struct BindDims {
  static constexpr std::string_view name = "BindDims";
  Shape symbols;

  void fields(auto&& f) { f("symbols", symbols); }
  Results infer(Types inputs, Constraints& constraints) const;
  Shape binds() const { return symbols; }
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

// () -> int64 [length], counting from 0.
struct Iota {
  static constexpr std::string_view name = "Iota";
  Dim length;

  void fields(auto&& f) { f("length", length); }
  Results infer(Types inputs, Constraints& constraints) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
