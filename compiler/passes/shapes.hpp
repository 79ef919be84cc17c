// Reasoning about shapes and views that several rules share.
#pragma once

#include "compiler/builder/builder.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {

// An operand that broadcasts to `shape`, with just the sizes of `axes`. Absent if it varies along any other axis.
Tensor on_axes(Tensor operand, const Shape& shape, const Axes& axes);

// Some positions along an axis.
struct Interval {
  Dim start, size;

  Dim end() const { return start + size; }
  bool operator==(const Interval&) const = default;
};

using Box = std::vector<Interval>;

// What a view reads of one axis of its input, if that can be said.
std::optional<Interval> footprint(const View& view, int source);

struct Parts {
  int axis;
  Tensors tensors;
  Tensor joined;  // The Concat that they came from.
};

// The parts of x, if it is a Concat or a view that keeps the joined axis whole.
std::optional<Parts> parts_of(Tensor x);

// Whether x is the result of an operator that has an epilogue.
bool is_product(Tensor x);
bool is_integer_product(Tensor x);
// Whether it is a variable MatMul or Conv that has no epilogue yet.
bool is_bare_product(Tensor x);
// Whether it is a bare product with constant weights.
bool has_constant_weights(Tensor x);
// The axis of a product's result that the last axis of its weights makes.
int channel_axis(const Op& product, int rank);

// Whether it moves one position at a time, and has no padding.
bool is_sliding(const Window& window);
// Whether each position reads only its own.
bool is_pointwise(const Window& window);

// Whether a constant is small enough to read while optimising.
bool is_readable(Tensor constant);
// Whether it is, and all of its elements pass.
bool all_elements(Tensor constant, bool (*passes)(float));

}  // namespace gmill
