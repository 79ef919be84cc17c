#include "runtime/instance.hpp"

#include "runtime/graph.hpp"
#include "runtime/tensors.hpp"
#include "runtime/threads/denormals.hpp"

namespace gmill {
namespace {

// Shape rules have relied on the ranges, so even a symbol that nothing binds must lie within its own.
std::vector<int64_t> initial_symbols(const Function& function) {
  std::vector<int64_t> values;
  values.reserve(function.symbols.size());
  for (const auto& symbol : function.symbols)
    values.push_back(std::clamp<int64_t>(0, symbol->range.min, symbol->range.max));
  return values;
}

std::string describe_shape(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const Dim& size : shape) {
    const auto [min, max] = size.range();
    sizes.push_back(min == max           ? cat(min)
                    : max < any_size.max ? cat(min, "..", max)
                    : min > 0            ? cat(min, "..")
                                         : "any");
  }
  return cat(sizes);
}

}  // namespace

Instance::Instance(const Schedule& schedule, Machine& machine)
    : schedule_(schedule),
      function_(schedule.function),
      machine_(machine),
      symbols_(initial_symbols(function_)),
      earlier_symbols_(symbols_),
      binders_(symbols_.size()),
      executor_(schedule, machine, symbols_),
      extents_(argument_count(function_) + 1),
      checked_extents_(extents_),
      staging_(function_.inputs.size()) {
  has_shapes_ = std::ranges::all_of(function_.inputs,
                                    [&](const Input& input) { return is_static(function_.type(input.value).shape); });
}

Instance::Instance(const Instance& other, Machine& machine) : Instance(other.schedule_, machine) {
  std::ranges::copy(other.symbols_, symbols_.begin());
  has_shapes_ = other.has_shapes_;
}

Executor& Instance::executor() {
  if (!has_shapes_) fail(GMILL_INVALID_SHAPE, "the inputs have dynamic shapes, which must be set first");
  executor_.prepare();
  return executor_;
}

void Instance::expect_all_arguments(size_t count) const {
  if (count == argument_count(function_)) return;
  fail(GMILL_INVALID_ARGUMENT, "the function has ", argument_count(function_), " arguments (", function_.outputs.size(),
       " outputs, then ", function_.inputs.size(), " inputs), but was given ", count);
}

void Instance::refuse_shape(size_t input, std::span<const int64_t> sizes, const std::string& reason) const {
  const Input& refused = function_.inputs[input];
  fail(GMILL_INVALID_SHAPE, "input '", refused.name, "' has shape ", std::vector(sizes.begin(), sizes.end()),
       ", but must have shape ", describe_shape(function_.type(refused.value).shape), reason);
}

void Instance::bind_shape(size_t input, std::span<const int64_t> sizes) {
  const Shape& shape = function_.type(function_.inputs[input].value).shape;
  if (sizes.size() != shape.size()) refuse_shape(input, sizes, "");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto symbol = shape[axis].symbol();
    const Range range = symbol ? symbol->range : Range{shape[axis].value(), shape[axis].value()};
    const int64_t size = sizes[axis] == GMILL_DYNAMIC && range.min == range.max ? range.min : sizes[axis];
    if (size < std::max<int64_t>(range.min, 0) || size > range.max) refuse_shape(input, sizes, "");
    if (!symbol) continue;
    const std::string* binder = std::exchange(binders_[symbol->id], &function_.inputs[input].name);
    if (binder && symbols_[symbol->id] != size) {
      refuse_shape(input, sizes,
                   cat(", with axis ", axis, " of size ", symbols_[symbol->id], " to match '", *binder, "'"));
    }
    symbols_[symbol->id] = size;
  }
}

void Instance::bind_shapes(auto&& shape_of_input) {
  std::ranges::copy(symbols_, earlier_symbols_.begin());
  std::ranges::fill(binders_, nullptr);
  try {
    for (size_t input = 0; input < function_.inputs.size(); ++input) bind_shape(input, shape_of_input(input));
    executor_.prepare();
  } catch (...) {
    std::ranges::copy(earlier_symbols_, symbols_.begin());
    throw;
  }
  has_shapes_ = true;
}

