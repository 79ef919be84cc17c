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

struct PlacedFunction {
  std::vector<Value> values;  // The function's own, and then those of the copies.
  std::vector<Placement> placements;
  std::vector<Buffer> buffers;
  std::vector<Task> tasks;       // The nodes that run.
  std::vector<ValueId> results;  // Each fills the buffer of one of the function's outputs.
  int segment_count = 1;
};

PlacedFunction place(const Function& function);

}  // namespace gmill
