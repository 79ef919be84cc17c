#include "runtime/ops/history.hpp"

#include "runtime/ops/movement.hpp"

namespace gmill {

Results History::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 2, 2);
  const TensorType joined = Concat{axis}.infer(inputs, constraints)[0];
  constraints.at_least(start, 0, "the start of a history");
  constraints.at_most(start + size, joined.shape[axis], "the end of a history");
  TensorType next = joined;
  next.shape[axis] = size;
  return {joined, next};
}

}  // namespace gmill
