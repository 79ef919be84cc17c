#include "compiler/lower/indexing.hpp"

#include <algorithm>

#include <cmath>

#include "compiler/lower/activations.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/scatter.hpp"

namespace gmill::lower {
namespace {

// The row that the indices name, once their axes of x are merged.
Tensor linear_index(Tensor x, const Tensors& indices) {
  Builder& builder = x.builder();
  expect_rank_from(x, static_cast<int>(indices.size()), "the data");
  Tensor row = builder.scalar(DType::I64, 0);
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    // Looking an index up among the axis's positions wraps it and checks it, which the merged index would not.
    const Tensor position = gather(iota(builder, x.size(axis)), indices[axis], 0);
    row = axis == 0 ? position : row * size_as(builder, x.size(axis)) + position;
  }
  return row;
}

Tensor scatter_rows(Tensor x, Tensor rows, Tensor updates, Combine combine) {
  Builder& builder = x.builder();
  if (combine == Combine::Replace) return builder.add(Scatter{}, {x, rows, updates})[0];
  if (combine == Combine::Mean) {
    const DType wide = is_float(x.dtype()) ? DType::F64 : DType::I64;
    const auto ones = [&](Tensor like) { return full(builder, wide, {like.size(0), 1}, 1); };
    const Tensor total = scatter_rows(cast(x, wide), rows, cast(updates, wide), Combine::Add);
    const Tensor count = scatter_rows(ones(x), rows, ones(updates), Combine::Add);
    return cast(is_float(wide) ? total / count : floor_divide(total, count), x.dtype());
  }
  const bool ordered = combine == Combine::Min || combine == Combine::Max;
  const Opcode opcode = combine == Combine::Add        ? Opcode::Add
                        : combine == Combine::Subtract ? Opcode::Sub
                        : combine == Combine::Multiply ? Opcode::Mul
                        : combine == Combine::Divide   ? Opcode::Div
                        : combine == Combine::Min      ? Opcode::Min
                                                       : Opcode::Max;
  const Tensors operands{to_accumulator(x, ordered), rows, to_accumulator(updates, ordered)};
  return from_accumulator(builder.add(Scatter{.combine = opcode}, operands)[0], x.dtype(), ordered);
}

Tensors element_coordinates(Tensor x, Tensor indices, int axis) {
  expect_rank(indices, x.rank(), "the indices");
  Tensors coordinates;
  for (int i = 0; i < x.rank(); ++i) {
    coordinates.push_back(i == axis ? indices : positions(x.builder(), indices.size(i), i, x.rank()));
  }
  return coordinates;
}

int coordinate_count(Tensor x, Tensor indices, int batch_axes) {
  expect_rank_from(indices, batch_axes + 1, "the indices");
  const int64_t count = fixed_size(indices.size(-1), "the last size of the indices");
  expect(batch_axes + count <= x.rank(), "indices of shape ", indices.shape(), " do not fit data of shape ", x.shape());
  return static_cast<int>(count);
}

Tensors nd_coordinates(Tensor x, Tensor indices, int batch_axes) {
  const int count = coordinate_count(x, indices, batch_axes), last = indices.rank() - 1;
  Tensors coordinates;
  for (int axis = 0; axis < batch_axes; ++axis) {
    const Dim size = x.builder().constraints().equal(indices.size(axis), x.size(axis), "the batch of the indices");
    coordinates.push_back(positions(x.builder(), size, axis, last));
  }
  for (int i = 0; i < count; ++i) coordinates.push_back(index(indices, last, i));
  return coordinates;
}

// Stays symbolic for integers that are sizes, so that it is known as soon as the shapes are.
Dim range_length(Tensor start, Tensor limit, Tensor step) {
  Builder& builder = start.builder();
  const std::optional<double> stride = builder.uniform_value(step);
  expect(stride != 0, "the step is 0");
  if (stride && is_integer(start.dtype()) && std::abs(*stride) <= any_size.max) {
    const std::optional<Shape> from = builder.known_dims(start), to = builder.known_dims(limit);
    const auto magnitude = static_cast<int64_t>(std::abs(*stride));
    if (from && to) return ceil_div(max(((*to)[0] - (*from)[0]) * (*stride < 0 ? -1 : 1), 0), Dim(magnitude));
  }
  return to_size(maximum(ceil(cast(limit - start, DType::F64) / cast(step, DType::F64)), 0));
}

}  // namespace

Tensor gather_at(Tensor x, const Tensors& indices) {
  const Tensor rows = linear_index(x, indices);
  return gather(merge_axes(x, 0, static_cast<int>(indices.size())), rows, 0);
}

