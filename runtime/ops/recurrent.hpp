// The time loop of a recurrent layer, in one direction and in float32.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (x [time, batch, gates * H], weights [H, gates * H], hidden [batch, H], ...) -> (y [time, batch, H], last hidden).
//
// x is the input's own product with its biases, which a MatMul computes for all times at once. An LSTM also takes
// and gives its cell state [batch, H]. GruResetAfter also takes the candidate's recurrent bias [H]. Gru's weights
// hold only its first two gates, and it also takes the candidate's weights [H, H]. Last may come int32 lengths
// [batch]: past its length, a sequence gives zeros and keeps its state. See Pack for the storage of weights.
struct Recurrent {
  static constexpr std::string_view name = "Recurrent";
  Cell cell = Cell::Lstm;
  bool reverse = false;

  void fields(auto&& f) { f("cell", cell), f("reverse", reverse); }
  bool takes_panels(int input) const { return input == 1 || (input == 3 && cell == Cell::Gru); }
  Results infer(Types inputs, Constraints& constraints) const;
  AxisMap reads(Types inputs, int axis) const;
  Arrangement arrange(Types inputs, std::span<const Layout> layouts) const;
  std::unique_ptr<Step> make_step(StepSetup& setup) const;
};

}  // namespace gmill
