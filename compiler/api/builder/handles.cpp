#include "compiler/api/builder/handles.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/graph/tensors.hpp"

using namespace gmill;
using namespace gmill::building;

Tensor gmill_builder::read(const gmill_value* value, const char* role) {
  demand(required(value, role).owner == this, "'", role, "' belongs to another builder");
  return value->base ? sliced(read(value->base), value->ranges) : value->tensor;
}

Tensor gmill_builder::read_optional(const gmill_value* value, const char* role, Tensor x) {
  return value ? read_like(value, role, x) : Tensor();
}

Tensor gmill_builder::read_like(const gmill_value* value, const char* role, Tensor x) {
  const Tensor tensor = read(value, role);
  demand(tensor.dtype() == x.dtype(), "'", role, "' is ", tensor.dtype(), ", but must be ", x.dtype(), "; cast it");
  return tensor;
}

Tensor gmill_builder::read_floats(const gmill_value* value) {
  const Tensor x = read(value);
  demand(is_float(x.dtype()), "it takes floats, not ", x.dtype());
  return x;
}

Tensor gmill_builder::read_integers(const gmill_value* value, const char* role) {
  const Tensor x = read(value, role);
  demand(is_integer(x.dtype()), "'", role, "' must hold integers, not ", x.dtype());
  return x.dtype() == DType::I32 ? x : cast(x, DType::I64);
}

gmill_value* gmill_builder::hold(Tensor tensor) {
  demand(tensor.rank() <= GMILL_MAX_RANK, "the result would have ", tensor.rank(), " axes; the most is ",
         GMILL_MAX_RANK);
  return &values.emplace_back(this, tensor);
}

namespace gmill::building {

gmill_status attempt(gmill_builder* builder, const char* operation, const std::function<void(gmill_builder&)>& action) {
  return guard([&] {
    gmill_builder& b = required(builder, "builder");
    std::vector<Range> ranges(b.sizes.size());
    std::ranges::transform(b.sizes, ranges.begin(), &Dim::range);
    try {
      b.core.set_sources({b.label.empty() ? cat(operation, "_", b.operations) : b.label});
      action(b);
    } catch (const Error& error) {
      b.core.constraints() = b.accepted;
      b.sizes.resize(ranges.size());
      for (size_t i = 0; i < ranges.size(); ++i) b.sizes[i].symbol()->range = ranges[i];
      // The shape rules blame a file, but here there is none.
      fail(error.status() == GMILL_INVALID_FILE ? GMILL_INVALID_ARGUMENT : error.status(), operation,
           b.label.empty() ? "" : cat(" in '", b.label, "'"), ": ", error.what());
    }
    ++b.operations;
    const Constraints& constraints = b.core.constraints();
    if (constraints.requirements().size() > b.accepted.requirements().size()) b.accepted = constraints;
  });
}

gmill_status build(gmill_builder* builder, const char* operation, gmill_value** result,
                   const std::function<Tensor(gmill_builder&)>& action) {
  return attempt(builder, operation, [&](gmill_builder& b) {
    required(result, "result") = nullptr;
    *result = b.hold(action(b));
  });
}

void unknown_kind(int kind) { fail(GMILL_INVALID_ARGUMENT, kind, " is not a kind or mode that it has"); }

void check_struct_size(const void* options, size_t known) {
  size_t size = 0;
  std::memcpy(&size, options, sizeof size);
  demand(size >= known, "the options' struct_size is ", size, ", but must be at least ", known);
  const auto later = std::span(static_cast<const char*>(options), size).subspan(known);
  if (std::ranges::any_of(later, std::identity())) fail(GMILL_UNSUPPORTED, "the options need a later Graphmill");
}

void check_new_input(const gmill_builder& builder, const char* name) {
  demand(required(name, "name") != '\0', "the name is empty");
  demand(std::ranges::count(builder.core.function().inputs, name, &Input::name) == 0, "an input or a weight is named '",
         name, "' already");
}

DType plain_type(gmill_type type) {
  demand(name_of(type) != nullptr, static_cast<int>(type), " is not a type");
  demand(from_public(type).has_value(), name_of(type), " is only for the elements of a constant");
  return *from_public(type);
}

int64_t bounded(int64_t number, int64_t least, const char* name) {
  demand(least <= number && number <= any_size.max, name, " is ", number, ", but must be from ", least, " to ",
         any_size.max);
  return number;
}

Axes axes_of(const int64_t* axes, size_t count, int rank) {
  Axes all;
  for (const int64_t axis : required_array(axes, count, "axes")) {
    demand(std::ranges::count(all, lower::resolve_axis(axis, rank)) == 0, "axis ", axis, " is listed twice");
    all.push_back(lower::resolve_axis(axis, rank));
  }
  return all;
}

Axes sorted_axes_of(const int64_t* axes, size_t count, int rank) {
  Axes all = axes_of(axes, count, rank);
  std::ranges::sort(all);
  return all;
}

}  // namespace gmill::building
