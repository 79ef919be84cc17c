#include "compiler/lower/recurrent.hpp"

#include "compiler/lower/products.hpp"
#include "runtime/ops/recurrent.hpp"

namespace gmill::lower {
namespace {

Tensor in_float32(Tensor x) { return exact_float32(x, "a recurrent layer"); }

// What the gates receive that does not depend on the state, for all times at once.
Tensor gate_inputs(Tensor x, const RecurrentLayer& layer, const Dim& width) {
  const Tensor product = matmul(in_float32(x), permute(in_float32(layer.input_weights), {1, 0}));
  if (!layer.input_bias) return product;
  Tensor state_bias = in_float32(layer.state_bias);
  // The candidate's share is reset together with its product, so it stays in the loop.
  if (layer.cell == Cell::GruResetAfter) state_bias = pad(slice(state_bias, 0, 0, width * 2), 0, 0, width);
  return product + (in_float32(layer.input_bias) + state_bias);
}

// Exporters often give lengths that all equal the number of steps.
bool is_full_length(Tensor lengths, const Dim& steps) {
  const std::optional<double> length = lengths.builder().uniform_value(lengths);
  return length && steps.is_constant() && *length == static_cast<double>(steps.value());
}

}  // namespace

Tensors recurrent(Tensor x, const RecurrentLayer& layer) {
  expect_rank(x, 3, "the input");
  expect_rank(layer.input_weights, 2, "the input's weights");
  expect_rank(layer.state_weights, 2, "the state's weights");
  Builder& builder = x.builder();
  const Dim width = layer.state_weights.size(1);
  const auto or_zeros = [&](Tensor given, const Shape& shape) {
    return given ? in_float32(given) : full(builder, DType::F32, shape, 0);
  };

  const Tensor weights = permute(in_float32(layer.state_weights), {1, 0});
  Tensors operands{gate_inputs(x, layer, width), weights, or_zeros(layer.hidden, {x.size(1), width})};
  if (layer.cell == Cell::Lstm) {
    operands.push_back(or_zeros(layer.memory, {x.size(1), width}));
  } else if (layer.cell == Cell::GruResetAfter) {
    operands.push_back(slice(or_zeros(layer.state_bias, {width * 3}), 0, width * 2, width));
  } else if (layer.cell == Cell::Gru) {
    operands[1] = slice(weights, 1, 0, width * 2);
    operands.push_back(slice(weights, 1, width * 2, width));
  }
  if (layer.lengths && !is_full_length(layer.lengths, x.size(0))) operands.push_back(cast(layer.lengths, DType::I32));

  Tensors results = builder.add(Recurrent{.cell = layer.cell, .reverse = layer.reverse}, operands);
  for (Tensor& result : results) result = cast(result, x.dtype());
  return results;
}

}  // namespace gmill::lower
