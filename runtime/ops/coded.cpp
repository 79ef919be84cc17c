// Each has the shape rule and the axis map of its plain form.
#include "runtime/ops/coded.hpp"

#include <algorithm>

#include "runtime/ops/conv_steps.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill {
namespace {

void check_weights(const TensorType& weights, const Coding& coding, const Dim& depth, int64_t columns,
                   Constraints& constraints) {
  const bool is_half = coding.code == Code::Int16;
  expect(weights.dtype == DType::I32, "coded weights cannot be ", weights);
  expect(coding.block > 0 && coding.block <= (is_half ? int16_block : any_size.max) && coding.block % 8 == 0,
         "a block cannot have ", coding.block, " rows");
  expect(!(is_half || coding.code == Code::Palette4) || (!coding.has_zero_points && coding.zero_point == 0),
         "these codes have no zero point");
  constraints.at_least(depth, 1, "the depth of the product");
  constraints.equal(
      weights.shape,
      {ceil_div(Dim(columns), panel_width), ceil_div(depth, coding.block), coding.block_lines(), panel_width},
      "the coded weights");
}

std::vector<TensorType> with_weights(Types inputs, Shape shape) {
  std::vector<TensorType> plain(inputs.begin(), inputs.end());
  plain[1] = {DType::F32, std::move(shape)};
  return plain;
}

std::vector<TensorType> plain_types(const CodedMatMul& op, Types inputs) {
  return with_weights(inputs, {inputs[0].shape.back(), op.columns});
}

Dim depth_of(const CodedConv& op) {
  Dim depth = op.channels;
  for (const Window& window : op.windows) depth = depth * window.size;
  return depth;
}

std::vector<TensorType> plain_types(const CodedConv& op, Types inputs) {
  return with_weights(inputs, {op.groups, depth_of(op), op.columns / op.groups});
}

Conv plain(const CodedConv& op) { return {op.windows, false, op.epilogue}; }

Arrangement for_codes(Arrangement arrangement, const Coding& coding, int depth_axis, Types inputs,
                      std::span<const Layout> layouts) {
  arrangement.need_row_major(1, inputs, layouts);
  const bool is_copied = std::ranges::any_of(arrangement.copies, [](const auto& copy) { return copy.first == 0; });
  if (coding.code == Code::Int16 && !is_copied) arrangement.need_unit_stride(0, depth_axis, inputs, layouts);
  return arrangement;
}

}  // namespace

Results CodedMatMul::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 2, SIZE_MAX);
  expect(inputs[0].rank() >= 2, name, " cannot take ", inputs[0]);
  check_weights(inputs[1], coding, inputs[0].shape.back(), columns, constraints);
  return MatMul{epilogue}.infer(plain_types(*this, inputs), constraints);
}

// The columns are an attribute, so no part of them can be computed alone.
AxisMap CodedMatMul::reads(Types inputs, int axis) const {
  return axis + 1 == inputs[0].rank() ? AxisMap(inputs.size()) : MatMul{}.reads(plain_types(*this, inputs), axis);
}

Arrangement CodedMatMul::arrange(Types inputs, std::span<const Layout> layouts) const {
  return for_codes(MatMul{}.arrange(plain_types(*this, inputs), layouts), coding, inputs[0].rank() - 1, inputs,
                   layouts);
}

std::unique_ptr<Step> CodedMatMul::make_step(StepSetup& setup) const {
  expect(setup.weight(1), "coded weights must be constant");
  return make_matmul_step(epilogue, coding, setup);
}

Results CodedConv::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 2, SIZE_MAX);
  expect(groups > 0 && columns / groups > panel_width &&
             (groups == 1 || (columns % groups == 0 && columns / groups % panel_width == 0)),
         name, " cannot have ", columns, " outputs in ", groups, " groups");
  check_weights(inputs[1], coding, depth_of(*this), columns, constraints);
  return plain(*this).infer(plain_types(*this, inputs), constraints);
}

AxisMap CodedConv::reads(Types inputs, int axis) const {
  return axis == 1 ? AxisMap(inputs.size()) : plain(*this).reads(plain_types(*this, inputs), axis);
}

Arrangement CodedConv::arrange(Types inputs, std::span<const Layout> layouts) const {
  return for_codes(plain(*this).arrange(plain_types(*this, inputs), layouts), coding, 1, inputs, layouts);
}

std::unique_ptr<Step> CodedConv::make_step(StepSetup& setup) const {
  expect(setup.weight(1), "coded weights must be constant");
  return make_dense_conv(plain(*this), {depth_of(*this).value(), columns / groups, coding}, groups, setup);
}

}  // namespace gmill
