// A stream behind the calls of a context, as BNNSGraph has it.
#pragma once

#include "runtime/graph/instance.hpp"
#include "runtime/streams/stream.hpp"

namespace gmill {

class StreamingContext {
 public:
  StreamingContext(std::shared_ptr<const Graph> graph, const char* function,
                   std::span<const gmill_tensor> initial_states);

  // Whether `instance` is of the function that it streams.
  bool serves(const Instance& instance) const { return &instance.schedule().function == &function_; }
  Stream& stream() { return stream_; }
  // Makes sure that the stream can take the instance's present shapes, if it has any.
  void follow(Instance& instance);
  // Null unless the argument is a state.
  const gmill_tensor* state_at(size_t position) const;
  void execute(Instance& instance, std::span<gmill_argument> arguments, gmill_argument_type type);

 private:
  void fit_inputs();

  const Function& function_;
  Stream stream_;
  std::vector<gmill_tensor> inputs_, outputs_;
  std::vector<size_t> input_positions_, output_positions_;
  std::vector<int> states_;                              // By position, or -1.
  std::vector<std::pair<gmill_tensor, Block>> waiting_;  // Initial states, until the stream is prepared.
};

}  // namespace gmill
