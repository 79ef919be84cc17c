// Slices, gathers and scatters.
#include "compiler/lower/indexing.hpp"

#include <algorithm>

#include "compiler/coreml/ops/operations.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::ops {
namespace {

Tensor from_front(Tensor position, const Dim& length) {
  return where(less(position, 0), position + size_as(position.builder(), length, position.dtype()), position);
}

// One axis of `x[begin:end:step]`. The bounds are scalars, so that only those which matter become sizes.
struct Cut {
  Tensor begin, end;
  int64_t step = 1;
  bool drops_axis = false;
};

std::vector<Cut> read_cuts(const Call& n) {
  const int rank = n.x().rank();
  const Tensors begins = elements_of(cast(n["begin"], DType::I32), rank);
  const Tensors ends = elements_of(cast(n["end"], DType::I32), rank);
  const Integers steps = n.has("stride") ? n.integers("stride", rank, -any_size.max) : Integers(rank, 1);
  const Integers no_begin = n.integers("begin_mask", rank, 0), no_end = n.integers("end_mask", rank, 0);
  const Integers dropped = n.integers("squeeze_mask", rank, 0);
  const auto number = [&](int64_t value) { return size_as(n.builder(), value, DType::I32); };
  std::vector<Cut> cuts;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t step = dropped[axis] != 0 ? 1 : steps[axis];
    cuts.push_back({no_begin[axis] != 0 ? number(step < 0 ? -1 : 0) : begins[axis],
                    no_end[axis] != 0 ? number(step < 0 ? -any_size.max : any_size.max) : ends[axis], step,
                    dropped[axis] != 0});
  }
  return cuts;
}

Tensor sliced(Tensor x, int axis, const Cut& cut) {
  if (!cut.drops_axis) return slice_between(x, axis, slice_bounds(cut.begin)[0], slice_bounds(cut.end)[0], cut.step);
  if (!x.builder().known_dims(cut.begin)) return gather(x, cut.begin, axis);
  return index(x, axis, to_size(from_front(cut.begin, x.size(axis))));
}

Tensor slice_by_index(const Call& n) {
  const std::vector<Cut> cuts = read_cuts(n);
  Tensor x = before_widening(n.x());
  for (int axis = x.rank() - 1; axis >= 0; --axis) x = sliced(x, axis, cuts[axis]);
  return x;
}

Tensor slice_by_size(const Call& n) {
  Tensor x = before_widening(n.x());
  const Tensors begins = elements_of(cast(n["begin"], DType::I32), x.rank());
  const Tensors sizes = elements_of(cast(n["size"], DType::I32), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim start = to_size(from_front(begins[axis], x.size(axis)));
    const Tensor rest = size_as(n.builder(), x.size(axis) - start, DType::I32);
    x = slice(x, axis, start, to_size(where(less(sizes[axis], 0), rest, sizes[axis])));
  }
  return x;
}

// The update's own shape says where it ends. Where its place varies it is scattered, which needs no sizes from data
// and lets a cache stay where it lies.
Tensor slice_update(const Call& n) {
  Builder& builder = n.builder();
  const std::vector<Cut> cuts = read_cuts(n);
  const Tensor x = builder.is_constant(n.x()) ? n.x() : before_widening(n.x());
  Axes dropped;
  for (int axis = 0; axis < x.rank(); ++axis)
    if (cuts[axis].drops_axis) dropped.push_back(axis);
  const Tensor update = unsqueeze(cast(n["update"], x.dtype()), dropped);
  expect_rank(update, x.rank(), "the update");

  int count = x.rank();
  const auto is_whole = [&](int axis) {
    return cuts[axis].step == 1 && builder.uniform_value(cuts[axis].begin) == 0 && update.size(axis) == x.size(axis);
  };
  while (count > 0 && is_whole(count - 1)) --count;
  Shape starts;
  Tensors places;
  for (int axis = 0; axis < count; ++axis) {
    const Tensor start = cast(from_front(cuts[axis].begin, x.size(axis)), DType::I64);
    if (builder.is_constant(start) && cuts[axis].step == 1 && update.size(axis).is_constant())
      starts.push_back(to_size(start));
    places.push_back(start +
                     scaled(positions(builder, update.size(axis), axis, count), static_cast<double>(cuts[axis].step)));
  }
  return std::ssize(starts) == count ? assign(x, starts, update) : scatter_at(x, places, update, Combine::Replace);
}

