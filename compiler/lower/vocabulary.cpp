#include "compiler/lower/vocabulary.hpp"

#include <cmath>

#include "compiler/builder/producers.hpp"
#include "compiler/lower/known.hpp"
#include "runtime/ops/bits.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::lower {
namespace {

// The vectors that were joined to make x, or else x itself.
Tensors pieces_of(Tensor x) {
  if (x.rank() != 1) return {x};
  if (opcode_of(x) == Opcode::Cast) {
    Tensors pieces = pieces_of(operands_of(x)[0]);
    for (Tensor& piece : pieces) piece = cast(piece, x.dtype());
    return pieces;
  }
  if (!producer<Concat>(x)) return {x};
  Tensors pieces;
  for (const Tensor part : inputs_of(x)) pieces = joined(pieces, pieces_of(part));
  return pieces;
}

}  // namespace

Tensor widen(Tensor x) { return x.dtype() == DType::F16 || x.dtype() == DType::BF16 ? cast(x, DType::F32) : x; }

Tensor exact_float32(Tensor x, std::string_view operation) {
  if (x.dtype() != DType::F32 && size_of(x.dtype()) > 2) {
    fail(GMILL_UNSUPPORTED, operation, " runs in float32, which would lose precision from ", x.dtype());
  }
  return cast(x, DType::F32);
}

Tensor saturate(Tensor x, DType dtype) {
  if (is_float(dtype) || size_of(dtype) >= size_of(x.dtype())) return cast(x, dtype);
  const double count = dtype == DType::Bool ? 2 : std::exp2(8 * size_of(dtype));
  const double lowest = is_signed_integer(dtype) ? -count / 2 : 0;
  return cast(clamp(x, lowest, lowest + count - 1), dtype);
}

Tensor reinterpret(Tensor x, DType dtype) {
  return cast(emit(Reinterpret{dtype == DType::Bool ? DType::U8 : dtype}, {x}), dtype);
}

Tensor full(Builder& builder, DType dtype, const Shape& shape, double value) {
  return broadcast_to(builder.scalar(dtype, value), shape);
}

Tensor size_as(Builder& builder, const Dim& size, DType dtype) { return cast(builder.from_dims({size}, {}), dtype); }

Dim to_size(Tensor x) { return x.builder().to_dims(reshape(cast(x, DType::I64), {1}), any_size)[0]; }

Shape to_sizes(Tensor x, Range range) {
  Shape sizes;
  if (element_count(x.shape()) == 0) return sizes;
  for (const Tensor piece : pieces_of(cast(x, DType::I64))) sizes = joined(sizes, x.builder().to_dims(piece, range));
  return sizes;
}

Tensors elements_of(Tensor x, int64_t count) {
  x.builder().constraints().equal(x.shape(), {count}, "the shape of a list");
  Tensors elements;
  for (const Tensor piece : is_static(x.shape()) ? pieces_of(x) : Tensors{slice(x, 0, 0, count)}) {
    for (int64_t i = 0; i < piece.size(0).value(); ++i) elements.push_back(index(piece, 0, i));
  }
  return elements;
}

Tensor along(Tensor vector, int axis, int rank) {
  Shape shape(rank, 1);
  shape[resolve_axis(axis, rank)] = element_count(vector.shape());
  return reshape(vector, shape);
}

Tensor positions(Builder& builder, const Dim& length, int axis, int rank) {
  return along(iota(builder, length), axis, rank);
}

Axes axis_range(int first, int last) {
  Axes axes;
  for (int axis = first; axis < last; ++axis) axes.push_back(axis);
  return axes;
}

Shape sizes_of(Tensor x, const Axes& axes) {
  Shape sizes;
  for (const int axis : axes) sizes.push_back(x.size(axis));
  return sizes;
}

Shape sizes_of(Tensor x, int first, int last) { return sizes_of(x, axis_range(first, last)); }

void expect_rank(Tensor x, int rank, std::string_view subject) {
  expect(x.rank() == rank, subject, " must have rank ", rank, ", but the shape is ", x.shape());
}

void expect_rank_from(Tensor x, int least, std::string_view subject) {
  expect(x.rank() >= least, subject, " must have rank ", least, " or more, but the shape is ", x.shape());
}

int64_t fixed_size(const Dim& size, std::string_view subject) {
  if (!size.is_constant()) {
    fail(GMILL_UNSUPPORTED, subject, " must be known at compile time, but is ", size, ": fix the input's shape");
  }
  return size.value();
}

}  // namespace gmill::lower
