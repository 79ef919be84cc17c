// How streams run a function: as a step, whose states each call hands on to the next. proto/graph.fbs stores it.
#pragma once

#include "runtime/ir/function.hpp"

namespace gmill {

// Both shapes follow the bounds that a stream is prepared for. A state starts as zeros.
struct State {
  Shape initial, largest;
};

// A symbol that starts at 0, and takes the value of `next` after each call.
struct Counter {
  Dim symbol, next;
};

// A symbol that is worked out before each call, from the shapes of the inputs, the counters and those before it.
struct Definition {
  Dim symbol, value;
  Dim bound;  // The value to prepare for.
};

// How an output follows time.
struct Timing {
  int axis = 0;
  int64_t frames_out = 1, frames_in = 1;  // The rate, in lowest terms.
  int64_t delay = 0;                      // The most frames by which it lags behind the rate.
  int64_t lookahead = 0;                  // The most frames that a flush adds.
  int64_t receptive_field = -1;           // In input frames, or -1 if it has no limit.
};

struct StreamForm {
  // The caller's inputs and outputs come first, and then one of each for every state.
  Function step;
  std::vector<State> states;
  Dim capacity;  // A symbol: the most frames that a growing state may hold.

  // The rest is for a stream that was derived from an offline function.
  std::vector<int> time_axes;   // For each of the caller's inputs, with -1 for one that does not stream.
  std::vector<Timing> timings;  // For each of the caller's outputs.
  Dim flushing;                 // A symbol: 1 in the last call, and otherwise 0.
  std::vector<Counter> counters;
  std::vector<Definition> definitions;

  size_t input_count() const { return step.inputs.size() - states.size(); }
  size_t output_count() const { return step.outputs.size() - states.size(); }
  bool is_automatic() const { return !time_axes.empty(); }
  int time_axis(size_t input) const { return is_automatic() ? time_axes[input] : -1; }
};

// Throws unless its parts agree with its step.
void check_form(const StreamForm& form);

}  // namespace gmill
