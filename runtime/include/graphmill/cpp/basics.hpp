// Errors, handles and descriptions of arrays. Include graphmill/graphmill.hpp.
#pragma once

#include <initializer_list>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "graphmill/graphmill.h"

namespace graphmill {

class Error : public std::runtime_error {
 public:
  Error(gmill_status status, const char* message) : std::runtime_error(message), status_(status) {}
  gmill_status status() const noexcept { return status_; }

 private:
  gmill_status status_;
};

// For calling the C API directly.
inline void check(gmill_status status) {
  if (status != GMILL_OK) throw Error(status, gmill_last_error());
}

// A parameter that takes a braced list as well as any contiguous range. It owns nothing.
template <class T>
struct List : std::span<const T> {
  using std::span<const T>::span;
  List() = default;
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

namespace detail {

// What a call gives through its last parameter.
template <class T, class Function, class... Arguments>
T get(Function function, Arguments... arguments) {
  T result{};  // NOLINT(bugprone-invalid-enum-default-initialization): the call sets it
  check(function(arguments..., &result));
  return result;
}

// The same, for a call that fills an array.
template <class T, class Function, class... Arguments>
std::vector<T> get_all(size_t count, Function function, Arguments... arguments) {
  std::vector<T> items(count);
  check(function(arguments..., count, items.data()));
  return items;
}

template <class Count, class Step, class... Arguments>
std::vector<gmill_step> get_steps(Count count, Step step, Arguments... arguments) {
  std::vector<gmill_step> steps(get<size_t>(count, arguments...));
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i].struct_size = sizeof(gmill_step);
    check(step(arguments..., i, &steps[i]));
  }
  return steps;
}

template <class T, void (*destroy)(T*)>
class Handle {
 public:
  // Takes ownership.
  explicit Handle(T* handle) noexcept : handle_(handle) {}
  T* get() const noexcept { return handle_.get(); }
  T* release() noexcept { return handle_.release(); }

 private:
  struct Destroy {
    void operator()(T* handle) const noexcept { destroy(handle); }
  };
  std::unique_ptr<T, Destroy> handle_;
};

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
inline const char* version() noexcept { return gmill_version(); }
inline const char* instruction_set() { return detail::get<const char*>(gmill_instruction_set); }
inline void prepare_thread() noexcept { gmill_prepare_thread(); }

}  // namespace graphmill
