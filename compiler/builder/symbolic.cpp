#include "compiler/builder/symbolic.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {
namespace {

Dim sign(const Dim& a) { return max(min(a, 1), -1); }
Dim magnitude(const Dim& a) { return proves_at_most(0, a) ? a : max(a, -a); }

Dim truncating_div(const Dim& a, const Dim& b) {
  if (proves_at_most(0, a) && proves_at_most(0, b)) return floor_div(a, b);
  // PyTorch spells the size after a stride (n - 1) / stride + 1.
  if (proves_at_most(1, b) && proves_at_most(1 - b, a)) return floor_div(max(a, 0), b);
  return sign(a) * sign(b) * floor_div(magnitude(a), magnitude(b));
}

std::optional<Dim> execute_logic(Opcode opcode, const Shape& x) {
  switch (opcode) {
    case Opcode::Cast: return 1 - is_equal(x[0], 0);
    case Opcode::Select: return select(x[0], x[1], x[2]);
    case Opcode::Equal: return is_equal(x[0], x[1]);
    case Opcode::Less: return is_less(x[0], x[1]);
    case Opcode::LessEqual: return 1 - is_less(x[1], x[0]);
    case Opcode::And: return min(x[0], x[1]);
    case Opcode::Or: return max(x[0], x[1]);
    case Opcode::Xor: return 1 - is_equal(x[0], x[1]);
    case Opcode::Not: return 1 - x[0];
    default: return std::nullopt;
  }
}

std::optional<Dim> execute_arithmetic(Opcode opcode, const Shape& x) {
  switch (opcode) {
    case Opcode::Cast: return x[0];
    case Opcode::Select: return select(x[0], x[1], x[2]);
    case Opcode::Add: return x[0] + x[1];
    case Opcode::Sub: return x[0] - x[1];
    case Opcode::Mul: return x[0] * x[1];
    case Opcode::MulAdd: return x[0] * x[1] + x[2];
    case Opcode::Div: return truncating_div(x[0], x[1]);
    case Opcode::Rem: return x[0] - x[1] * truncating_div(x[0], x[1]);
    case Opcode::Min: return min(x[0], x[1]);
    case Opcode::Max: return max(x[0], x[1]);
    case Opcode::Clamp: return min(max(x[0], x[1]), x[2]);
    case Opcode::Neg: return -x[0];
    case Opcode::Abs: return magnitude(x[0]);
    case Opcode::Sign: return sign(x[0]);
    default: return std::nullopt;
  }
}

std::optional<Dim> execute(const Program& program, const Shape& inputs) {
  Shape results;
  for (const Instruction& instruction : program) {
    if (!holds_sizes(instruction.type)) return std::nullopt;
    Shape x;
    for (const int operand : instruction.operands)
      x.push_back(is_input(operand) ? inputs[input_index(operand)] : results[operand]);
    const auto run = instruction.type == DType::Bool ? execute_logic : execute_arithmetic;
    const std::optional<Dim> result = run(instruction.opcode, x);
    if (!result) return std::nullopt;
    results.push_back(*result);
  }
  return results.empty() ? inputs[0] : results.back();
}

// For a tensor that is known to have them.
Shape contents(Tensor x) { return x.builder().known_dims(x).value_or(Shape{}); }

std::optional<Shape> mapped(const Map& map, const Tensors& inputs, const Shape& shape) {
  std::vector<Shape> rows(element_count(shape).value());
  for (const Tensor input : inputs) {
    const Shape elements = contents(broadcast_to(input, shape));
    for (size_t i = 0; i < rows.size(); ++i) rows[i].push_back(elements[i]);
  }
  Shape results;
  try {
    for (const Shape& row : rows) {
      const std::optional<Dim> result = execute(map.program, row);
      if (!result) return std::nullopt;
      results.push_back(*result);
    }
  } catch (const Error&) {
    return std::nullopt;  // Sizes refuse to overflow, but a tensor's elements may.
  }
  return results;
}

// Runs the operator on the positions of the elements of its first `count` inputs, to see where they go.
Shape moved(const Op& op, Tensors inputs, size_t count) {
  Shape pool;
  for (Tensor& input : std::span(inputs).first(count)) {
    const Shape elements = contents(input);
    std::vector<int64_t> positions(elements.size());
    std::iota(positions.begin(), positions.end(), std::ssize(pool));
    pool.insert(pool.end(), elements.begin(), elements.end());
    input = input.builder().constant(DType::I64, input.shape(), positions.data());
  }
  Shape results;
  for (const int64_t position : integers_of(emit(op, inputs))) results.push_back(pool[position]);
  return results;
}

std::optional<Shape> reduced_to_one(Reduction reduction, const Shape& elements) {
  if (reduction == Reduction::Mean) return std::nullopt;
  const DimOp op = reduction == Reduction::Sum       ? DimOp::Add
                   : reduction == Reduction::Product ? DimOp::Mul
                   : reduction == Reduction::Min     ? DimOp::Min
                                                     : DimOp::Max;
  Dim total = elements[0];
  for (const Dim& element : std::span(elements).subspan(1)) total = combine(op, total, element);
  return Shape{total};
}

std::optional<Shape> result_contents(const Op& op, const Tensors& inputs, const Shape& shape) {
  if (const auto* dims = op.as<Dims>()) return dims->elements;
  const auto is_symbolic = [](Tensor x) { return static_cast<bool>(producer<Dims>(x)); };
  const auto is_known = [&](Tensor x) {
    return is_symbolic(x) || (x.builder().is_constant(x) && !is_float(x.dtype()) && is_small(x.shape()));
  };
  if (std::ranges::none_of(inputs, is_symbolic) || !std::ranges::all_of(inputs, is_known) || !is_small(shape))
    return std::nullopt;

  if (const auto* map = op.as<Map>()) return mapped(*map, inputs, shape);
  if (op.as<Reshape>()) return contents(inputs[0]);
  if (op.as<Concat>()) return moved(op, inputs, inputs.size());
  if (op.as<Gather>() && !is_symbolic(inputs[1])) return moved(op, inputs, 1);
  if (op.as<View>() && std::ranges::all_of(op.attributes(), is_static, &Attribute::dims)) return moved(op, inputs, 1);
  if (const auto* reduce = op.as<Reduce>(); reduce && element_count(shape) == 1)
    return reduced_to_one(reduce->reduction, contents(inputs[0]));
  return std::nullopt;
}

}  // namespace

Tensor symbolic_result(Builder& builder, const Op& op, const Tensors& inputs, const TensorType& result) {
  if (!holds_sizes(result.dtype)) return {};
  const std::optional<Shape> elements = result_contents(op, inputs, result.shape);
  if (!elements) return {};
  std::vector<int64_t> shape;
  for (const Dim& size : result.shape) shape.push_back(size.value());
  return builder.from_dims(*elements, shape, result.dtype);
}

}  // namespace gmill
