// RNN, GRU and LSTM.
#include "compiler/lower/recurrent.hpp"

#include <algorithm>

#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/named_activations.hpp"

namespace gmill::onnx {
namespace {

// Those of each direction in turn.
std::vector<Activation> read_activations(const Call& n, const Names& defaults, int directions) {
  const auto list = [&](const char* name) { return n.has(name) ? n.attribute(name).floats : std::vector<float>(); };
  std::vector<float> alphas = list("activation_alpha"), betas = list("activation_beta");
  const Names names = n.has("activations") ? n.attribute("activations").strings : joined(defaults, defaults);
  expect(names.size() >= defaults.size() * directions, "it has too few activations");
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(take_activation(name, alphas, betas));
  return activations;
}

// Between the order that the attribute "layout" asks for and the one with time first.
Tensor swap_batch(const Call& n, Tensor x) { return x && n.flag("layout") ? swap_axes(x, 0, 1) : x; }

RecurrentLayer read_layer(const Call& n, Cell cell, const Tensors& weights, int direction) {
  const auto own = [&](Tensor x) { return x ? index(x, 0, direction) : x; };
  RecurrentLayer layer{.cell = cell,
                       .reverse = direction == 1 || n.text("direction", "") == "reverse",
                       .input_weights = own(weights[0]),
                       .state_weights = own(weights[1]),
                       .hidden = own(swap_batch(n, n.optional(5))),
                       .memory = own(swap_batch(n, n.optional(6))),
                       .lengths = n.optional(4)};
  if (n.optional(3)) {
    const Tensor biases = split_axis(own(n[3]), 0, 2);
    layer.input_bias = index(biases, 0, 0);
    layer.state_bias = index(biases, 0, 1);
  }
  return layer;
}

Values run_layers(const Call& n, Cell cell, const Names& usual, const Tensors& weights) {
  const int directions = n.choice<int>("direction", {{"forward", 1}, {"reverse", 1}, {"bidirectional", 2}});
  const std::vector<Activation> activations = read_activations(n, usual, directions);
  std::vector<Tensors> results(3);
  for (int direction = 0; direction < directions; ++direction) {
    const auto own = std::span(activations).subspan(direction * usual.size(), usual.size());
    const bool relu = cell == Cell::RnnTanh && own[0].name == "relu";
    const RecurrentLayer layer = read_layer(n, relu ? Cell::RnnRelu : cell, weights, direction);
    const bool plain = (relu || std::ranges::equal(own, usual, {}, &Activation::name)) && !n.has("clip") &&
                       !n.flag("input_forget") && !n.optional(7);
    const UnusualCell unusual{.activations = {own.begin(), own.end()},
                              .clip = n.real("clip", infinity),
                              .peepholes = n.optional(7) ? index(n[7], 0, direction) : Tensor(),
                              .coupled = n.flag("input_forget")};
    const Tensor x = swap_batch(n, n[0]);
    const Tensors outputs = plain && x.dtype() != DType::F64 ? recurrent(x, layer) : recurrent(x, layer, unusual);
    for (size_t i = 0; i < outputs.size(); ++i) results[i].push_back(outputs[i]);
  }
  const Tensor y = stack(results[0], 1);
  Values values{n.flag("layout") ? move_axis(y, 2, 0) : y, swap_batch(n, stack(results[1], 0))};
  if (cell == Cell::Lstm) values.emplace_back(swap_batch(n, stack(results[2], 0)));
  return values;
}

Values gru(const Call& n) {
  return run_layers(n, n.flag("linear_before_reset") ? Cell::GruResetAfter : Cell::Gru, {"sigmoid", "tanh"},
                    {n[1], n[2]});
}

Values lstm(const Call& n, const Tensors& weights) {
  return run_layers(n, Cell::Lstm, {"sigmoid", "tanh", "tanh"}, weights);
}

// Only the weights are quantised here. ONNX Runtime also rounds the activations to 8 bits at each step.
Values quantized_lstm(const Call& n) {
  const auto real = [&](Tensor codes, size_t scale) {
    const auto spread = [](Tensor x) { return reshape_inferring(x, {x.size(0), 1, -1}); };
    return swap_axes((cast(codes, DType::F32) - cast(spread(n[scale + 1]), DType::F32)) * spread(n[scale]), 1, 2);
  };
  for (const Tensor codes : {n[1], n[2]}) expect_rank(codes, 3, "the weights");
  return lstm(n, {real(n[1], 8), real(n[2], 10)});
}

constexpr Operator table[] = {
    {"GRU", gru},
    {"LSTM", [](const Call& n) { return lstm(n, {n[1], n[2]}); }},
    {"RNN", [](const Call& n) { return run_layers(n, Cell::RnnTanh, {"tanh"}, {n[1], n[2]}); }},
    {"com.microsoft.DynamicQuantizeLSTM", quantized_lstm},
};

}  // namespace

Operators recurrent_operators() { return table; }

}  // namespace gmill::onnx
