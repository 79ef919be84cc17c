// What every wrapper of a C call needs: errors, lists and handles. Include graphmill/graphmill.hpp.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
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

}  // namespace detail
}  // namespace graphmill
