#include "tools/python/context.hpp"

#include <algorithm>
#include <cstring>

namespace gmill::tools {
namespace {

// Interned, so that looking a name up in a dict is mostly a comparison of pointers.
std::vector<nb::object> names_of(const std::vector<gmill_tensor>& tensors) {
  std::vector<nb::object> names;
  for (const gmill_tensor& tensor : tensors) {
    if (!names.emplace_back(nb::steal(PyUnicode_InternFromString(tensor.name)))) throw nb::python_error();
  }
  return names;
}

template <class Action>
struct AtExit {
  Action action;
  ~AtExit() { action(); }
};

}  // namespace

Context::Context(const gmill_graph* graph, size_t threads, const std::string& function, bool check_finite,
                 const std::string& backend)
    : runner_(graph, threads, function),
      input_names_(names_of(runner_.signature().inputs)),
      output_names_(names_of(runner_.signature().outputs)) {
  runner_.set_backend(backend);
  runner_.check_finite(check_finite);
}

std::unique_lock<std::mutex> Context::take_turn() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) {
    // The thread whose turn it is needs the GIL to finish.
    const nb::gil_scoped_release released;
    lock.lock();
  }
  return lock;
}

void Context::bind_inputs(const nb::dict& inputs) {
  const Signature& signature = runner_.signature();
  const auto reject_unknown_names = [&] {
    for (const auto [name, value] : inputs) signature.find_input(nb::str(name).c_str());
  };
  if (inputs.size() != input_names_.size()) reject_unknown_names();

  for (size_t i = 0; i < input_names_.size(); ++i) {
    const nb::object value = nb::borrow(PyDict_GetItem(inputs.ptr(), input_names_[i].ptr()));
    if (!value) {
      reject_unknown_names();
      signature.report_missing(i);
    }
    const DenseArray& array = inputs_.emplace_back(value);
    if (!array.has_type(signature.inputs[i].type)) {
      signature.reject_input(i, GMILL_INVALID_ARGUMENT, "has type " + array.dtype_name());
    }
    runner_.bind_input(i, array.shape(), array.data(), array.size());
  }
}

nb::dict Context::call(nb::handle inputs) {
  const AtExit release_arrays{[&] {
    inputs_.clear();
    outputs_.clear();
  }};
  if (!PyDict_Check(inputs.ptr()) && !nb::hasattr(inputs, "keys")) {
    throw nb::type_error("the inputs must be a mapping from names to arrays");
  }
  bind_inputs(nb::borrow<nb::dict>(PyDict_Check(inputs.ptr()) ? nb::borrow(inputs) : nb::dict().type()(inputs)));

  const bool settled = runner_.prepare();
  for (size_t i = 0; settled && i < output_names_.size(); ++i) {
    const DenseArray& array = outputs_.emplace_back(runner_.output(i));
    runner_.bind_output(i, array.data(), array.size());
  }
  {
    const nb::gil_scoped_release released;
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
  const auto turn = take_turn();
  return call(inputs);
}

std::vector<Step> Context::profile(nb::handle inputs) {
  const auto turn = take_turn();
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
  const auto turn = take_turn();
  return runner_.steps();
}

size_t Context::workspace_size() {
  const auto turn = take_turn();
  return runner_.workspace_size();
}

size_t Context::thread_count() {
  const auto turn = take_turn();
  return runner_.thread_count();
}

}  // namespace gmill::tools
