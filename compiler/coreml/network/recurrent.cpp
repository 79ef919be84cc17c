// Recurrent layers, over [sequence, batch, features, 1, 1]. Their further inputs and outputs are their states.
#include "compiler/lower/recurrent.hpp"

#include <algorithm>

#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/activations.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::layers {
namespace {

using Activations = google::protobuf::RepeatedPtrField<nn::Activation>;
using Gates = std::vector<const nn::Weights*>;

// Core ML clips a cell's memory at this by default, and its converters ask for more where the source has no limit.
constexpr double default_clip = 50;

Tensor stacked(const Call& n, const Gates& gates, const Shape& shape) {
  Tensors parts;
  for (const nn::Weights* gate : gates) parts.push_back(n.weights(*gate, shape));
  return concat(parts, 0);
}

// `bias` is empty if there is none.
RecurrentLayer layer_of(const Call& n, const auto& p, Cell cell, const Gates& input, const Gates& state,
                        const Gates& bias) {
  RecurrentLayer layer{.cell = cell,
                       .input_weights = stacked(n, input, {p.outputs(), p.inputs()}),
                       .state_weights = stacked(n, state, {p.outputs(), p.outputs()})};
  const Tensor zeros = full(n.builder(), DType::F32, {layer.input_weights.size(0)}, 0);
  layer.input_bias = bias.empty() ? zeros : stacked(n, bias, {p.outputs()});
  layer.state_bias = zeros;
  return layer;
}

// A cell's activations have fixed parameters, which the file leaves out.
Tensor activate_cell(const Call& n, const nn::Activation& activation, Tensor x) {
  if (activation.has_hard_sigmoid() && activation.hard_sigmoid().a() == 0) return hard_sigmoid(x, 0.2, 0.5);
  if (activation.has_scaled_tanh() && activation.scaled_tanh().a() == 0) return tanh(x * (2.0 / 3)) * 1.7159;
  return activation.has_linear() && activation.linear().a() == 0 ? x : activate(n, activation, x);
}

// The last states follow the sequence, which is in the order that it was computed.
Tensors run(const Call& n, RecurrentLayer layer, const Activations& activations, bool reverse, size_t first_state = 1,
            UnusualCell cell = {}) {
  expect_rank(n[0], 5, "the input");
  const Tensor x = merge_axes(reverse ? flip(n.real(), 0) : n.real(), 2, 5);
  const auto state = [&](size_t input) {
    const Dim width = layer.state_weights.size(1);
    return n.has(input) ? broadcast_to(reshape_inferring(n.real(input), {-1, width}), {x.size(1), width}) : Tensor();
  };
  layer.hidden = state(first_state);
  if (layer.cell == Cell::Lstm) layer.memory = state(first_state + 1);

  const int count = layer.cell == Cell::Lstm ? 3 : layer.cell == Cell::Gru ? 2 : 1;
  expect(activations.size() == count, "it needs ", count, " activations");
  bool is_usual = !cell.peepholes && !cell.coupled && cell.memory_clip == infinity;
  for (const nn::Activation& activation : activations) {
    const bool is_gate = count > 1 && cell.activations.empty();
    is_usual &= is_gate ? activation.has_sigmoid() : layer.cell == Cell::RnnRelu || activation.has_tanh();
    cell.activations.emplace_back([&](Tensor sum) { return activate_cell(n, activation, sum); });
  }
  return is_usual ? recurrent(x, layer) : recurrent(x, layer, cell);
}

Tensors with_five_axes(Tensors results, bool gives_sequence) {
  if (!gives_sequence) results[0] = results[1];
  for (Tensor& x : results) x = unsqueeze(with_rank(x, 3), {3, 4});
  return results;
}

Tensors simple(const Call& n) {
  const auto& p = n.parameters<nn::SimpleRecurrent>();
  const Cell cell = p.activations_size() == 1 && p.activations(0).has_relu() ? Cell::RnnRelu : Cell::RnnTanh;
  const RecurrentLayer layer =
      layer_of(n, p, cell, {&p.input_weights()}, {&p.state_weights()}, p.is_biased() ? Gates{&p.bias()} : Gates{});
  return with_five_axes(run(n, layer, p.activations(), p.reverse()), p.gives_sequence());
}

Tensors gru(const Call& n) {
  const auto& p = n.parameters<nn::Gru>();
  const RecurrentLayer layer =
      layer_of(n, p, Cell::Gru, {&p.update_input(), &p.reset_input(), &p.candidate_input()},
               {&p.update_state(), &p.reset_state(), &p.candidate_state()},
               p.is_biased() ? Gates{&p.update_bias(), &p.reset_bias(), &p.candidate_bias()} : Gates{});
  return with_five_axes(run(n, layer, p.activations(), p.reverse()), p.gives_sequence());
}

Tensors lstm_direction(const Call& n, const nn::Lstm& p, int direction, bool reverse) {
  expect(direction < p.directions_size(), "it lacks its weights");
  const nn::Lstm::Direction& w = p.directions(direction);
  const nn::Lstm::Options& options = p.options();
  const Gates bias{&w.admit_bias(), &w.output_bias(), &w.forget_bias(), &w.candidate_bias()};
  RecurrentLayer layer =
      layer_of(n, p, Cell::Lstm, {&w.admit_input(), &w.output_input(), &w.forget_input(), &w.candidate_input()},
               {&w.admit_state(), &w.output_state(), &w.forget_state(), &w.candidate_state()},
               options.is_biased() ? bias : Gates{});
  const Dim width = p.outputs();
  if (options.adds_one_to_forget())
    layer.state_bias = pad(full(n.builder(), DType::F32, {width}, 1), 0, width * 2, width);

  UnusualCell cell{.coupled = options.coupled()};
  if (options.has_peepholes())
    cell.peepholes = stacked(n, {&w.admit_peephole(), &w.output_peephole(), &w.forget_peephole()}, {width});
  if (options.memory_clip() > 0 && options.memory_clip() < default_clip) cell.memory_clip = options.memory_clip();
  return with_five_axes(run(n, layer, p.activations(), reverse, 1 + 2 * direction, cell), options.gives_sequence());
}

Tensors lstm(const Call& n) {
  const auto& p = n.parameters<nn::Lstm>();
  return lstm_direction(n, p, 0, p.reverse());
}

Tensors bidirectional_lstm(const Call& n) {
  const auto& p = n.parameters<nn::Lstm>();
  const Tensors forward = lstm_direction(n, p, 0, false), backward = lstm_direction(n, p, 1, true);
  return {concat({forward[0], flip(backward[0], 0)}, 2), forward[1], forward[2], backward[1], backward[2]};
}

constexpr Kind table[] = {
    {400, "simpleRecurrent", simple},
    {410, "gru", gru},
    {420, "uniDirectionalLSTM", lstm},
    {430, "biDirectionalLSTM", bidirectional_lstm},
};

}  // namespace

Kinds recurrent_kinds() { return table; }

}  // namespace gmill::coreml::layers
