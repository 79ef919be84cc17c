// Rearranging tensors. Axes here are never negative, and sizes are exact: importers resolve their formats' shorthands.
#pragma once

#include "compiler/builder/builder.hpp"

namespace gmill {

Tensor reshape(Tensor x, const Shape& shape);
// Axis i of the result is axis order[i] of x.
Tensor permute(Tensor x, const Axes& order);
// `size` elements along `axis`, from `start` on.
Tensor slice(Tensor x, int axis, const Dim& start, const Dim& size, const Dim& step = 1);
// One position along `axis`, which is dropped.
Tensor index(Tensor x, int axis, const Dim& position);
Tensor flip(Tensor x, int axis);
Tensor squeeze(Tensor x, const Axes& axes);
// `axes` are those of the result.
Tensor unsqueeze(Tensor x, const Axes& axes);
Tensor broadcast_to(Tensor x, const Shape& shape);
Tensor concat(const Tensors& parts, int axis);

enum class PadMode : std::uint8_t { Constant, Edge, Reflect, Wrap };
// A negative amount crops. `fill` is a scalar, and defaults to zero.
Tensor pad(Tensor x, int axis, const Dim& before, const Dim& after, PadMode mode = PadMode::Constant, Tensor fill = {});

// int64 [length], counting from 0.
Tensor iota(Builder& builder, const Dim& length);
// x with `axis` replaced by the axes of `indices`.
Tensor gather(Tensor x, Tensor indices, int axis);

}  // namespace gmill