void Instance::set_shapes(std::span<gmill_shape> shapes, gmill_shape_certainty* certainty) {
  expect_all_arguments(shapes.size());
  for (size_t position = 0; position < shapes.size(); ++position) {
    const auto [name, type, intent, index] = argument_at(function_, position);
    const auto [rank, sizes] = shapes[position];
    if (rank > 0 && !sizes) fail(GMILL_INVALID_ARGUMENT, "the sizes of '", name, "' are null");
    if (rank > 0 && rank != type.shape.size() && (intent == GMILL_INTENT_OUT || rank > GMILL_MAX_RANK)) {
      fail(GMILL_INVALID_SHAPE, "'", name, "' has ", type.rank(), " axes, not ", rank);
    }
  }
  std::array<int64_t, GMILL_MAX_RANK> as_compiled{};
  as_compiled.fill(GMILL_DYNAMIC);
  bind_shapes([&](size_t input) {
    const auto [rank, sizes] = shapes[function_.outputs.size() + input];
    return rank > 0 ? std::span(sizes, rank)
                    : std::span(as_compiled).first(function_.type(function_.inputs[input].value).rank());
  });
  for (size_t index = 0; index < function_.outputs.size(); ++index) {
    const auto [rank, sizes] = shapes[index];
    if (rank > 0 && executor_.is_exact(index)) {
      std::copy_n(executor_.output(index).shape.begin(), rank, sizes);
      continue;
    }
    for (size_t axis = 0; axis < rank; ++axis)
      sizes[axis] = executor_.output_bound(index, static_cast<int>(axis)).value_or(GMILL_DYNAMIC);
  }
  if (certainty) *certainty = executor_.certainty();
}

gmill_tensor Instance::tensor(size_t position) {
  const auto [name, type, intent, index] = argument_at(function_, position);
  gmill_tensor tensor = describe_tensor(name, type);
  if (has_shapes_ && (intent != GMILL_INTENT_OUT || executor().is_known(index))) {
    set_shape(tensor, intent == GMILL_INTENT_OUT ? executor().output(index) : executor().input(index));
  }
  if (std::count(tensor.shape, tensor.shape + tensor.rank, GMILL_DYNAMIC) == 0) fill_row_major_strides(tensor);
  return tensor;
}

// What the last call wrote back still stands for the context's own memory, which can grow.
Instance::Bytes Instance::output_memory(size_t index, void* data, size_t size) const {
  const bool is_own = !data || data == executor_.own_output_memory(index).data();
  return is_own ? Bytes() : Bytes(static_cast<std::byte*>(data), size);
}

void Instance::check_memory(Bytes workspace) {
  const auto start = reinterpret_cast<std::uintptr_t>(workspace.data());
  extents_.back() = {start, start + workspace.size()};
  if (extents_ == checked_extents_) return;
  if (start % alignment != 0) fail(GMILL_INVALID_ARGUMENT, "the workspace must be aligned to ", alignment, " bytes");
  const size_t count = argument_count(function_), outputs = function_.outputs.size();
  const auto name = [&](size_t i) {
    return i < count ? cat("'", argument_at(function_, i).name, "'") : "the workspace";
  };
  for (size_t i = 0; i <= count; ++i) {
    const Extent own = extents_[i];
    if (own.start == own.end) continue;
    if (own.start == 0) fail(GMILL_INVALID_ARGUMENT, "the data of ", name(i), " is null");
    if (i < count && own.start % size_of(argument_at(function_, i).type.dtype) != 0) {
      fail(GMILL_INVALID_ARGUMENT, "the data of ", name(i), " is not aligned to the size of its elements");
    }
    if (i >= outputs && i < count && !function_.inputs[i - outputs].update) continue;
    for (size_t j = 0; j <= count; ++j) {
      if (std::max(own.start, extents_[j].start) < std::min(own.end, extents_[j].end) && j != i) {
        fail(GMILL_INVALID_ARGUMENT, name(i), " is written to, so it may not overlap ", name(j));
      }
    }
  }
  std::ranges::copy(extents_, checked_extents_.begin());
}

