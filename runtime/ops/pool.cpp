#include "runtime/ops/pool.hpp"

#include "runtime/steps/slide.hpp"
#include "runtime/steps/window_step.hpp"

namespace gmill {

Results Pool::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 1, 1);
  expect_float32(name, inputs);
  expect(reduction != Reduction::Min && reduction != Reduction::Product, "a pool takes a maximum, a sum or a mean");
  return {{DType::F32, windowed_shape(inputs[0], windows, constraints)}};
}

AxisMap Pool::reads(Types /*inputs*/, int axis) const {
  if (axis < 2 || windows[axis - 2] == Window{}) return {{AxisRead::Pointwise, axis}};
  return {{AxisRead::Windowed, axis, windows[axis - 2]}};
}

Arrangement Pool::arrange(Types inputs, std::span<const Layout> layouts) const {
  Arrangement arrangement{.result = with_inner(inputs[0].rank(), {1}), .flexible = true};
  arrangement.need_unit_stride(0, 1, inputs, layouts);
  return arrangement;
}

std::unique_ptr<Step> Pool::make_step(StepSetup& setup) const {
  return make_window_step(windows, {}, reduction, setup);
}

}  // namespace gmill
