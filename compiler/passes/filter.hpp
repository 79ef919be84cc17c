// A convolution, taken apart so that its taps can be rearranged.
#pragma once

#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/conv.hpp"

namespace gmill {

// Its weights have an axis for each window: [groups, taps..., channels, outputs].
struct Filter {
  Conv conv;
  Tensor x, weights;

  Tensor emitted() const {
    const Shape rows(weights.shape()), inner(rows.begin() + 1, rows.end() - 1);
    return emit(conv, {x, reshape(weights, {rows.front(), element_count(inner), rows.back()})});
  }
};

// Nothing unless y is a bare convolution with constant weights.
inline std::optional<Filter> filter_of(Tensor y) {
  const auto conv = producer<Conv>(y);
  if (!conv || !has_constant_weights(y)) return std::nullopt;
  const Tensor weights = conv.inputs[1];
  Shape shape{weights.size(0)};
  Dim channels = weights.size(1);
  for (const Window& window : conv->windows) channels = floor_div(channels, shape.emplace_back(window.size));
  shape.insert(shape.end(), {channels, weights.size(2)});
  return Filter{*conv.op, conv.inputs[0], reshape(weights, shape)};
}

}  // namespace gmill
