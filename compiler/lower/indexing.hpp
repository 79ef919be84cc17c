// Reading and writing by tensors of indices. A negative index counts from the end, and one that is out of range on its
// own axis fails the call.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// Mean counts the element that was there. For integers, it rounds down.
enum class Combine : std::uint8_t { Replace, Add, Subtract, Multiply, Divide, Min, Max, Mean };

// NumPy's x[indices[0], indices[1], ...]. The indices broadcast with each other.
Tensor gather_at(Tensor x, const Tensors& indices);
// The updates have the shape that gather_at would give.
Tensor scatter_at(Tensor x, const Tensors& indices, Tensor updates, Combine combine);
// The updates have the shape that gathering along `axis` would give.
Tensor scatter_slices(Tensor x, Tensor indices, Tensor updates, int axis, Combine combine);

// Each index replaces its own position along `axis`.
Tensor gather_elements(Tensor x, Tensor indices, int axis);
Tensor scatter_elements(Tensor x, Tensor indices, Tensor updates, int axis, Combine combine);

// The last axis of the indices holds coordinates on the leading axes of x, after those of the batch.
Tensor gather_nd(Tensor x, Tensor indices, int batch_axes);
Tensor scatter_nd(Tensor x, Tensor indices, Tensor updates, Combine combine);

// Reverses the first lengths[b] steps of each sequence b.
Tensor reverse_sequences(Tensor x, Tensor lengths, int batch_axis, int time_axis);
// Boolean, with a new `axis` of size `depth`. An index out of range matches nothing.
Tensor one_hot(Tensor indices, const Dim& depth, int axis);
// int64 [rows, columns]: each element's column less its row.
Tensor diagonal_offsets(Builder& builder, const Dim& rows, const Dim& columns);
// Zeroes the elements of matrices whose offset does not lie between the two, which may be infinite.
Tensor keep_band(Tensor x, double low, double high);
// Scalars start, start + step... short of `limit`.
Tensor arange(Tensor start, Tensor limit, Tensor step);

}  // namespace gmill::lower