Tensor indices_of(const Call& n) { return cast(n["indices"], DType::I32); }

// A table is better read before it is widened.
Tensor take(const Call& n) {
  const Tensor x = before_widening(n.x()), indices = indices_of(n);
  const int axis = n.axis(x.rank(), 0);
  const int64_t batch_axes = n.integer("batch_dims", 0);
  if (batch_axes == 0) return gather(x, indices, axis);
  expect(0 < batch_axes && batch_axes <= std::min(axis, indices.rank()), "its batch_dims cannot be ", batch_axes);
  const int batch = static_cast<int>(batch_axes), rank = indices.rank();
  Tensors coordinates;
  for (int i = 0; i < batch; ++i) coordinates.push_back(positions(n.builder(), indices.size(i), i, rank));
  Tensor taken = gather_at(move_axis(x, axis, batch), joined(coordinates, {indices}));
  for (int i = 0; i < axis - batch; ++i) taken = move_axis(taken, rank + i, batch + i);
  return taken;
}

Tensor take_nd(const Call& n) {
  const int64_t batch_axes = n.integer("batch_dims", 0);
  expect(0 <= batch_axes && batch_axes < n.x().rank(), "its batch_dims cannot be ", batch_axes);
  return gather_nd(before_widening(n.x()), indices_of(n), static_cast<int>(batch_axes));
}

Combine combination(const Call& n) {
  return n.choice<Combine>("mode", {{"add", Combine::Add},
                                    {"update", Combine::Replace},
                                    {"sub", Combine::Subtract},
                                    {"mul", Combine::Multiply},
                                    {"div", Combine::Divide},
                                    {"min", Combine::Min},
                                    {"max", Combine::Max}});
}

Tensor scatter(const Call& n) {
  return scatter_slices(n["data"], indices_of(n), n["updates"], n.axis(n["data"].rank(), 0), combination(n));
}

Tensor scatter_along_axis(const Call& n) {
  return scatter_elements(n["data"], indices_of(n), n["updates"], n.axis(n["data"].rank(), 0), combination(n));
}

Tensor reverse_sequence(const Call& n) {
  const int rank = n.x().rank();
  const int batch = resolve_axis(n.integer("batch_axis", 0), rank), time = resolve_axis(n.integer("seq_axis", 0), rank);
  return reverse_sequences(n.x(), n["lengths"], batch, time);
}

// A negative index matches nothing.
Tensor one_hot_values(const Call& n) {
  const int rank = n["indices"].rank() + 1, axis = n.axis(rank, -1);
  const Tensor hot = equal(unsqueeze(cast(n["indices"], DType::I64), {axis}),
                           positions(n.builder(), to_size(n["one_hot_vector_size"]), axis, rank));
  const Tensor on = n.has("on_value") ? n["on_value"] : n.builder().scalar(DType::I32, 1);
  return where(hot, on, n.real("off_value", 0));
}

Tensor band_part(const Call& n) {
  const auto width = [&](const char* side) { return n.integer(side, -1) < 0 ? any_size.max : n.real(side); };
  return keep_band(n.x(), -width("lower"), width("upper"));
}

constexpr Operation table[] = {
    {"band_part", band_part},
    {"gather", take},
    {"gather_along_axis", [](const Call& n) { return gather_elements(n.x(), indices_of(n), n.axis(n.x().rank(), 0)); }},
    {"gather_nd", take_nd},
    {"one_hot", one_hot_values},
    {"reverse_sequence", reverse_sequence},
    {"scatter", scatter},
    {"scatter_along_axis", scatter_along_axis},
    {"scatter_nd", [](const Call& n) { return scatter_nd(n["data"], indices_of(n), n["updates"], combination(n)); }},
    {"slice_by_index", slice_by_index},
    {"slice_by_size", slice_by_size},
    {"slice_update", slice_update},
};

}  // namespace

Operations indexing_operations() { return table; }

}  // namespace gmill::coreml::ops
