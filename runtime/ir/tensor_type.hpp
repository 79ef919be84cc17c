// The types of values, and the constants that have them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/error.hpp"
#include "runtime/ir/dim.hpp"

namespace gmill {

// Inside a function. Arguments have at most GMILL_MAX_RANK axes.
inline constexpr int max_rank = 12;

using Axes = std::vector<int>;

// Graph files store these values.
enum class Storage : std::uint8_t {
  Strided,  // Elements at strides that the runtime chooses. A weight is row-major.
  Panels,   // Matrices over the last two axes, packed as kernels/panels.hpp describes.
  Count
};

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;
  Storage storage = Storage::Strided;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};

// The bytes that a value of this type fills when it is stored without gaps.
Dim byte_size(const TensorType& type);

// A constant, and how it is stored.
struct Weight {
  TensorType type;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // Keeps the bytes alive.

  template <class T>
  std::span<const T> elements() const {
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
};

gmill_type to_public(DType type);
std::optional<DType> from_public(gmill_type type);

// NumPy's name.
const char* name_of(DType type);
std::string to_string(DType type);
std::string to_string(const TensorType& type);

}  // namespace gmill
