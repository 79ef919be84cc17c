#include "runtime/ir/stream_form.hpp"

#include <algorithm>

namespace gmill {

void check_form(const StreamForm& form) {
  const Function& step = form.step;
  expect(form.states.size() <= std::min(step.inputs.size(), step.outputs.size()), "a stream has too many states");
  expect(std::ranges::none_of(step.inputs, [](const Input& input) { return input.update.has_value(); }),
         "the step of a stream cannot have in-out arguments");
  for (size_t i = 0; i < form.states.size(); ++i) {
    const TensorType& input = step.type(step.inputs[form.input_count() + i].value);
    const TensorType& output = step.type(step.outputs[form.output_count() + i].value);
    expect(input.dtype == output.dtype && input.rank() == output.rank() &&
               form.states[i].initial.size() == input.shape.size() &&
               form.states[i].largest.size() == input.shape.size(),
           "the shapes of a state do not agree");
  }
  const auto is_symbol = [](const Dim& size) { return size.symbol() != nullptr; };
  expect(is_symbol(form.capacity) && std::ranges::all_of(form.counters, is_symbol, &Counter::symbol) &&
             (!form.is_automatic() || is_symbol(form.flushing)),
         "a stream can give values only to symbols");
  if (!form.is_automatic()) return expect(form.timings.empty(), "a stream has timings, but no time axes");

  expect(form.time_axes.size() == form.input_count() && form.timings.size() == form.output_count(),
         "a stream does not describe all of its arguments");
  for (size_t i = 0; i < form.time_axes.size(); ++i)
    expect(form.time_axes[i] >= -1 && form.time_axes[i] < step.type(step.inputs[i].value).rank(),
           "a time axis is wrong");
  for (size_t i = 0; i < form.timings.size(); ++i) {
    const auto& [axis, frames_out, frames_in, delay, lookahead, receptive_field] = form.timings[i];
    expect(axis >= 0 && axis < step.type(step.outputs[i].value).rank() && std::min(frames_out, frames_in) > 0 &&
               delay >= 0 && std::max({frames_out, frames_in, delay, receptive_field}) <= any_size.max / 4,
           "the timing of an output is impossible");
  }
}

}  // namespace gmill
