#include "runtime/ops/conv.hpp"

#include <algorithm>

#include "kernels/panels.hpp"
#include "runtime/ops/conv_steps.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/steps/slide.hpp"
#include "runtime/steps/window_step.hpp"

namespace gmill {
namespace {

Shape result_shape(const Conv& op, Types inputs, Constraints& constraints) {
  Shape shape = windowed_shape(inputs[0], op.windows, constraints);
  shape[1] = inputs[1].shape[0] * inputs[1].shape[2];
  return shape;
}

Shape result_shape(const Conv& op, Types inputs) {
  Constraints unused = Constraints::unheeded();
  return result_shape(op, inputs, unused);
}

// The last spatial axis that is longer than 1, or -1.
int width_axis(const Shape& shape) {
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 2; --axis) {
    if (shape[axis] != 1) return axis;
  }
  return -1;
}

WeightMatrix matrix_of(Types inputs) { return {inputs[1].shape[1].value(), inputs[1].shape[2].value()}; }

double lanes_filled(int64_t count) {
  return static_cast<double>(count) / static_cast<double>(round_up(std::max<int64_t>(count, 1), panel_width));
}

// Vectors run along the width where the channels are too few to fill them.
bool prefers_planar(const Conv& op, Types inputs, const Shape& result, bool x_is_channels_last) {
  const int axis = width_axis(result);
  if (axis < 0) return false;
  const int64_t outputs = inputs[1].shape[2].value(), depth = inputs[1].shape[1].value();
  const bool is_pointwise = std::ranges::all_of(op.windows, [](const Window& window) { return window == Window{}; });
  const Dim positions = element_count({result.begin() + 2, result.end()});
  const double filled = lanes_filled(std::min((is_pointwise ? positions : result[axis]).typical(), any_size.max));
  if (outputs > panel_width || (x_is_channels_last && (op.depthwise || (is_pointwise && depth >= panel_width))))
    return false;
  if (outputs == panel_width) return positions == result[axis] && filled > 0.9 && !x_is_channels_last;
  return filled * (outputs < 4 || op.depthwise ? 0.6 : 1) > lanes_filled(outputs);
}

}  // namespace

Results Conv::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 2, SIZE_MAX);
  expect_float32(name, inputs.first(2));
  const TensorType& weights = inputs[1];
  expect(weights.rank() == 3, "the weights of a convolution cannot be ", weights);
  const Shape shape = result_shape(*this, inputs, constraints);
  const int64_t groups = weights.shape[0].value(), depth = weights.shape[1].value(), outputs = weights.shape[2].value();
  int64_t taps = 1;
  for (const Window& window : windows) taps *= window.size;
  expect(depthwise ? groups == 1 && depth == taps : groups > 0 && depth % taps == 0, "weights of shape ", weights.shape,
         " do not suit a window of ", taps, " taps");
  constraints.equal(inputs[0].shape[1], depthwise ? outputs : Dim(groups) * (depth / taps),
                    "the number of input channels");
  check_epilogue(epilogue, inputs.subspan(2), shape, constraints);
  return {{DType::F32, shape}};
}

AxisMap Conv::reads(Types inputs, int axis) const {
  const Shape shape = result_shape(*this, inputs);
  AxisMap map{{AxisRead::Pointwise, axis}, {AxisRead::Shared}};
  if (axis >= 2) {
    if (windows[axis - 2] != Window{}) map[0] = {AxisRead::Windowed, axis, windows[axis - 2]};
  } else if (axis == 1 && inputs[1].shape[0] != 1) {
    map = AxisMap(2);
  } else if (axis == 1) {
    if (!depthwise) map[0] = {AxisRead::Shared};
    map[1] = {AxisRead::Pointwise, 2};
  }
  for (const TensorType& extra : inputs.subspan(2)) map.push_back(broadcast_read(extra.shape, shape, axis));
  return map;
}

Arrangement Conv::arrange(Types inputs, std::span<const Layout> layouts) const {
  const Shape shape = result_shape(*this, inputs);
  const bool planar = prefers_planar(*this, inputs, shape, unit_axis(inputs[0].shape, layouts[0]) == 1);
  const int inner = planar || (shape[1] == 1 && width_axis(shape) >= 0) ? width_axis(shape) : 1;
  Arrangement arrangement{.result = with_inner(inputs[0].rank(), {inner}), .flexible = true};
  if (inner == 1 && (depthwise || may_suit_winograd(*this, matrix_of(inputs), inputs[1].shape[0].value())))
    arrangement.need_unit_stride(0, 1, inputs, layouts);
  arrange_epilogue(arrangement, 2, inputs, layouts);
  return arrangement;
}

std::unique_ptr<Step> Conv::make_step(StepSetup& setup) const {
  const Shape& shape = setup.outputs()[0].shape;
  // A single channel lies the same way in both forms.
  const bool planar = shape[1] == 1 ? prefers_planar(*this, setup.inputs(), shape, false) : setup.inner_axis() >= 2;
  if (depthwise && !planar) return make_window_step(windows, epilogue, std::nullopt, setup);
  const WeightMatrix weights = matrix_of(setup.inputs());
  const int64_t groups = setup.inputs()[1].shape[depthwise ? 2 : 0].value();
  return planar ? make_product_conv(*this, weights, groups, true, setup)
                : make_dense_conv(*this, weights, groups, setup);
}

}  // namespace gmill
