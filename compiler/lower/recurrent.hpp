// One direction of a recurrent layer.
#pragma once

#include "compiler/lower/basics.hpp"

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

}  // namespace gmill::lower
