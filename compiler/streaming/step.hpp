// The step of an automatic stream, while it is being built. Each call computes just the frames that have become
// determined, so a tensor that runs along time is a chunk, and a clock that says where in time that chunk lies.
#pragma once

#include <map>

#include "compiler/builder/builder.hpp"
#include "compiler/streaming/timelines.hpp"

namespace gmill::streaming {

struct Flow {
  Tensor chunk;
  int axis = 0;
  Dim clock;                   // The frames so far.
  std::optional<Dim> touched;  // See Timelines::timing.
  // A reshape may merge other axes with time. Along `axis` there are then `outer` runs of frames, each of `inner`.
  Dim outer = 1, inner = 1;
  int id = 0;

  bool is_plain() const { return outer == 1 && inner == 1; }
};

// By flow: the earliest frame that any reader still needs.
using Needs = std::map<int, Dim>;

class Step {
 public:
  // A flow has one history for all its readers. So a step is built twice: first to fill in `needs`, then to meet them.
  Step(Timelines& timelines, NewSymbols& symbols, Needs& needs, bool is_rehearsal)
      : time(timelines), symbols_(symbols), needs_(needs), is_rehearsal_(is_rehearsal) {}

  Builder builder;
  Timelines& time;

  // Completes a new flow, and throws unless its clock runs steadily.
  Flow add(Flow flow);

  struct Place {
    Tensor frames;
    Dim offset;
  };
  // Where the frame lies that the timeline `from` names as a call begins. Before the first frame there are zeros.
  Place locate(const Flow& flow, const Dim& from);
  Tensor frames(const Flow& flow, const Dim& from, const Dim& count);
  // The frames of this call by another clock, which is never ahead of the flow's own.
  Tensor delayed(const Flow& flow, const Dim& clock) { return frames(flow, clock, time.count(clock)); }

  // All the frames so far, up to the stream's capacity.
  Tensor accumulate(Tensor chunk, int axis);
  // `advance` takes what it gave in the last call, or else `initial`.
  void carry(Tensor initial, const std::function<Tensor(Tensor)>& advance);

  // After the caller's outputs have been added.
  StreamForm finish();

 private:
  // Returns its index.
  size_t add_state(const TensorType& type, State state);
  Tensor state(size_t index) { return inputs_[index]; }
  Tensor history(const Flow& flow, const Dim& start);

  NewSymbols& symbols_;
  Needs& needs_;
  bool is_rehearsal_;
  int flow_count_ = 0;
  Dim capacity_ = symbols_.make("capacity");
  std::map<int, Tensor> histories_;
  std::vector<State> states_;
  Tensors inputs_, outputs_;  // One of each for every state.
};

// The same shape, but for one axis.
Shape with_size(Shape shape, int axis, const Dim& size);

}  // namespace gmill::streaming
