#include "runtime/ir/layout.hpp"

#include <algorithm>
#include <numeric>

namespace gmill {
namespace {

// Axes on each side of a reshape that hold the same elements. Those of size 1 are left out.
struct Group {
  Axes from, to;
};

Axes long_axes(const Shape& shape) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  return axes;
}

// The finest grouping that can be proved. Whatever cannot be matched forms the last group.
std::vector<Group> reshape_groups(const Shape& from, const Shape& to) {
  const Axes left = long_axes(from), right = long_axes(to);
  std::vector<Group> groups;
  size_t i = 0, j = 0;
  while (i < left.size() || j < right.size()) {
    Group& group = groups.emplace_back();
    Dim taken = 1, given = 1;
    do {
      if (j == right.size() || (i < left.size() && taken.typical() <= given.typical())) {
        taken = taken * from[group.from.emplace_back(left[i++])];
      } else {
        given = given * to[group.to.emplace_back(right[j++])];
      }
    } while (taken != given && (i < left.size() || j < right.size()));
  }
  return groups;
}

}  // namespace

Order row_major(int rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order moved_inside(Order order, const Axes& inner) {
  std::erase_if(order, [&](int axis) { return std::ranges::count(inner, axis) != 0; });
  order.insert(order.end(), inner.begin(), inner.end());
  return order;
}

Order order_of(const Shape& shape, const Layout& layout) {
  std::vector<int64_t> distance(shape.size());
  int64_t previous = Range::unlimited;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && layout.strides[axis] != 0)
      previous = std::abs(std::max(layout.strides[axis].typical(), -Range::unlimited));
    distance[axis] = previous;
  }
  Order order = row_major(static_cast<int>(shape.size()));
  std::ranges::stable_sort(order, [&](int a, int b) { return distance[a] > distance[b]; });
  return order;
}

Layout dense(const Shape& shape, const Order& order) {
  Layout layout{0, Shape(shape.size())};
  Dim stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    const size_t axis = order.empty() ? i : order[i];
    layout.strides[axis] = stride;
    stride = stride * shape[axis];
  }
  return layout;
}

int unit_axis(const Shape& shape, const Layout& layout) {
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    if (shape[axis] != 1 && layout.strides[axis] == 1) return axis;
  }
  return -1;
}

bool same_strides(const Shape& shape, const Layout& a, const Layout& b) {
  return std::ranges::all_of(long_axes(shape), [&](int axis) { return a.strides[axis] == b.strides[axis]; });
}

std::optional<Dim> merged_stride(const Shape& shape, const Layout& layout, const Axes& axes) {
  std::optional<Dim> stride;
  Dim count = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (shape[*axis] == 1) continue;
    if (!stride) stride = layout.strides[*axis];
    if (layout.strides[*axis] != *stride * count) return std::nullopt;
    count = count * shape[*axis];
  }
  return stride.value_or(1);
}

std::optional<Layout> reshaped(const Shape& from, const Layout& layout, const Shape& to) {
  Layout result{layout.offset, Shape(to.size())};
  for (const Group& group : reshape_groups(from, to)) {
    std::optional<Dim> stride = merged_stride(from, layout, group.from);
    if (!stride) return std::nullopt;
    for (auto axis = group.to.rbegin(); axis != group.to.rend(); ++axis) {
      result.strides[*axis] = *stride;
      stride = *stride * to[*axis];
    }
  }
  return result;
}

Order order_for_reshape(const Shape& from, const Layout& layout, const Shape& to) {
  const Order present = order_of(from, layout);
  const auto innermost_place = [&](const Group& group) {
    std::ptrdiff_t place = 0;
    for (const int axis : group.from) place = std::max(place, std::ranges::find(present, axis) - present.begin());
    return place;
  };
  std::vector<Group> groups = reshape_groups(from, to);
  std::ranges::stable_sort(groups, {}, innermost_place);
  Axes axes;
  for (const Group& group : groups) axes.insert(axes.end(), group.from.begin(), group.from.end());
  return with_inner(static_cast<int>(from.size()), axes);
}

}  // namespace gmill
