// One direction of a recurrent layer.
#pragma once

#include <functional>

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// Gates are in the order that Cell describes. All but the first two tensors are optional.
struct RecurrentLayer {
  Cell cell = Cell::Lstm;
  bool reverse = false;
  Tensor input_weights;           // [gates * H, features]
  Tensor state_weights;           // [gates * H, H]
  Tensor input_bias, state_bias;  // [gates * H], both or neither
  Tensor hidden, memory;          // [batch, H], the initial states. Only an LSTM has the second.
  Tensor lengths;                 // [batch]
};

// From x [time, batch, features] to y [time, batch, H], followed by the last states.
Tensors recurrent(Tensor x, const RecurrentLayer& layer);

// What the core operator lacks.
struct UnusualCell {
  // For the gates, the candidate and an LSTM's output, as far as the cell has them.
  std::vector<std::function<Tensor(Tensor)>> activations;
  double clip = infinity;         // For what the gates and the candidate receive.
  double memory_clip = infinity;  // For an LSTM's memory.
  Tensor peepholes;               // [3 * H], for an LSTM's input, output and forget gates.
  bool coupled = false;           // The forget gate is one less the input gate.
};

// The same, as a loop over plain operators, in any type of float.
Tensors recurrent(Tensor x, const RecurrentLayer& layer, const UnusualCell& cell);

}  // namespace gmill::lower
