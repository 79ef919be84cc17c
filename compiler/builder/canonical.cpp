#include "compiler/builder/canonical.hpp"

#include <algorithm>

#include "compiler/builder/affine.hpp"
#include "compiler/builder/constants.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {
namespace {

// An axis that goes nowhere has no source.
View normalised(View view) {
  for (ViewAxis& axis : view.axes)
    if (axis.source < 0 || axis.size == 1 || axis.step == 0) axis = {axis.size};
  return view;
}

View composed(const View& first, const View& second) {
  View view{first.starts, {}};
  for (size_t i = 0; i < first.axes.size(); ++i)
    if (const ViewAxis& axis = first.axes[i]; axis.source >= 0)
      view.starts[axis.source] = view.starts[axis.source] + second.starts[i] * axis.step;
  for (const ViewAxis& axis : second.axes) {
    const ViewAxis through = axis.source < 0 ? ViewAxis{} : first.axes[axis.source];
    view.axes.push_back({axis.size, through.source, through.step * axis.step});
  }
  return view;
}

// The view that reshapes `from` to `to`, if they differ only in axes of size 1.
std::optional<View> unit_axis_view(const Shape& from, const Shape& to) {
  View view{Shape(from.size()), {}};
  const auto next_long_axis = [&](auto start) {
    return std::find_if(start, from.end(), [](auto& n) { return n != 1; });
  };
  auto source = next_long_axis(from.begin());
  for (const Dim& size : to) {
    view.axes.push_back({size});
    if (size == 1) continue;
    if (source == from.end() || *source != size) return std::nullopt;
    view.axes.back().source = static_cast<int>(source - from.begin());
    source = next_long_axis(source + 1);
  }
  return source == from.end() ? std::optional(view) : std::nullopt;
}

Tensor canonical_view(const View& view, Tensor x, const Shape& shape) {
  if (const View normal = normalised(view); normal != view) return emit(normal, {x});
  if (unit_axis_view(x.shape(), shape) == view) {
    if (shape == x.shape()) return x;
    if (const auto inner = producer<Reshape>(x)) return reshape(inner.inputs[0], shape);
  }
  if (const auto inner = producer<View>(x)) return emit(composed(*inner.op, view), inner.inputs);
  return {};
}

Tensor canonical_reshape(Tensor x, const Shape& shape) {
  if (const auto inner = producer<Reshape>(x)) return reshape(inner.inputs[0], shape);
  if (const std::optional<View> view = unit_axis_view(x.shape(), shape)) return emit(*view, {x});
  const auto inner = producer<View>(x);
  if (!inner) return {};
  if (unit_axis_view(inner.inputs[0].shape(), x.shape()) == *inner.op) return reshape(inner.inputs[0], shape);
  const Tensor fill = repeated_element(x);
  return fill ? broadcast_to(fill, shape) : Tensor();
}

Tensor canonical_concat(const Concat& op, const Tensors& parts) {
  Tensors filled = parts;
  std::erase_if(filled, [&](Tensor part) { return part.size(op.axis) == 0; });
  if (filled.size() <= 1) return filled.empty() ? parts[0] : filled[0];
  return filled.size() < parts.size() ? emit(op, filled) : Tensor();
}

Tensor canonical_gather(const Gather& op, Tensor x, Tensor indices) {
  const std::optional<Affine> affine = as_affine(indices);
  if (!affine) return {};
  const bool from_start = proves_at_most(0, affine->lowest(indices.shape()));
  if (!from_start && !proves_at_most(affine->highest(indices.shape()), -1)) return {};
  View view = View::identity(x.shape());
  view.starts[op.axis] = from_start ? affine->start : affine->start + x.size(op.axis);
  view.axes.erase(view.axes.begin() + op.axis);
  for (int axis = 0; axis < indices.rank(); ++axis)
    view.axes.insert(view.axes.begin() + op.axis + axis, {indices.size(axis), op.axis, affine->steps[axis]});
  return emit(view, {x});
}

Tensor canonical_reduce(Reduce op, Tensor x) {
  const size_t dropped = std::erase_if(op.axes, [&](int axis) { return x.size(axis) == 1; });
  if (op.axes.empty()) return x;
  return dropped > 0 ? emit(op, {x}) : Tensor();
}

// x with each of its repeats cut down to one, for a reader that broadcasts.
Tensor without_repeats(Tensor x) {
  if (const Tensor element = repeated_element(x)) return element;
  const auto view = producer<View>(x);
  if (!view) return x;
  View once = *view.op;
  for (ViewAxis& axis : once.axes)
    if (axis.source < 0 && axis.size != 0) axis.size = 1;
  return once == *view.op ? x : emit(once, view.inputs);
}

// Computes each distinct element once, and repeats the results.
Tensor canonical_map(const Map& op, const Tensors& inputs, const Shape& shape) {
  const Program& program = op.program;
  const bool copies = program.empty() || (program.size() == 1 && program[0].opcode == Opcode::Cast &&
                                          program[0].type == inputs[0].dtype());
  if (copies && inputs.size() == 1) return inputs[0];

  Tensors distinct(inputs.size());
  std::ranges::transform(inputs, distinct.begin(), without_repeats);
  if (distinct == inputs) return {};
  Shape computed;
  for (const Tensor input : distinct) computed = input.builder().constraints().broadcast(computed, input.shape());
  // Repeating an axis that only may be 1 would take a stride that is not known.
  for (size_t back = 1; back <= computed.size(); ++back)
    if (const Dim& size = computed[computed.size() - back]; size != 1 && size != shape[shape.size() - back]) return {};
  return broadcast_to(emit(op, distinct), shape);
}

}  // namespace

Tensor canonical_form(const Op& op, const Tensors& inputs, const Shape& shape) {
  if (const auto* view = op.as<View>()) return canonical_view(*view, inputs[0], shape);
  if (op.as<Reshape>()) return canonical_reshape(inputs[0], shape);
  if (const auto* concat = op.as<Concat>()) return canonical_concat(*concat, inputs);
  if (const auto* gather = op.as<Gather>()) return canonical_gather(*gather, inputs[0], inputs[1]);
  if (const auto* reduce = op.as<Reduce>()) return canonical_reduce(*reduce, inputs[0]);
  if (const auto* map = op.as<Map>()) return canonical_map(*map, inputs, shape);
  return {};
}

}  // namespace gmill
