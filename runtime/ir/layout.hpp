// Where the elements of a value lie within its buffer.
#pragma once

#include <optional>
#include <vector>

#include "runtime/ir/tensor_type.hpp"

namespace gmill {

// Axes, from the outermost in memory to the innermost.
using Order = std::vector<int>;

// In elements. The stride of an axis of size 1 means nothing.
struct Layout {
  Dim offset;
  Shape strides;
};

Order row_major(int rank);
// The same order, but for `inner`, which come last.
Order moved_inside(Order order, const Axes& inner);
inline Order with_inner(int rank, const Axes& inner) { return moved_inside(row_major(rank), inner); }
// Broadcast axes and those of size 1 stay next to their neighbours.
Order order_of(const Shape& shape, const Layout& layout);
Layout dense(const Shape& shape, const Order& order);

// The axis longer than 1 that has unit stride, or -1.
int unit_axis(const Shape& shape, const Layout& layout);
bool same_strides(const Shape& shape, const Layout& a, const Layout& b);
// The one stride that walks `axes` in the order given, if there is one.
std::optional<Dim> merged_stride(const Shape& shape, const Layout& layout, const Axes& axes);

// The same elements under another shape, if strides can express it.
std::optional<Layout> reshaped(const Shape& from, const Layout& layout, const Shape& to);
// The order nearest to the present one in which a dense copy can be reshaped.
Order order_for_reshape(const Shape& from, const Layout& layout, const Shape& to);

}  // namespace gmill