Tensor scatter_at(Tensor x, const Tensors& indices, Tensor updates, Combine combine) {
  Tensor rows = linear_index(x, indices);
  const int leading = static_cast<int>(indices.size());
  const Shape row_shape = sizes_of(x, leading, x.rank());
  // Without indices, every update is for the whole of x.
  if (indices.empty()) rows = broadcast_to(rows, sizes_of(updates, 0, updates.rank() - x.rank()));
  x.builder().constraints().equal(updates.shape(), joined(rows.shape(), row_shape), "the updates");
  const Dim count = element_count(rows.shape()), width = element_count(row_shape);
  const Tensor matrix = reshape(x, {element_count(sizes_of(x, 0, leading)), width});
  return reshape(scatter_rows(matrix, reshape(rows, {count}), reshape(updates, {count, width}), combine), x.shape());
}

Tensor scatter_slices(Tensor x, Tensor indices, Tensor updates, int axis, Combine combine) {
  const int after = axis + indices.rank();
  const Shape shape = joined(joined(sizes_of(x, 0, axis), indices.shape()), sizes_of(x, axis + 1, x.rank()));
  x.builder().constraints().equal(updates.shape(), shape, "the updates");
  const Axes order = joined(joined(axis_range(axis, after), axis_range(0, axis)), axis_range(after, updates.rank()));
  return move_axis(scatter_at(move_axis(x, axis, 0), {indices}, permute(updates, order), combine), 0, axis);
}

Tensor gather_elements(Tensor x, Tensor indices, int axis) {
  expect_rank(indices, x.rank(), "the indices");
  return x.builder().add(GatherElements{axis}, {x, indices})[0];
}

Tensor scatter_elements(Tensor x, Tensor indices, Tensor updates, int axis, Combine combine) {
  return scatter_at(x, element_coordinates(x, indices, axis), updates, combine);
}

Tensor gather_nd(Tensor x, Tensor indices, int batch_axes) {
  expect(coordinate_count(x, indices, batch_axes) > 0, "the indices hold no coordinates");
  return gather_at(x, nd_coordinates(x, indices, batch_axes));
}

Tensor scatter_nd(Tensor x, Tensor indices, Tensor updates, Combine combine) {
  return scatter_at(x, nd_coordinates(x, indices, 0), updates, combine);
}

Tensor reverse_sequences(Tensor x, Tensor lengths, int batch_axis, int time_axis) {
  expect(batch_axis != time_axis && std::min(batch_axis, time_axis) >= 0 && std::max(batch_axis, time_axis) < x.rank(),
         "the batch and time must be two axes of the input");
  Builder& builder = x.builder();
  builder.constraints().equal(lengths.shape(), {x.size(batch_axis)}, "the lengths");
  const int leading = std::max(batch_axis, time_axis) + 1;
  Tensors coordinates;
  for (int axis = 0; axis < leading; ++axis) coordinates.push_back(positions(builder, x.size(axis), axis, leading));
  const Tensor time = coordinates[time_axis], length = along(cast(lengths, DType::I64), batch_axis, leading);
  // A length that is too long gives an index out of range by itself, and a negative one is made to.
  coordinates[time_axis] =
      where(less(length, 0), length - any_size.max, where(less(time, length), length - 1 - time, time));
  return gather_at(x, coordinates);
}

Tensor one_hot(Tensor indices, const Dim& depth, int axis) {
  Builder& builder = indices.builder();
  const Tensor whole = unsqueeze(cast(indices, DType::I64), {axis});
  const Tensor wrapped = where(less(whole, 0), whole + size_as(builder, depth), whole);
  return equal(wrapped, positions(builder, depth, axis, whole.rank()));
}

Tensor diagonal_offsets(Builder& builder, const Dim& rows, const Dim& columns) {
  return positions(builder, columns, 1, 2) - positions(builder, rows, 0, 2);
}

Tensor keep_band(Tensor x, double low, double high) {
  expect_rank_from(x, 2, "the input");
  const Tensor offsets = diagonal_offsets(x.builder(), x.size(-2), x.size(-1));
  const auto within = [](double offset) { return std::clamp<double>(offset, INT32_MIN, INT32_MAX); };
  return where(both(less_equal(within(low), offsets), less_equal(offsets, within(high))), x, 0);
}

Tensor arange(Tensor start, Tensor limit, Tensor step) {
  Builder& builder = start.builder();
  const DType dtype = start.dtype();
  start = widen(reshape(start, {}));
  step = widen(reshape(step, {}));
  Tensor result = cast(iota(builder, range_length(start, widen(reshape(limit, {})), step)), start.dtype());
  if (builder.uniform_value(step) != 1) result = result * step;
  if (builder.uniform_value(start) != 0) result = result + start;
  return cast(result, dtype);
}

}  // namespace gmill::lower
