// Decides where each value of a function lies. Views, reshapes and concatenations become addresses wherever they can,
// and copies where they cannot.
#pragma once

#include "runtime/ir/function.hpp"

namespace gmill {

struct Buffer {
  enum Kind : std::uint8_t { Workspace, Input, Output, Constant };
  Kind kind = Workspace;
  int index = 0;  // Among the inputs or the outputs, or the value of a constant.
  Dim bytes;
  int segment = 0;  // The first in which its size is known.
};

struct Placement {
  int buffer = 0;
  Layout layout;
};

// A node that binds symbols starts a new segment, since nothing after it has a size until it has looked at its data.
struct Task {
  Node node;
  int segment = 0;
};

// How a stream must hold a state.
struct PlacedState {
  enum Kind : std::uint8_t {
    Swapped,  // Its input and its output are two buffers, which change places.
    InPlace,  // They are one.
    Ring      // Its input's buffer has room for what a History appends, and its output lies within that.
  };
  Kind kind = Swapped;
  int history = -1;  // The rest is for a ring. This is the index of the function's node.
  Order order;
  Dim pitch;  // A symbol, numbered after the function's own: the frames that the buffer has room for.
};

struct PlacedFunction {
  std::vector<Value> values;  // The function's own, and then those of the copies.
  std::vector<Placement> placements;
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;       // The nodes that run.
  std::vector<ValueId> results;  // Each fills the buffer of one of the function's outputs.
  std::vector<PlacedState> states;
  int segment_count = 1;
};

// The last `state_count` inputs and outputs are a stream's states.
PlacedFunction place(const Function& function, size_t state_count = 0);

}  // namespace gmill
