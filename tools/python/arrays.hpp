// NumPy arrays to and from tensors. This uses NumPy's own C API, because a conversion through DLPack or the buffer
// protocol takes longer than a small graph does to run.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "tools/common/api.hpp"

namespace gmill::tools {

namespace nb = nanobind;

// Comes before all the others.
void import_numpy();

nb::object dtype_of(gmill_type type);

// A row-major, aligned array in the machine's byte order. It shares the memory of an object that is already so.
class DenseArray {
 public:
  DenseArray() = default;
  // Takes an array, a DLPack producer, or anything else that numpy.asarray takes.
  explicit DenseArray(nb::handle object);
  // A new array of the tensor's type and shape, not filled.
  explicit DenseArray(const gmill_tensor& like);

  bool has_type(gmill_type type) const;
  // Whether changing its elements is allowed, and changes those of `object`.
  bool writes_to(nb::handle object) const;
  std::optional<gmill_type> type() const;
  std::string dtype_name() const;
  std::span<const int64_t> shape() const;
  void* data() const;
  size_t size() const;  // In bytes.
  nb::handle object() const { return array_; }

 private:
  nb::object array_;
};

}  // namespace gmill::tools
