// Fewer and shorter Concats. Each part of one may cost a copy.
#include <algorithm>

#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"

namespace gmill::rules {
namespace {

// Appending one part at a time would otherwise take quadratic time.
constexpr size_t max_parts = 128;

// The positions that two intervals share, if their ends can be compared.
std::optional<Interval> overlap(const Interval& a, const Interval& b) {
  if (proves_at_most(a.end(), b.start) || proves_at_most(b.end(), a.start)) return Interval{};
  const Dim start = max(a.start, b.start), end = min(a.end(), b.end());
  const bool known = (start == a.start || start == b.start) && (end == a.end() || end == b.end());
  return known && proves_at_most(start, end) ? std::optional(Interval{start, end - start}) : std::nullopt;
}

}  // namespace

Tensor drop_unread_parts(const Rewriter& rewriter, Tensor y) {
  const auto view = producer<View>(y);
  const auto whole = view ? producer<Concat>(view.inputs[0]) : Producer<Concat>();
  if (!whole || whole.inputs.size() > max_parts) return {};
  const int axis = whole->axis;
  const std::optional<Interval> read = footprint(*view.op, axis);
  if (!read || read->size == view.inputs[0].size(axis)) return {};

  Tensors kept;
  Dim offset;
  for (const Tensor part : whole.inputs) {
    const std::optional<Interval> shared = overlap(*read, {offset, part.size(axis)});
    if (!shared) return {};
    if (shared->size != 0) kept.push_back(slice(part, axis, shared->start - offset, shared->size));
    offset = offset + part.size(axis);
  }
  if (kept.empty() || (kept.size() > 1 && !rewriter.is_single_use(view.inputs[0]))) return {};
  View shifted = *view.op;
  shifted.starts[axis] = shifted.starts[axis] - read->start;
  return emit(shifted, {concat(kept, axis)});
}

Tensor flatten_concat(const Rewriter& rewriter, Tensor y) {
  const auto outer = producer<Concat>(y);
  if (!outer) return {};
  Tensors flat;
  for (const Tensor part : outer.inputs) {
    // A constant part is folded whole.
    const bool may_open = rewriter.is_single_use(part) && !part.builder().is_constant(part);
    const std::optional<Parts> inner = may_open ? parts_of(part) : std::nullopt;
    if (inner && inner->axis == outer->axis && rewriter.is_single_use(inner->joined)) {
      flat.insert(flat.end(), inner->tensors.begin(), inner->tensors.end());
    } else {
      flat.push_back(part);
    }
  }
  return flat != outer.inputs && flat.size() <= max_parts ? concat(flat, outer->axis) : Tensor();
}

// A Concat along a new axis has no layout to follow, so it should be made in the order in which it is read.
Tensor rearrange_parts(const Rewriter& rewriter, Tensor y) {
  const auto view = producer<View>(y);
  if (!view || y.builder().is_constant(y) || !view->inverse(view.inputs[0].shape())) return {};
  const std::optional<Parts> parts = rewriter.is_single_use(view.inputs[0]) ? parts_of(y) : std::nullopt;
  return parts ? concat(parts->tensors, parts->axis) : Tensor();
}

}  // namespace gmill::rules
