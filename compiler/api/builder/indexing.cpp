// Reading and writing parts of tensors.
#include "compiler/lower/indexing.hpp"

#include <algorithm>

#include "compiler/api/builder/handles.hpp"
#include "compiler/lower/shaping.hpp"

using namespace gmill;
using namespace gmill::building;
using namespace gmill::lower;

namespace {

int64_t clamped(int64_t bound) { return std::clamp(bound, -any_size.max, any_size.max); }

Dim position_of(Tensor x, int axis, int64_t index) {
  Constraints& constraints = x.builder().constraints();
  constraints.at_least(x.size(axis), index < 0 ? -clamped(index) : clamped(index) + 1,
                       cat("the size of the axis with index ", index));
  return index < 0 ? x.size(axis) + index : index;
}

// It keeps the axis of an index.
Tensor part_of(Tensor x, int axis, const gmill_range& range) {
  if (range.is_index) return slice(x, axis, position_of(x, axis, range.start), 1);
  demand(range.step != 0, "a step is 0");
  // Unlike slice_between, Python leaves nothing of a backward slice that starts before the axis does.
  const Tensor part = slice_between(x, axis, clamped(range.start), clamped(range.stop), clamped(range.step));
  if (range.step > 0 || range.start >= -1) return part;
  return slice(part, axis, 0, part.size(axis) * is_less(-1, x.size(axis) + clamped(range.start)));
}

// x, with `part` in the place of part_of(x, axis, range).
Tensor with_part(Tensor x, int axis, const gmill_range& range, Tensor part) {
  if (range.is_index || range.step == 1) {
    Shape starts(axis + 1);
    starts[axis] =
        range.is_index ? position_of(x, axis, range.start) : slice_between(x, axis, 0, clamped(range.start)).size(axis);
    return assign(x, starts, part);
  }
  const Tensor places = part_of(iota(x.builder(), x.size(axis)), 0, range);
  return scatter_slices(x, places, part, axis, Combine::Replace);
}

Axes index_axes(std::span<const gmill_range> ranges) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(ranges); ++axis)
    if (ranges[axis].is_index) axes.push_back(axis);
  return axes;
}

Tensor written(Tensor x, std::span<const gmill_range> ranges, Tensor elements, int axis = 0) {
  if (axis == std::ssize(ranges)) return unsqueeze(elements, index_axes(ranges));
  return with_part(x, axis, ranges[axis], written(part_of(x, axis, ranges[axis]), ranges, elements, axis + 1));
}

void write(gmill_builder& b, gmill_value& target, Tensor elements) {
  if (target.base) return write(b, *target.base, written(b.read(target.base), target.ranges, elements));
  demand(target.read_only.empty(), "the input '", target.read_only, "' cannot be written to unless it is in-out");
  // The parts add up to the same sizes, but not always provably.
  target.tensor = reshape(elements, target.tensor.shape());
}

int indexed_axis(gmill_indexing kind, Tensor x, int64_t axis) {
  demand(kind != GMILL_INDEXING_ND || axis == 0, "coordinates start at axis 0, not ", axis);
  return resolve_axis(axis, x.rank());
}

Tensor scattered(gmill_indexing kind, Tensor x, Tensor indices, int axis, Tensor updates, Combine combine) {
  switch (kind) {
    case GMILL_INDEXING_SLICES: return scatter_slices(x, indices, updates, axis, combine);
    case GMILL_INDEXING_ALONG_AXIS: return scatter_elements(x, indices, updates, axis, combine);
    case GMILL_INDEXING_ND: return scatter_nd(x, indices, updates, combine);
  }
  unknown_kind(kind);
}

}  // namespace

Tensor building::sliced(Tensor x, std::span<const gmill_range> ranges) {
  demand(std::ssize(ranges) <= x.rank(), ranges.size(), " ranges are too many for the shape ", x.shape());
  for (int axis = 0; axis < std::ssize(ranges); ++axis) x = part_of(x, axis, ranges[axis]);
  return squeeze(x, index_axes(ranges));
}

gmill_status gmill_builder_slice(gmill_builder* builder, gmill_value* x, size_t count, const gmill_range* ranges,
                                 gmill_value** result) {
  return attempt(builder, "slice", [&](gmill_builder& b) {
    required(result, "result") = nullptr;
    const std::span given = required_array(ranges, count, "ranges");
    sliced(b.read(x), given);  // Faults show now, not at the first use.
    *result = &b.values.emplace_back(gmill_value{.owner = &b, .base = x, .ranges = {given.begin(), given.end()}});
  });
}

gmill_status gmill_builder_assign(gmill_builder* builder, gmill_value* target, const gmill_value* source) {
  return attempt(builder, "assign", [&](gmill_builder& b) {
    const Tensor old = b.read(target, "target");
    write(b, *target, broadcast_to(b.read_like(source, "source", old), old.shape()));
  });
}

gmill_status gmill_builder_gather(gmill_builder* builder, gmill_indexing kind, const gmill_value* x,
                                  const gmill_value* indices, int64_t axis, gmill_value** result) {
  return build(builder, "gather", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x), places = b.read_integers(indices, "indices");
    const int line = indexed_axis(kind, input, axis);
    switch (kind) {
      case GMILL_INDEXING_SLICES: return gather(input, places, line);
      case GMILL_INDEXING_ALONG_AXIS: return gather_elements(input, places, line);
      case GMILL_INDEXING_ND: return gather_nd(input, places, 0);
    }
    unknown_kind(kind);
  });
}

gmill_status gmill_builder_scatter(gmill_builder* builder, gmill_indexing kind, const gmill_value* x,
                                   const gmill_value* indices, int64_t axis, const gmill_value* updates,
                                   gmill_scatter_mode mode, gmill_value** result) {
  return build(builder, "scatter", result, [&](gmill_builder& b) {
    const Tensor input = b.read(x), places = b.read_integers(indices, "indices");
    const Tensor given = b.read_like(updates, "updates", input);
    const auto scatter = [&](Tensor into, Tensor elements, Combine combine) {
      return scattered(kind, into, places, indexed_axis(kind, input, axis), elements, combine);
    };
    switch (mode) {
      case GMILL_SCATTER_UPDATE: return scatter(input, given, Combine::Replace);
      case GMILL_SCATTER_ADD: return scatter(input, given, Combine::Add);
      case GMILL_SCATTER_SUBTRACT: return scatter(input, given, Combine::Subtract);
      case GMILL_SCATTER_MULTIPLY: return scatter(input, given, Combine::Multiply);
      case GMILL_SCATTER_DIVIDE: return scatter(input, given, Combine::Divide);
      case GMILL_SCATTER_MIN: return scatter(input, given, Combine::Min);
      case GMILL_SCATTER_MAX: return scatter(input, given, Combine::Max);
    }
    unknown_kind(mode);
  });
}
