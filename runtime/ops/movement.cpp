#include "runtime/ops/movement.hpp"

#include <algorithm>
#include <map>

namespace gmill {

View View::identity(const Shape& shape) {
  View view{Shape(shape.size())};
  for (int axis = 0; axis < std::ssize(shape); ++axis) view.axes.push_back({shape[axis], axis});
  return view;
}

std::optional<View> View::inverse(const Shape& input) const {
  if (starts != Shape(input.size())) return std::nullopt;
  View undone{Shape(axes.size()), std::vector<ViewAxis>(input.size(), {1})};
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    const auto& [size, source, step] = axes[axis];
    if (size == 1) continue;
    if (source < 0 || step != 1 || undone.axes[source].source >= 0) return std::nullopt;
    undone.axes[source] = {size, axis};
  }
  return std::ranges::equal(undone.axes, input, {}, &ViewAxis::size) ? std::optional(undone) : std::nullopt;
}

Layout View::apply(const Layout& input) const {
  Layout layout{input.offset};
  for (size_t axis = 0; axis < starts.size(); ++axis)
    layout.offset = layout.offset + starts[axis] * input.strides[axis];
  for (const auto& [size, source, step] : axes) {
    layout.strides.push_back(source < 0 || size == 1 ? 0 : input.strides[source] * step);
  }
  return layout;
}

Results View::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 1, 1);
  const TensorType& x = inputs[0];
  expect(std::ssize(starts) == x.rank(), "a view of a tensor of rank ", x.rank(), " has ", starts.size(), " starts");
  Shape shape, lowest = starts, highest = starts;
  Dim is_filled = 1;
  for (const auto& [size, source, step] : axes) {
    shape.push_back(size);
    is_filled = min(is_filled, size);
    if (source == -1) continue;
    expect_axis(name, source, x.rank());
    lowest[source] = lowest[source] + (size - 1) * min(step, 0);
    highest[source] = highest[source] + (size - 1) * max(step, 0);
  }
  // An empty view reads nothing, wherever it lies.
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!proves_at_most(0, lowest[axis])) constraints.at_least(lowest[axis] * is_filled, 0, "the start of a slice");
    if (!proves_at_most(highest[axis] + 1, x.shape[axis])) {
      constraints.at_most((highest[axis] + 1) * is_filled, x.shape[axis], "the end of a slice");
    }
  }
  return {{x.dtype, shape}};
}

AxisMap View::reads(Types inputs, int axis) const {
  const auto& [size, source, step] = axes[axis];
  if (source < 0) return {{AxisRead::Shared}};
  const bool is_alone = std::ranges::count(axes, source, &ViewAxis::source) == 1;
  const bool is_whole = starts[source] == 0 && step == 1 && size == inputs[0].shape[source];
  return {is_alone && is_whole ? AxisRead{AxisRead::Pointwise, source} : AxisRead{}};
}

Results Reshape::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 1, 1);
  const Dim from = element_count(inputs[0].shape), to = element_count(shape);
  if (from != to)
    constraints.equal(from, to, cat("the element count of ", inputs[0].shape, ", reshaped to ", shape, ","));
  return {{inputs[0].dtype, shape}};
}

AxisMap Reshape::reads(Types inputs, int axis) const {
  const Shape& from = inputs[0].shape;
  const Dim before = element_count({shape.begin(), shape.begin() + axis});
  Dim passed = 1;
  for (int source = 0; source < std::ssize(from); passed = passed * from[source++]) {
    if (passed == before && from[source] == shape[axis]) return {{AxisRead::Pointwise, source}};
  }
  return AxisMap(1);
}

Results Concat::infer(Types inputs, Constraints& constraints) const {
  expect_inputs(name, inputs, 1, SIZE_MAX);
  TensorType result = inputs[0];
  expect_axis(name, axis, result.rank());
  for (const TensorType& part : inputs.subspan(1)) {
    expect(part.dtype == result.dtype && part.rank() == result.rank(), "cannot join ", inputs[0], " and ", part);
    for (int other = 0; other < result.rank(); ++other) {
      Dim& size = result.shape[other];
      if (other == axis) {
        size = size + part.shape[axis];
      } else if (size != part.shape[other]) {
        size = constraints.equal(size, part.shape[other], cat("axis ", other, " of a part to be joined"));
      }
    }
  }
  return {result};
}

AxisMap Concat::reads(Types inputs, int result_axis) const {
  return AxisMap(inputs.size(), result_axis == axis ? AxisRead{} : AxisRead{AxisRead::Pointwise, result_axis});
}

// The result lies as most of its elements already do.
Arrangement Concat::arrange(Types inputs, std::span<const Layout> layouts) const {
  std::map<int, int64_t> votes;
  size_t leader = 0;
  int64_t most = -1;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int inner = unit_axis(inputs[i].shape, layouts[i]);
    if (inner < 0) continue;
    const int64_t count = votes[inner] += std::min(inputs[i].shape[axis].typical(), any_size.max);
    if (count > most) leader = i, most = count;
  }
  return {.result = order_of(inputs[leader].shape, layouts[leader]), .flexible = true};
}

}  // namespace gmill
