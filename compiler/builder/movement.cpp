#include "compiler/builder/movement.hpp"

#include <algorithm>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/producers.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {
namespace {

void check_axes(const Axes& axes, int rank) {
  for (const int axis : axes) {
    expect(0 <= axis && axis < rank, "a tensor of rank ", rank, " has no axis ", axis);
    expect(std::ranges::count(axes, axis) == 1, "axis ", axis, " is listed twice");
  }
}

// The `count` elements that continue x along `axis` from the position `first`, which lies outside it.
Tensor margin(Tensor x, int axis, const Dim& first, const Dim& count, PadMode mode, bool leading) {
  const Dim size = x.size(axis);
  if (mode == PadMode::Edge) return slice(x, axis, leading ? 0 : size - 1, count, 0);
  if (mode == PadMode::Reflect && proves_at_most(count, size - 1))
    return slice(x, axis, leading ? count : size - 2, count, -1);
  if (mode == PadMode::Wrap && proves_at_most(count, size)) return slice(x, axis, leading ? size - count : 0, count);

  Builder& builder = x.builder();
  const auto number = [&](const Dim& dim) { return builder.from_dims({dim}, {}); };
  const Tensor position = iota(builder, count) + number(first);
  // A negative remainder counts from the end, as it should.
  if (mode == PadMode::Wrap) return gather(x, map(Opcode::Rem, {position, number(max(size, 1))}), axis);
  const Tensor period = number(max(2 * size - 2, 1));
  const Tensor phase = map(Opcode::Rem, {map(Opcode::Abs, {position}), period});
  return gather(x, map(Opcode::Min, {phase, period - phase}), axis);
}

}  // namespace

Tensor reshape(Tensor x, const Shape& shape) { return emit(Reshape{shape}, {x}); }

Tensor permute(Tensor x, const Axes& order) {
  expect(std::ssize(order) == x.rank(), "the order ", order, " does not suit a tensor of rank ", x.rank());
  check_axes(order, x.rank());
  View view{Shape(x.rank()), {}};
  for (const int axis : order) view.axes.push_back({x.size(axis), axis});
  return emit(view, {x});
}

Tensor slice(Tensor x, int axis, const Dim& start, const Dim& size, const Dim& step) {
  check_axes({axis}, x.rank());
  View view = View::identity(x.shape());
  view.starts[axis] = start;
  view.axes[axis] = {size, axis, step};
  return emit(view, {x});
}

Tensor index(Tensor x, int axis, const Dim& position) { return squeeze(slice(x, axis, position, 1), {axis}); }

Tensor flip(Tensor x, int axis) { return slice(x, axis, x.size(axis) - 1, x.size(axis), -1); }

Tensor squeeze(Tensor x, const Axes& axes) {
  check_axes(axes, x.rank());
  View view{Shape(x.rank()), {}};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      view.axes.push_back({x.size(axis), axis});
    } else {
      x.builder().constraints().equal(x.size(axis), 1, "the size of an axis that is dropped");
    }
  }
  return emit(view, {x});
}

Tensor unsqueeze(Tensor x, const Axes& axes) {
  const int rank = x.rank() + static_cast<int>(axes.size());
  check_axes(axes, rank);
  Shape shape;
  for (int axis = 0, source = 0; axis < rank; ++axis)
    shape.push_back(std::ranges::count(axes, axis) > 0 ? 1 : x.size(source++));
  return reshape(x, shape);
}

Tensor broadcast_to(Tensor x, const Shape& shape) {
  if (x.shape() == shape) return x;
  x.builder().constraints().broadcasts_to(x.shape(), shape, "the size of an axis that is broadcast");
  View view{Shape(x.rank()), {}};
  int source = x.rank() - static_cast<int>(shape.size());
  for (const Dim& size : shape) {
    if (source < 0) {
      view.axes.push_back({size});
    } else {
      view.axes.push_back({size, source, x.size(source) == size ? 1 : is_less(1, x.size(source))});
    }
    ++source;
  }
  return emit(view, {x});
}

Tensor concat(const Tensors& parts, int axis) {
  expect(!parts.empty(), "there is nothing to join");
  return emit(Concat{axis}, parts);
}

Tensor pad(Tensor x, int axis, const Dim& before, const Dim& after, PadMode mode, Tensor fill) {
  const Dim leading = max(before, 0), trailing = max(after, 0);
  // A crop may reach into the filling at the other end.
  if (mode == PadMode::Constant && (before.constant() < 0 || after.constant() < 0) && is_static({before, after}))
    return slice(pad(x, axis, leading, trailing, mode, fill), axis, leading - before, x.size(axis) + before + after);
  const Tensor kept = slice(x, axis, leading - before, x.size(axis) + (before - leading) + (after - trailing));
  const auto side = [&](const Dim& first, const Dim& count, bool is_leading) {
    if (mode != PadMode::Constant) return margin(kept, axis, first, count, mode, is_leading);
    Shape shape = kept.shape();
    shape[axis] = count;
    return broadcast_to(fill ? reshape(fill, {}) : x.builder().scalar(x.dtype(), 0), shape);
  };
  Tensors parts{kept};
  if (leading != 0) parts.insert(parts.begin(), side(-leading, leading, true));
  if (trailing != 0) parts.push_back(side(kept.size(axis), trailing, false));
  return concat(parts, axis);
}

Tensor iota(Builder& builder, const Dim& length) { return builder.add(Iota{length}, {})[0]; }

Tensor gather(Tensor x, Tensor indices, int axis) { return emit(Gather{axis}, {x, indices}); }

}  // namespace gmill
