// Assignment to a slice, which exporters spell as a Scatter with an index for every element.
#include <algorithm>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/scatter.hpp"

namespace gmill::rules {
namespace {

// The first sizes of `shape` that multiply to `rows`. Empty if there are none.
std::vector<int64_t> leading_sizes(const Shape& shape, int64_t rows) {
  std::vector<int64_t> sizes;
  int64_t product = 1;
  for (const Dim& size : shape) {
    if (!size.is_constant()) break;
    product *= sizes.emplace_back(size.value());
    if (product == rows) return sizes;
  }
  return {};
}

// The box that `positions` list in row-major order, if they do.
std::optional<Box> box_of(const std::vector<int64_t>& positions, const std::vector<int64_t>& sizes) {
  Box box(sizes.size());
  int64_t stride = 1, block = 1;
  for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) {
    const int64_t first = positions.front() / stride % sizes[axis], last = positions.back() / stride % sizes[axis];
    const int64_t end = block * (last - first + 1);
    if (last < first || end > std::ssize(positions)) return std::nullopt;
    for (int64_t i = block; i < end; ++i)
      if (positions[i] != positions[i - block] + stride) return std::nullopt;
    box[axis] = {first, last - first + 1};
    block = end;
  }
  return block == std::ssize(positions) ? std::optional(box) : std::nullopt;
}

Tensor pasted(Tensor x, const Box& box, Tensor updates, Opcode combine, int axis = 0) {
  if (axis == std::ssize(box)) {
    const Tensor patch = reshape(updates, x.shape());
    return combine == Opcode::Select ? patch : map(combine, {x, patch});
  }
  const Interval& middle = box[axis];
  return concat({slice(x, axis, 0, middle.start),
                 pasted(slice(x, axis, middle.start, middle.size), box, updates, combine, axis + 1),
                 slice(x, axis, middle.end(), x.size(axis) - middle.end())},
                axis);
}

}  // namespace

// A series of these then collapses into one Concat, in which each element is written once.
Tensor scatter_as_concat(const Rewriter& /*rewriter*/, Tensor y) {
  const auto scatter = producer<Scatter>(y);
  if (!scatter || is_constant(y) || !is_constant(scatter.inputs[1]) || !y.size(0).is_constant()) return {};
  const int64_t rows = y.size(0).value();
  std::vector<int64_t> positions = integers_of(scatter.inputs[1]);
  if (positions.empty()) return scatter.inputs[0];
  for (int64_t& position : positions) {
    if (position < -rows || position >= rows) return {};
    if (position < 0) position += rows;
  }

  Tensors candidates = producer<Reshape>(scatter.inputs[0]).inputs;
  candidates.push_back(scatter.inputs[0]);
  for (const Tensor x : candidates) {
    const std::vector<int64_t> sizes = leading_sizes(x.shape(), rows);
    if (const std::optional<Box> box = sizes.empty() ? std::nullopt : box_of(positions, sizes))
      return reshape(pasted(x, *box, scatter.inputs[2], scatter->combine), y.shape());
  }
  return {};
}

}  // namespace gmill::rules
