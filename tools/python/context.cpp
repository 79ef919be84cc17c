#include "tools/python/context.hpp"

#include <algorithm>
#include <cstring>

namespace gmill::tools {

Context::Context(const gmill_graph* graph, size_t threads, const std::string& function, bool check_finite,
                 const std::string& backend, const DeviceChoice& device)
    : runner_(graph, threads, function),
      input_names_(names_of(runner_.signature().inputs)),
      output_names_(names_of(runner_.signature().outputs)) {
  runner_.set_backend(backend);
  runner_.set_device(device);
  runner_.check_finite(check_finite);
  runner_.set_cancel_callback(should_stop, this);
  std::vector<gmill_intent> intents(output_names_.size() + input_names_.size());
  check(gmill_graph_get_argument_intents(graph, name_or_null(function), intents.size(), intents.data()));
  for (size_t i = 0; i < input_names_.size(); ++i)
    if (intents[output_names_.size() + i] == GMILL_INTENT_IN_OUT) in_outs_.push_back(i);
}

bool Context::should_stop(void* context) {
  Context& own = *static_cast<Context*>(context);
  return own.is_cancelled() || SignalWatch::poll(&own.signals_);
}

nb::dict Context::call(nb::handle inputs) {
  const AtExit release_arrays{[&] {
    inputs_.clear();
    outputs_.clear();
  }};
  take_arrays(runner_.signature(), input_names_, inputs, inputs_);
  for (const size_t i : in_outs_) {
    // A copy would lose the update.
    if (!inputs_[i].writes_to(inputs[input_names_[i]]))
      throw Failure(GMILL_INVALID_ARGUMENT, std::string("input '") + runner_.signature().inputs[i].name +
                                                "' is in-out, so it must be a writable, C-contiguous NumPy array");
  }
  for (size_t i = 0; i < inputs_.size(); ++i)
    runner_.bind_input(i, inputs_[i].shape(), inputs_[i].data(), inputs_[i].size());

  const bool settled = runner_.prepare();
  for (size_t i = 0; settled && i < output_names_.size(); ++i) {
    const DenseArray& array = outputs_.emplace_back(runner_.output(i));
    runner_.bind_output(i, array.data(), array.size());
  }
  {
    const nb::gil_scoped_release released;
    signals_ = {};
    runner_.execute();
  }
  for (size_t i = 0; !settled && i < output_names_.size(); ++i) {
    const DenseArray& array = outputs_.emplace_back(runner_.output(i));
    if (array.size() > 0) std::memcpy(array.data(), runner_.output(i).data, array.size());
  }

  nb::dict results;
  for (size_t i = 0; i < output_names_.size(); ++i) results[output_names_[i]] = outputs_[i].object();
  return results;
}

nb::dict Context::run(nb::handle inputs) {
  const auto turn = take_turn(mutex_);
  return call(inputs);
}

std::vector<Step> Context::profile(nb::handle inputs) {
  const auto turn = take_turn(mutex_);
  runner_.set_profiling(true);
  try {
    call(inputs);
  } catch (...) {
    runner_.set_profiling(false);
    throw;
  }
  std::vector<Step> steps = runner_.steps();
  runner_.set_profiling(false);
  return steps;
}

std::vector<Step> Context::steps() {
  const auto turn = take_turn(mutex_);
  return runner_.steps();
}

size_t Context::workspace_size() {
  const auto turn = take_turn(mutex_);
  return runner_.workspace_size();
}

size_t Context::thread_count() {
  const auto turn = take_turn(mutex_);
  return runner_.thread_count();
}

}  // namespace gmill::tools
