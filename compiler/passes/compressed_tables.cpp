#include "compiler/passes/compressed_tables.hpp"

#include <algorithm>

#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {
namespace {

constexpr int max_steps = 8;

// Does to the chosen rows alone what makes each row of x.
Tensor rows_of(Tensor x, Tensor rows, int steps) {
  const auto chosen = [&](Tensor input) { return rows_of(input, rows, steps - 1); };
  const auto has_rows = [&](Tensor input) { return input.rank() > 0 && input.size(0) == x.size(0); };
  Tensors inputs = steps > 0 ? inputs_of(x) : Tensors();
  if (inputs.empty()) return gather(x, rows, 0);

  if (producer<Map>(x)) {
    for (Tensor& input : inputs)
      if (input.rank() == x.rank() && has_rows(input)) input = chosen(input);
    return emit(op_of(x), inputs);
  }
  if (const auto palette = producer<Gather>(x); palette && palette->axis == 0 && has_rows(inputs[1]))
    return gather(inputs[0], chosen(inputs[1]), 0);
  if (producer<Reshape>(x) && has_rows(inputs[0])) {
    Shape shape = x.shape();
    shape[0] = rows.size(0);
    return reshape(chosen(inputs[0]), shape);
  }
  if (const auto view = producer<View>(x); view && has_rows(inputs[0]) && view->axes[0] == ViewAxis{x.size(0), 0, 1} &&
                                           std::ranges::count(view->axes, 0, &ViewAxis::source) == 1) {
    View fewer = *view.op;
    fewer.axes[0].size = rows.size(0);
    return emit(fewer, {chosen(inputs[0])});
  }
  return gather(x, rows, 0);
}

}  // namespace

Tensor compressed_rows(Tensor table, Tensor indices) {
  Shape shape = indices.shape();
  for (int axis = 1; axis < table.rank(); ++axis) shape.push_back(table.size(axis));
  return reshape(rows_of(table, reshape(indices, {element_count(indices.shape())}), max_steps), shape);
}

}  // namespace gmill
