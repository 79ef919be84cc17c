#include "runtime/ir/op.hpp"

namespace gmill {

void Arrangement::need_row_major(int input, Types inputs, std::span<const Layout> layouts) {
  const auto& [dtype, shape, storage] = inputs[input];
  if (storage == Storage::Strided && !same_strides(shape, layouts[input], dense(shape, {})))
    copies.push_back({input, {}});
}

void Arrangement::need_unit_stride(int input, int axis, Types inputs, std::span<const Layout> layouts) {
  const Shape& shape = inputs[input].shape;
  if (shape[axis] == 1 || layouts[input].strides[axis] == 1) return;
  copies.emplace_back(input, moved_inside(order_of(shape, layouts[input]), {axis}));
}

Arrangement row_major_arrangement(Types inputs, std::span<const Layout> layouts) {
  Arrangement arrangement;
  for (int i = 0; i < std::ssize(inputs); ++i) arrangement.need_row_major(i, inputs, layouts);
  return arrangement;
}

void expect_inputs(std::string_view op, Types inputs, size_t least, size_t most) {
  expect(least <= inputs.size() && inputs.size() <= most, op, " cannot take ", inputs.size(), " inputs");
}

void expect_float32(std::string_view op, Types inputs) {
  for (const TensorType& input : inputs) expect(input.dtype == DType::F32, op, " takes float32, not ", input.dtype);
}

void expect_axis(std::string_view op, int axis, int rank) {
  expect(axis >= 0 && axis < rank, op, " cannot work along axis ", axis, " of a tensor of rank ", rank);
}

Dim window_count(const Window& window, const Dim& size, Constraints& constraints) {
  // Any product of two of these fits in 64 bits.
  constexpr int64_t limit = any_size.max;
  for (const int64_t number : {window.size, window.stride, window.dilation}) {
    expect(number >= 1 && number <= limit, "a window cannot have a size, stride or dilation of ", number);
  }
  expect(window.span() <= limit, "a window cannot span ", window.span(), " elements");
  constraints.at_least(window.before, 0, "the padding");
  constraints.at_least(window.after, 0, "the padding");
  const Dim padded = size + window.before + window.after;
  constraints.at_least(padded, window.span() - window.stride, "the padded size of the input");
  return floor_div(padded - window.span(), window.stride) + 1;
}

}  // namespace gmill
