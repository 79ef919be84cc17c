// What the handles of graphmill/builder.h point to, and the checks that its calls share.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <span>

#include "compiler/lower/known.hpp"
#include "graphmill/builder.h"
#include "runtime/api/arrays.hpp"

// Unlike the tensors that it holds in turn, a value can be assigned to.
struct gmill_value {
  gmill_builder* owner = nullptr;
  gmill::Tensor tensor;  // Absent for a view.
  gmill_value* base = nullptr;
  std::vector<gmill_range> ranges;  // Of the base.
  std::string read_only;            // Its name, if it is an input that may not change.
};

struct gmill_builder {
  explicit gmill_builder(const char* function) : core(function) {}

  // What a value holds now. `role` names it in messages.
  gmill::Tensor read(const gmill_value* value, const char* role = "x");
  // The same, for one that must be like x in type. Null gives an absent tensor.
  gmill::Tensor read_optional(const gmill_value* value, const char* role, gmill::Tensor x);
  // The same, where null is an error.
  gmill::Tensor read_like(const gmill_value* value, const char* role, gmill::Tensor x);
  gmill::Tensor read_floats(const gmill_value* value);
  gmill::Tensor read_integers(const gmill_value* value, const char* role);
  gmill_value* hold(gmill::Tensor tensor);

  gmill::Builder core;
  std::deque<gmill_value> values;
  std::vector<std::pair<gmill::Tensor, const gmill_value*>> in_outs;  // Each input, and the value that began as it.
  std::map<std::string, std::shared_ptr<const gmill::Weight>> reloadable;
  std::vector<gmill::Dim> sizes;  // The flexible ones of the inputs.
  std::string label;
  int64_t operations = 0;
  gmill::Constraints accepted;  // Those of the calls that succeeded.
};

namespace gmill::building {

// Runs one call. A failure names the operation, and leaves no demand on the sizes behind.
gmill_status attempt(gmill_builder* builder, const char* operation, const std::function<void(gmill_builder&)>& action);
// The same, for a call with one result.
gmill_status build(gmill_builder* builder, const char* operation, gmill_value** result,
                   const std::function<Tensor(gmill_builder&)>& action);

template <class... Parts>
void demand(bool holds, const Parts&... parts) {
  if (!holds) fail(GMILL_INVALID_ARGUMENT, parts...);
}

// For the end of a switch.
[[noreturn]] void unknown_kind(int kind);

// The caller's struct, which a later version of the header may have made longer.
void check_struct_size(const void* options, size_t known);
template <class Options>
const Options& checked(const Options* options) {
  check_struct_size(&required(options, "options"), sizeof(Options));
  return *options;
}

// For the name of an input or a reloadable weight.
void check_new_input(const gmill_builder& builder, const char* name);
// Refuses the types that only constants have.
DType plain_type(gmill_type type);
// Refuses a number below `least`, or beyond any size.
int64_t bounded(int64_t number, int64_t least, const char* name);
// In the order given.
Axes axes_of(const int64_t* axes, size_t count, int rank);
Axes sorted_axes_of(const int64_t* axes, size_t count, int rank);

Tensor sliced(Tensor x, std::span<const gmill_range> ranges);

}  // namespace gmill::building