void Instance::execute(std::span<gmill_argument> arguments, gmill_argument_type type, Bytes workspace) {
  expect_all_arguments(arguments.size());
  const bool has_tensors = type == GMILL_ARGUMENT_TENSOR;
  const size_t outputs = function_.outputs.size();
  if (has_tensors) take_tensors(arguments);
  Executor& ready = executor();
  for (size_t position = 0; position < arguments.size(); ++position) {
    const gmill_argument& argument = arguments[position];
    const gmill_tensor* tensor = has_tensors ? argument.tensor : nullptr;
    Bytes memory(static_cast<std::byte*>(tensor ? tensor->data : argument.data), tensor ? tensor->size : argument.size);
    const bool is_dense = !tensor || (position < outputs ? !has_strides(*tensor) : is_row_major(*tensor));
    int64_t used = std::ssize(memory);
    if (position >= outputs) {
      if (is_dense) ready.set_input(position - outputs, memory);
      used = is_dense ? ready.input_bytes(position - outputs) : spanned_bytes(*tensor);
    } else if (const Bytes given = output_memory(position, memory.data(), memory.size()); given.data()) {
      const bool is_direct = is_dense || (ready.is_exact(position) && is_row_major(*tensor));
      ready.set_output(position, is_direct ? given : Bytes());
      if (ready.is_exact(position)) used = is_direct ? ready.output_bytes(position) : spanned_bytes(*tensor);
    } else {
      ready.set_output(position, {});
      memory = ready.own_output_memory(position);
      used = std::ssize(memory);
    }
    const auto start = reinterpret_cast<std::uintptr_t>(memory.data());
    extents_[position] = {start, start + std::min<std::uintptr_t>(used, memory.size())};
  }
  check_memory(workspace);

  const FlushDenormals flush;
  ready.run(workspace);
  if (has_tensors) return give_tensors(arguments);
  for (size_t index = 0; index < outputs; ++index) {
    gmill_argument& argument = arguments[index];
    const Bytes written = ready.output_memory(index);
    if (written.data() == ready.own_output_memory(index).data()) argument = {{written.data()}, written.size()};
  }
}

namespace {

void expect_room(const gmill_tensor& tensor, const std::string& name) {
  const int64_t needed = spanned_bytes(tensor);
  if (std::cmp_less(tensor.size, needed) || !tensor.data) {
    fail(GMILL_INVALID_ARGUMENT, "'", name, "' needs ", needed, " bytes, but its buffer has ",
         tensor.data ? tensor.size : 0);
  }
}

}  // namespace

void Instance::take_tensors(std::span<gmill_argument> arguments) {
  const size_t outputs = function_.outputs.size();
  for (size_t position = 0; position < arguments.size(); ++position) {
    const auto [name, type, intent, index] = argument_at(function_, position);
    const gmill_tensor* tensor = arguments[position].tensor;
    if (!tensor) fail(GMILL_INVALID_ARGUMENT, "the tensor for '", name, "' is null");
    if (tensor->rank > GMILL_MAX_RANK) fail(GMILL_INVALID_ARGUMENT, "'", name, "' cannot have ", tensor->rank, " axes");
    const bool is_open = intent == GMILL_INTENT_OUT && (!tensor->data || tensor->type == gmill_type{});
    if (!is_open && tensor->type != to_public(type.dtype)) {
      fail(GMILL_INVALID_ARGUMENT, intent == GMILL_INTENT_OUT ? "output '" : "input '", name, "' has type ",
           dtype_of(*tensor), ", but must have type ", type.dtype);
    }
  }
  bind_shapes([&](size_t input) {
    const gmill_tensor& tensor = *arguments[outputs + input].tensor;
    return std::span(tensor.shape, tensor.rank);
  });
  for (size_t index = 0; index < outputs; ++index) {
    gmill_tensor& tensor = *arguments[index].tensor;
    if (!output_memory(index, tensor.data, tensor.size).data()) std::ranges::fill(tensor.strides, 0);
    if (executor_.is_exact(index)) set_shape(tensor, executor_.output(index));
  }
  for (size_t index = 0; index < staging_.size(); ++index) {
    const gmill_tensor& tensor = *arguments[outputs + index].tensor;
    if (is_row_major(tensor)) continue;
    expect_room(tensor, function_.inputs[index].name);
    staging_[index].reserve(executor_.input_bytes(index));
    gather_tensor(machine_.kernels(), tensor, staging_[index].data());
    executor_.set_input(index, {staging_[index].data(), static_cast<size_t>(staging_[index].size())});
  }
}

void Instance::give_tensors(std::span<gmill_argument> arguments) {
  const size_t outputs = function_.outputs.size();
  for (size_t index = 0; index < outputs; ++index) {
    gmill_tensor& tensor = *arguments[index].tensor;
    if (!executor_.is_exact(index)) set_shape(tensor, executor_.output(index));
    const Bytes written = executor_.output_memory(index);
    if (!tensor.data || !has_strides(tensor)) {
      if (tensor.data != written.data() || written.data() == executor_.own_output_memory(index).data()) {
        tensor.data = written.data();
        tensor.size = written.size();
      }
    } else if (tensor.data != written.data() && !written.empty()) {
      expect_room(tensor, function_.outputs[index].name);
      scatter_tensor(machine_.kernels(), written.data(), tensor);
    }
  }
  for (size_t index = 0; index < staging_.size(); ++index) {
    const gmill_tensor& tensor = *arguments[outputs + index].tensor;
    if (function_.inputs[index].update && !is_row_major(tensor))
      scatter_tensor(machine_.kernels(), staging_[index].data(), tensor);
  }
}

}  // namespace gmill
