#include "compiler/passes/shapes.hpp"

#include <algorithm>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/integer.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill {

Tensor on_axes(Tensor operand, const Shape& shape, const Axes& axes) {
  const int missing = static_cast<int>(shape.size()) - operand.rank();
  if (missing < 0) return {};
  Shape own, full;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Dim size = axis < missing ? 1 : operand.size(axis - missing);
    const bool listed = std::ranges::count(axes, axis) > 0;
    if (size != 1 && (!listed || size != shape[axis])) return {};
    if (!listed) continue;
    own.push_back(size);
    full.push_back(shape[axis]);
  }
  return broadcast_to(reshape(operand, own), full);
}

std::optional<Interval> footprint(const View& view, int source) {
  const auto walkers = std::ranges::count(view.axes, source, &ViewAxis::source);
  Interval read{view.starts[source], 1};
  for (const ViewAxis& axis : view.axes) {
    if (axis.source != source) continue;
    if (walkers == 1 && axis.step == 1) return Interval{read.start, axis.size};
    if (!axis.step.is_constant() || !proves_at_most(1, axis.size)) return std::nullopt;
    const Dim reach = (axis.size - 1) * std::abs(axis.step.value());
    read = {axis.step.value() < 0 ? read.start - reach : read.start, read.size + reach};
  }
  return read;
}

std::optional<Parts> parts_of(Tensor x) {
  if (const auto concat = producer<Concat>(x)) return Parts{concat->axis, concat.inputs, x};
  const auto view = producer<View>(x);
  const auto concat = view ? producer<Concat>(view.inputs[0]) : Producer<Concat>();
  if (!concat || std::ranges::count(view->axes, concat->axis, &ViewAxis::source) != 1) return std::nullopt;
  const auto walker = std::ranges::find(view->axes, ViewAxis{view.inputs[0].size(concat->axis), concat->axis});
  if (walker == view->axes.end() || view->starts[concat->axis] != 0) return std::nullopt;

  Parts parts{static_cast<int>(walker - view->axes.begin()), {}, view.inputs[0]};
  for (const Tensor part : concat.inputs) {
    View same = *view.op;
    same.axes[parts.axis].size = part.size(concat->axis);
    parts.tensors.push_back(emit(same, {part}));
  }
  return parts;
}

bool is_integer_product(Tensor x) { return producer<IntegerMatMul>(x) || producer<IntegerConv>(x); }

bool is_product(Tensor x) { return producer<MatMul>(x) || producer<Conv>(x) || is_integer_product(x); }

bool is_bare_product(Tensor x) {
  return is_product(x) && !is_integer_product(x) && op_of(x).epilogue()->empty() && !x.builder().is_constant(x);
}

bool has_constant_weights(Tensor x) { return is_bare_product(x) && x.builder().is_constant(inputs_of(x)[1]); }

int channel_axis(const Op& product, int rank) { return product.as<Conv>() ? 1 : rank - 1; }

bool is_sliding(const Window& window) { return window.stride == 1 && window.before == 0 && window.after == 0; }

bool is_pointwise(const Window& window) { return window.size == 1 && is_sliding(window); }

bool is_readable(Tensor constant) { return element_count(constant.shape()).value() <= 1 << 20; }

bool all_elements(Tensor constant, bool (*passes)(float)) {
  return is_readable(constant) && std::ranges::all_of(floats_of(constant), passes);
}

}  // namespace gmill
