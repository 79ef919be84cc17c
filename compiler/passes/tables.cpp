// Looking rows up in a constant table.
#include <algorithm>
#include <cmath>

#include "compiler/builder/affine.hpp"
#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill::rules {

// one_hot(x) times a table. A value that is no class selects a row of zeros, which is added to the table.
Tensor gather_one_hot(const Rewriter& /*rewriter*/, Tensor y) {
  using enum Opcode;
  const auto product = producer<MatMul>(y);
  if (!product || !product->epilogue.empty()) return {};
  const Tensor one_hot = product.inputs[0], table = product.inputs[1];
  Tensor x, classes;
  const auto hit = call(Equal, any(x, is_variable), any(classes, is_constant));
  if (!matches(one_hot, call(Cast, hit) | call(Select, hit, exactly(1), exactly(0)))) return {};
  if (!is_constant(table) || table.rank() != 2 || (x.rank() > 0 && x.size(-1) != 1)) return {};

  const Tensor labels = on_axes(classes, one_hot.shape(), {one_hot.rank() - 1});
  const std::optional<Affine> range = labels ? as_affine(labels) : std::nullopt;
  if (!range || range->start != 0 || range->steps[0] != 1) return {};
  if (!all_elements(table, [](float number) { return std::isfinite(number); })) return {};

  const auto rows = static_cast<double>(table.size(0).value());
  const Tensor value = index(lower::with_rank(x, one_hot.rank()), one_hot.rank() - 1, 0);
  // Every value outside the classes goes to -1 or `rows`, which both name the last row.
  return gather(pad(table, 0, 0, 1), map(Clamp, {value, -1, rows}), 0);
}

// What is done to each row that is looked up can be done to the table instead, once.
Tensor map_the_table(const Rewriter& rewriter, Tensor y) {
  auto map = producer<Map>(y);
  if (!map) return {};
  const auto looked_up = std::ranges::find_if(map.inputs, is_variable);
  const auto lookup = looked_up == map.inputs.end() ? Producer<Gather>() : producer<Gather>(*looked_up);
  if (!lookup || lookup->axis != 0 || looked_up->type() != y.type()) return {};
  const Tensor rows = *looked_up, table = lookup.inputs[0];
  if (!is_constant(table) || !rewriter.is_single_use(table) ||
      rewriter.uses(rows) > std::ranges::count(map.inputs, rows))
    return {};

  Axes row_axes;
  for (int axis = lookup.inputs[1].rank(); axis < y.rank(); ++axis) row_axes.push_back(axis);
  for (Tensor& input : map.inputs) {
    input = input == rows ? table : is_constant(input) ? on_axes(input, y.shape(), row_axes) : Tensor();
    if (!input) return {};
  }
  return gather(emit(*map.op, map.inputs), lookup.inputs[1], 0);
}

}  // namespace gmill::rules
