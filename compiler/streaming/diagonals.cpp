#include "compiler/streaming/diagonals.hpp"

#include <algorithm>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/producers.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::streaming {
namespace {

constexpr int64_t most_computed = 1 << 24;

// A change of position along each axis.
using Move = std::vector<int64_t>;
// What a move adds to an element, if that is the same wherever it starts.
using Drift = std::optional<double>;

bool is_position(Tensor x) { return x.dtype() == DType::I64 || x.dtype() == DType::I32; }

template <class T>
Drift measure(const std::vector<T>& elements, const Shape& shape, const Move& move) {
  std::vector<int64_t> sizes;
  for (const Dim& size : shape) sizes.push_back(size.value());
  Drift drift;
  for (int64_t from = 0; from < std::ssize(elements); ++from) {
    int64_t to = from, stride = 1;
    bool is_inside = true;
    for (size_t axis = sizes.size(); axis-- > 0; stride *= sizes[axis]) {
      if (move[axis] == 0) continue;
      const int64_t position = from / stride % sizes[axis] + move[axis];
      is_inside = is_inside && position >= 0 && position < sizes[axis];
      to += move[axis] * stride;
    }
    if (!is_inside) continue;
    const bool is_same = elements[to] == elements[from];
    const double added = is_same ? 0 : static_cast<double>(elements[to]) - static_cast<double>(elements[from]);
    if (is_same != (added == 0) || added != drift.value_or(added)) return std::nullopt;
    drift = added;
  }
  return drift.value_or(0);
}

Drift drift_of(Tensor x, Move move);

Drift drift_of_map(Tensor x, const Move& move) {
  const Opcode opcode = opcode_of(x).value_or(Opcode::Count);
  const Tensors operands = opcode == Opcode::Count ? inputs_of(x) : operands_of(x);
  std::vector<double> drifts;
  for (const Tensor& operand : operands) {
    const Drift drift = drift_of(operand, Move(move.end() - operand.rank(), move.end()));
    if (!drift) return std::nullopt;
    drifts.push_back(*drift);
  }
  if (std::ranges::all_of(drifts, [](double drift) { return drift == 0; })) return 0;
  switch (opcode) {
    case Opcode::Add: return drifts[0] + drifts[1];
    case Opcode::Sub: return drifts[0] - drifts[1];
    case Opcode::Neg: return -drifts[0];
    case Opcode::Equal:
    case Opcode::Less:
    case Opcode::LessEqual: return drifts[0] == drifts[1] ? Drift(0) : std::nullopt;
    case Opcode::Cast:
      return is_position(operands[0]) && (is_position(x) || x.dtype() == DType::F32) ? Drift(drifts[0]) : std::nullopt;
    default: return std::nullopt;
  }
}

Drift drift_of(Tensor x, Move move) {
  for (int axis = 0; axis < x.rank(); ++axis)
    if (x.size(axis) == 1) move[axis] = 0;
  if (move == Move(move.size())) return 0;
  if (element_count(x.shape()).value() <= most_computed || inputs_of(x).empty())
    return is_position(x) ? measure(integers_of(x), x.shape(), move) : measure(floats_of(x), x.shape(), move);
  if (const auto view = producer<View>(x)) {
    Move inner(view->starts.size());
    for (size_t i = 0; i < move.size(); ++i)
      if (const ViewAxis& axis = view->axes[i]; axis.source >= 0) inner[axis.source] += move[i] * axis.step.value();
    return drift_of(view.inputs[0], inner);
  }
  if (const auto lookup = producer<Gather>(x)) {
    const auto first = move.begin() + lookup->axis, last = first + lookup.inputs[1].rank();
    Move in_table(move.begin(), first);
    in_table.push_back(0);
    in_table.insert(in_table.end(), last, move.end());
    return drift_of(lookup.inputs[1], Move(first, last)) == 0.0 ? drift_of(lookup.inputs[0], in_table) : std::nullopt;
  }
  return producer<Map>(x) ? drift_of_map(x, move) : std::nullopt;
}

}  // namespace

bool has_constant_diagonals(Tensor x) {
  Move diagonal(x.rank() - 2);
  diagonal.resize(x.rank(), 1);
  return drift_of(x, diagonal) == 0.0;
}

}  // namespace gmill::streaming
