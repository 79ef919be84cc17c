#include "compiler/lower/search.hpp"

#include "compiler/lower/indexing.hpp"
#include "compiler/lower/loop.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "runtime/ops/search.hpp"

namespace gmill::lower {
namespace {

Tensor ascending_order(Tensor vector) { return top_k(vector, 0, vector.size(0), false).positions; }

// A stable sort by each column in turn, from the last, leaves the rows in lexical order.
Tensor lexical_order(Tensor rows) {
  Builder& builder = rows.builder();
  if (rows.size(1) == 1) return ascending_order(squeeze(rows, {1}));
  const Tensor columns = flip(swap_axes(rows, 0, 1), 0);
  const auto sort_by_column = [&](Tensor count, const Tensors& order) -> Iteration {
    return {{gather(order[0], ascending_order(gather(slice_for(count, columns), order[0], 0)), 0)}};
  };
  return loop(builder, rows.size(1), {iota(builder, rows.size(0))}, sort_by_column).carried[0];
}

// The vector whose element places[i] is values[i], where the places are a permutation.
Tensor placed(Tensor values, Tensor places) { return scatter_at(values, {places}, values, Combine::Replace); }

}  // namespace

Ranked top_k(Tensor x, int axis, const Dim& count, bool largest) {
  const int last = x.rank() - 1;
  const Tensors best = x.builder().add(TopK{count, largest}, {move_axis(to_accumulator(x, true), axis, last)});
  return {from_accumulator(move_axis(best[0], last, axis), x.dtype(), true), move_axis(best[1], last, axis)};
}

Tensor position_of_extreme(Tensor x, int axis, bool largest, bool last) {
  if (!last) return top_k(x, axis, 1, largest).positions;
  return size_as(x.builder(), x.size(axis) - 1) - top_k(flip(x, axis), axis, 1, largest).positions;
}

Tensor true_positions(Tensor mask) {
  Builder& builder = mask.builder();
  if (const std::shared_ptr<const Weight> known = builder.evaluate(mask)) {
    std::vector<int64_t> places;
    for (int64_t i = 0; i < std::ssize(known->bytes); ++i) {
      if (known->bytes[i] != std::byte{0}) places.push_back(i);
    }
    return builder.constant(DType::I64, {std::ssize(places)}, places.data());
  }
  // Old exporters spell a range so.
  if (builder.uniform_value(mask) == 1) return iota(builder, mask.size(0));
  return builder.add(NonZero{builder.symbol("count", {0, mask.size(0).range().max})}, {mask})[0];
}

Tensor unravel(Tensor places, const Shape& shape) {
  Builder& builder = places.builder();
  if (shape.empty()) return full(builder, DType::I64, {0, places.size(0)}, 0);
  Tensors coordinates(shape.size());
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    const Tensor size = size_as(builder, shape[axis]), outer = places / size;
    coordinates[axis] = places - outer * size;
    places = outer;
  }
  coordinates[0] = places;
  return stack(coordinates, 0);
}

Distinct distinct_slices(Tensor x, int axis, bool sorted) {
  Builder& builder = x.builder();
  const Dim count = x.size(axis);
  const Tensor rows = merge_axes(move_axis(x, axis, 0), 1, x.rank()), order = lexical_order(rows);
  const Tensor place = iota(builder, count), ordered = gather(rows, order, 0);
  const Tensor repeats = squeeze(reduce(Reduction::Min, equal(ordered, gather(ordered, place - 1, 0)), {1}), {1});
  const Tensor opens = either(equal(place, 0), invert(repeats)), starts = true_positions(opens);
  const Tensor ends = slice(concat({starts, builder.from_dims({count}, {1})}, 0), 0, 1, starts.size(0));
  const Tensor inverse = placed(cumulative(Reduction::Sum, cast(opens, DType::I64), 0) - 1, order);
  const Tensor firsts = gather(order, starts, 0), counts = ends - starts;
  if (sorted) return {firsts, inverse, counts};
  const Tensor arrival = ascending_order(firsts), renumbered = placed(iota(builder, starts.size(0)), arrival);
  return {gather(firsts, arrival, 0), gather(renumbered, inverse, 0), gather(counts, arrival, 0)};
}

Tensor best_boxes(Tensor boxes, Tensor scores, const Dim& limit, Tensor overlap, Tensor least_score) {
  const Suppress op{min(limit, scores.size(-1))};
  return boxes.builder().add(op, {boxes, scores, reshape(overlap, {}), reshape(least_score, {})})[0];
}

Tensor suppress_overlaps(Tensor boxes, Tensor scores, const Dim& limit, Tensor overlap, Tensor least_score) {
  const Tensor kept = best_boxes(boxes, scores, limit, overlap, least_score);
  const Tensor flat = merge_axes(kept, 0, 3), places = true_positions(less_equal(0, flat));
  const Tensor lines = slice(unravel(places, kept.shape()), 0, 0, 2);
  return swap_axes(concat({lines, unsqueeze(gather(flat, places, 0), {0})}, 0), 0, 1);
}

Tensor nonzero(Tensor x) { return unravel(true_positions(merge_axes(cast(x, DType::Bool), 0, x.rank())), x.shape()); }

}  // namespace gmill::lower
