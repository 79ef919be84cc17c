// What the steps of all matrix products share: the walk over tiles of the result, and the epilogue.
#pragma once

#include "runtime/ir/size_limit.hpp"
#include "runtime/steps/epilogue.hpp"

namespace gmill {

class ProductStep : public Step {
 protected:
  using Tile = Epilogue::Loops::Tile;

  ProductStep(const Program& epilogue, const StepSetup& setup, std::optional<int> integer_columns = {})
      : kernels_(setup.kernels()), epilogue_(epilogue, setup, 2, integer_columns), nest_(setup.outputs()[0].rank()) {}

  // Each matrix of `b` is its last `matrix_rank` axes, and its other strides count units of `b_unit` elements.
  // Returns the sizes, from which the caller chooses how to cut.
  ProductSize walk(const Sizes& sizes, int matrix_rank, int64_t b_unit = 1) {
    const Operand &a = sizes.inputs[0], &b = sizes.inputs[1], &y = sizes.outputs[0];
    a_ = a.address;
    b_ = b.address;
    depth_ = a.size_from_end(1);
    a_step_ = a.stride_from_end(1);
    epilogue_.resize(sizes);
    nest_.clear();
    nest_.columns = epilogue_.axis(sizes, y.rank - 1);
    for (int back = y.rank; back >= 2; --back) {
      auto axis = epilogue_.axis(sizes, y.rank - back);
      axis.strides[Epilogue::a] = a.stride_from_end(back);
      axis.strides[Epilogue::b] = back > 2 ? b.stride_from_end(back - 2 + matrix_rank) * b_unit : 0;
      nest_.add(axis);
    }
    nest_.merge();
    // Any axis that keeps to one matrix of weights can serve as the rows.
    nest_.rows = nest_.take([](const auto& axis) { return axis.strides[Epilogue::b] == 0; });
    return {nest_.count(), nest_.rows.size, nest_.columns.size, depth_, depth_};
  }

  int64_t flops(const Sizes& sizes) const { return flops_of(sizes.outputs[0].count(), depth_); }
  Epilogue::Place place(const Tile& tile) const { return {tile.offsets, nest_.rows.strides, nest_.columns.strides}; }
  int64_t a_row() const { return nest_.rows.strides[Epilogue::a]; }

  const kernels::Kernels& kernels_;
  Epilogue epilogue_;
  Epilogue::Loops nest_;
  Address a_, b_;
  int64_t depth_ = 0, a_step_ = 0;
};

}  // namespace gmill
