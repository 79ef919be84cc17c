#include "runtime/context/streaming_context.hpp"

#include <algorithm>

#include "runtime/graph/machine_choice.hpp"

namespace gmill {

StreamingContext::StreamingContext(std::shared_ptr<const Graph> graph, const char* function,
                                   std::span<const gmill_tensor> initial_states)
    : function_(graph->module().functions[graph->find_function(function)]),
      stream_(std::move(graph), function, 1, 0),
      states_(argument_count(function_), -1) {
  const StreamForm& form = stream_.form();
  if (form.is_automatic())
    fail(GMILL_INVALID_ARGUMENT, "the function was compiled with stream axes, so it needs gmill_stream_make");
  for (size_t i = 0; i < form.step.inputs.size(); ++i) {
    const size_t position = find_argument(function_, form.step.inputs[i].name);
    if (i >= form.input_count()) states_[position] = static_cast<int>(i - form.input_count());
    if (i < form.input_count()) input_positions_.push_back(position), inputs_.push_back(stream_.input(i));
  }
  for (size_t i = 0; i < form.step.outputs.size(); ++i) {
    const auto output = std::ranges::find(function_.outputs, form.step.outputs[i].name, &Output::name);
    const auto position = static_cast<size_t>(output - function_.outputs.begin());
    expect(i >= form.output_count() || output != function_.outputs.end(),
           "a stream has an output that its function lacks");
    if (i < form.output_count()) {
      output_positions_.push_back(position), outputs_.push_back(stream_.output(i));
    } else if (output != function_.outputs.end() && std::ranges::count(output_positions_, position) == 0) {
      states_[position] = static_cast<int>(i - form.output_count());
    }
  }
  for (const gmill_tensor& value : initial_states) {
    const size_t position = find_argument(function_, value.name ? value.name : "");
    if (states_[position] < 0) fail(GMILL_INVALID_ARGUMENT, "'", value.name, "' is not a state");
    const Input& state = form.step.inputs[form.input_count() + states_[position]];
    gmill_tensor copy = describe_tensor(state.name, form.step.type(state.value));
    check_tensor(value, copy);
    std::copy_n(value.shape, copy.rank = value.rank, copy.shape);
    Block memory(spanned_bytes(copy));
    copy.data = memory.data();
    copy.size = memory.size();
    copy_elements(chosen_kernels(), value, copy);
    waiting_.emplace_back(copy, std::move(memory));
  }
  if (stream_.is_prepared()) fit_inputs();
}

void StreamingContext::fit_inputs() {
  bool fits = stream_.is_prepared();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const gmill_tensor& largest = stream_.input(i);
    fits &= std::equal(largest.shape, largest.shape + largest.rank, inputs_[i].shape, std::greater_equal());
  }
  if (!fits) {
    std::vector<gmill_tensor> largest = inputs_;
    std::vector<gmill_shape> bounds;
    for (size_t i = 0; i < largest.size(); ++i) {
      std::ranges::transform(inputs_[i].shape, stream_.input(i).shape, largest[i].shape, std::ranges::max);
      bounds.push_back({largest[i].rank, largest[i].shape});
    }
    stream_.prepare(bounds, 0);
  }
  for (; !waiting_.empty(); waiting_.pop_back()) stream_.set_initial_state(waiting_.back().first);
}

void StreamingContext::follow(Instance& instance) {
  if (!instance.has_shapes()) return;
  for (size_t i = 0; i < inputs_.size(); ++i) inputs_[i] = instance.tensor(input_positions_[i]);
  fit_inputs();
}

const gmill_tensor* StreamingContext::state_at(size_t position) const {
  const bool is_state = position < states_.size() && states_[position] >= 0 && stream_.is_prepared();
  return is_state ? &stream_.state(states_[position]) : nullptr;
}

void StreamingContext::execute(Instance& instance, std::span<gmill_argument> arguments, gmill_argument_type type) {
  if (arguments.size() != states_.size())
    fail(GMILL_INVALID_ARGUMENT, "the function has ", states_.size(), " arguments, but was given ", arguments.size());
  const bool has_tensors = type == GMILL_ARGUMENT_TENSOR;
  for (size_t position = 0; has_tensors && position < arguments.size(); ++position) {
    if (!arguments[position].tensor)
      fail(GMILL_INVALID_ARGUMENT, "the tensor for '", argument_at(function_, position).name, "' is null");
  }
  const auto take = [&](gmill_tensor& tensor, const gmill_argument& argument) {
    if (has_tensors) tensor = *argument.tensor;
    if (!has_tensors) tensor.data = argument.data, tensor.size = argument.size;
  };
  const auto give = [&](const gmill_tensor& tensor, gmill_argument& argument) {
    if (has_tensors) *argument.tensor = tensor;
    if (!has_tensors) argument.data = tensor.data, argument.size = tensor.size;
  };
  if (!has_tensors) follow(instance);
  for (size_t i = 0; i < inputs_.size(); ++i) take(inputs_[i], arguments[input_positions_[i]]);
  for (size_t i = 0; i < outputs_.size(); ++i) take(outputs_[i], arguments[output_positions_[i]]);
  for (size_t i = 0; has_tensors && i < inputs_.size(); ++i) check_tensor(inputs_[i], stream_.input(i));
  if (has_tensors) fit_inputs();
  stream_.push(inputs_, outputs_);
  for (size_t i = 0; i < outputs_.size(); ++i) give(outputs_[i], arguments[output_positions_[i]]);
  for (size_t position = 0; position < arguments.size(); ++position)
    if (const gmill_tensor* state = state_at(position)) give(*state, arguments[position]);
}

}  // namespace gmill
