#include "tools/python/calls.hpp"

#include <algorithm>

namespace gmill::tools {

std::vector<nb::object> names_of(const std::vector<gmill_tensor>& tensors) {
  std::vector<nb::object> names;
  for (const gmill_tensor& tensor : tensors) {
    if (!names.emplace_back(nb::steal(PyUnicode_InternFromString(tensor.name)))) throw nb::python_error();
  }
  return names;
}

std::unique_lock<std::mutex> take_turn(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) {
    if (is_in_signal_handler())
      throw Failure(GMILL_INVALID_ARGUMENT, "a signal handler cannot use a context or a stream that is running");
    // The thread whose turn it is needs the GIL to finish.
    const nb::gil_scoped_release released;
    lock.lock();
  }
  return lock;
}

void take_arrays(const Signature& signature, const std::vector<nb::object>& names, nb::handle inputs,
                 std::vector<DenseArray>& arrays) {
  if (!PyDict_Check(inputs.ptr()) && !nb::hasattr(inputs, "keys")) {
    throw nb::type_error("the inputs must be a mapping from names to arrays");
  }
  const auto given = nb::borrow<nb::dict>(PyDict_Check(inputs.ptr()) ? nb::borrow(inputs) : nb::dict().type()(inputs));
  const auto reject_unknown_names = [&] {
    for (const auto [name, value] : given) signature.find_input(nb::str(name).c_str());
  };
  if (given.size() != names.size()) reject_unknown_names();

  for (size_t i = 0; i < names.size(); ++i) {
    const nb::object value = nb::borrow(PyDict_GetItem(given.ptr(), names[i].ptr()));
    if (!value) {
      reject_unknown_names();
      signature.report_missing(i);
    }
    const DenseArray& array = arrays.emplace_back(value);
    if (!array.has_type(signature.inputs[i].type)) {
      signature.reject_input(i, GMILL_INVALID_ARGUMENT, "has type " + array.dtype_name());
    }
  }
}

gmill_tensor tensor_of(const Signature& signature, size_t input, const DenseArray& array) {
  gmill_tensor tensor = signature.inputs[input];
  if (array.shape().size() != tensor.rank)
    signature.reject_input(input, GMILL_INVALID_SHAPE, "has shape " + shape_text(array.shape()));
  std::ranges::copy(array.shape(), tensor.shape);
  std::ranges::fill(tensor.strides, 0);
  tensor.data = array.data();
  tensor.size = array.size();
  return tensor;
}

}  // namespace gmill::tools
