// Describes containers as tensors and arguments. Include graphmill/graphmill.hpp.
#pragma once

#include <ranges>
#include <type_traits>

#include "graphmill/cpp/handle.hpp"

namespace graphmill {
namespace detail {

template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
constexpr gmill_type type_of() {
  constexpr gmill_type widest = std::is_floating_point_v<T> ? GMILL_FLOAT64
                                : std::is_signed_v<T>       ? GMILL_INT64
                                                            : GMILL_UINT64;
  return std::is_same_v<T, bool> ? GMILL_BOOL : static_cast<gmill_type>(widest - 64 + 8 * sizeof(T));
}

}  // namespace detail

template <class T>
inline constexpr gmill_type type_of = detail::type_of<std::remove_cv_t<T>>();

// Describes row-major elements of any type, such as float16 or int4, which `storage` holds and must go on holding.
template <std::ranges::contiguous_range Storage>
gmill_tensor describe(Storage&& storage, gmill_type type, List<int64_t> shape, const char* name = nullptr) {
  if (shape.size() > GMILL_MAX_RANK) throw Error(GMILL_INVALID_ARGUMENT, "a tensor has more than GMILL_MAX_RANK axes");
  const std::span bytes = std::as_bytes(std::span(storage));
  gmill_tensor tensor{type, shape.size(), {}, {}, const_cast<std::byte*>(bytes.data()), bytes.size(), name};
  for (size_t axis = 0; axis < shape.size(); ++axis) tensor.shape[axis] = shape[axis];
  return tensor;
}

template <std::ranges::contiguous_range Elements>
gmill_tensor describe(Elements&& elements, List<int64_t> shape, const char* name = nullptr) {
  return describe(elements, type_of<std::ranges::range_value_t<Elements>>, shape, name);
}

// As a vector.
template <std::ranges::contiguous_range Elements>
gmill_tensor describe(Elements&& elements) {
  return describe(elements, {static_cast<int64_t>(std::ranges::size(elements))});
}

// For GMILL_ARGUMENT_POINTER.
template <std::ranges::contiguous_range Elements>
gmill_argument argument(Elements&& elements) noexcept {
  const std::span bytes = std::as_bytes(std::span(elements));
  return {{const_cast<std::byte*>(bytes.data())}, bytes.size()};
}

// For GMILL_ARGUMENT_TENSOR.
inline gmill_argument argument(gmill_tensor& tensor) noexcept {
  gmill_argument result{};
  result.tensor = &tensor;
  return result;
}

inline std::span<const int64_t> shape_of(const gmill_tensor& tensor) noexcept { return {tensor.shape, tensor.rank}; }
inline size_t allocation_size(const gmill_tensor& tensor) {
  return detail::get<size_t>(gmill_tensor_get_allocation_size, &tensor);
}
inline const char* name_of(gmill_type type) noexcept { return gmill_type_name(type); }

}  // namespace graphmill
