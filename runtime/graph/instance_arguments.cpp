// The half of Instance that binds and checks a call's arguments.
#include "runtime/graph/instance.hpp"
#include "runtime/graph/tensors.hpp"
#include "runtime/threads/denormals.hpp"

namespace gmill {
namespace {

// For a tensor that is written to. Strides left over from a smaller shape would lose results.
int64_t expect_own_room(const gmill_tensor& tensor, std::string_view name) {
  const int64_t needed = expect_room(tensor, name);
  if (needed > 0 && may_overlap_itself(tensor)) {
    fail(GMILL_INVALID_ARGUMENT, "'", name, "' is written to, but its strides ",
         std::vector(tensor.strides, tensor.strides + tensor.rank), " leave too little room for the shape ",
         std::vector(tensor.shape, tensor.shape + tensor.rank));
  }
  return needed;
}

void check_description(const gmill_tensor* tensor, const Argument& argument) {
  const auto& [name, type, intent, index] = argument;
  if (!tensor) fail(GMILL_INVALID_ARGUMENT, "the tensor for '", name, "' is null");
  if (tensor->rank > GMILL_MAX_RANK) fail(GMILL_INVALID_ARGUMENT, "'", name, "' cannot have ", tensor->rank, " axes");
  const bool is_open = intent == GMILL_INTENT_OUT && (!tensor->data || static_cast<int>(tensor->type) == 0);
  if (!is_open && tensor->type != to_public(type.dtype)) {
    fail(GMILL_INVALID_ARGUMENT, intent == GMILL_INTENT_OUT ? "output '" : "input '", name, "' has type ",
         dtype_of(*tensor), ", but must have type ", type.dtype);
  }
}

}  // namespace

inline void Instance::note_use(size_t position, const void* data, int64_t size) {
  const auto start = reinterpret_cast<std::uintptr_t>(data);
  const Extent extent{start, start + size};
  if (extents_[position] == extent) return;
  extents_[position] = extent;
  is_memory_checked_ = false;
}

inline void Instance::bind_input(size_t index, void* data, size_t size) {
  executor_.set_input(index, {static_cast<std::byte*>(data), size});
  note_use(outputs_ + index, data, std::min<size_t>(size, executor_.input_bytes(index)));
}

inline void Instance::bind_output(size_t index, void* data, size_t size, Loan& loan) {
  if (loan.is_meant_by(data)) {
    const Allocator& allocator = machine_.host().outputs;
    executor_.set_output(index, loan.block, allocator);
    note_use(index, loan.block.data(), allocator.reallocate ? 0 : loan.block.size());
  } else {
    executor_.set_output(index, {static_cast<std::byte*>(data), size});
    note_use(index, data,
             std::min<size_t>(size, executor_.is_exact(index) ? executor_.output_bytes(index) : INT64_MAX));
  }
}

void Instance::check_memory() const {
  const size_t count = staging_.size();
  const auto name = [&](size_t i) {
    return i < count ? cat("'", argument_at(function_, i).name, "'") : "the workspace";
  };
  for (size_t i = 0; i <= count; ++i) {
    const auto [start, end] = extents_[i];
    if (start == end) continue;
    if (start == 0) fail(GMILL_INVALID_ARGUMENT, "the data of ", name(i), " is null");
    const int64_t unit = i < count ? size_of(argument_at(function_, i).type.dtype) : alignment;
    if ((start & (unit - 1)) != 0) fail(GMILL_INVALID_ARGUMENT, name(i), " must be aligned to ", unit, " bytes");
    if (i >= outputs_ && i < count && !function_.inputs[i - outputs_].update) continue;
    for (size_t j = 0; j <= count; ++j) {
      if (std::max(start, extents_[j].start) < std::min(end, extents_[j].end) && j != i) {
        fail(GMILL_INVALID_ARGUMENT, name(i), " is written to, so it may not overlap ", name(j));
      }
    }
  }
}

inline void Instance::run(Bytes workspace) {
  if (!workspace.data() && (prepared_flags_.value_or(0) & GMILL_PREPARE_CALLER_WORKSPACE)) {
    fail(GMILL_INVALID_ARGUMENT, "the context was prepared for the caller's workspace, but was given none");
  }
  note_use(staging_.size(), workspace.data(), std::ssize(workspace));
  if (!is_memory_checked_) check_memory();
  is_memory_checked_ = true;
  const FlushDenormals flush;
  executor_.run(workspace);
}

// They are made as a set first needs them, so that a batch that brings its outputs allocates nothing.
Instance::Loan* Instance::loans_of_set(size_t set, std::span<const gmill_argument> outputs, gmill_argument_type type) {
  const auto has_memory = [&](const gmill_argument& output) {
    return output.data && (type == GMILL_ARGUMENT_POINTER || output.tensor->data);
  };
  if (loans_.size() <= set * outputs_) {
    if (std::ranges::all_of(outputs, has_memory)) return loans_.data();
    loans_.resize((set + 1) * outputs_);
  }
  return loans_.data() + set * outputs_;
}

void Instance::execute(std::span<gmill_argument> arguments, gmill_argument_type type, Bytes workspace, size_t set) {
  expect_all_arguments(arguments.size());
  Loan* const loans = set == 0 ? loans_.data() : loans_of_set(set, arguments.first(outputs_), type);
  if (type == GMILL_ARGUMENT_TENSOR) {
    take_tensors(arguments, loans);
    run(workspace);
    return give_tensors(arguments, loans);
  }
  executor();
  for (size_t i = 0; i < outputs_; ++i) {
    // A loan can move in a call that then fails, which must not leave the caller with its old address.
    if (loans[i].is_meant_by(arguments[i].data)) arguments[i] = {};
    bind_output(i, arguments[i].data, arguments[i].size, loans[i]);
  }
  for (size_t i = outputs_; i < arguments.size(); ++i) bind_input(i - outputs_, arguments[i].data, arguments[i].size);
  run(workspace);
  for (size_t i = 0; i < outputs_; ++i) {
    if (executor_.is_lent(i, loans[i].block)) arguments[i] = {{loans[i].hand_out()}, size_t(executor_.output_bytes(i))};
  }
}

void Instance::take_tensors(std::span<gmill_argument> arguments, Loan* loans) {
  for (size_t i = 0; i < arguments.size(); ++i) check_description(arguments[i].tensor, argument_at(function_, i));
  bind_shapes([&](size_t input) {
    const gmill_tensor& tensor = *arguments[outputs_ + input].tensor;
    return std::span(tensor.shape, tensor.rank);
  });
  for (size_t index = 0; index < outputs_; ++index) {
    gmill_tensor& tensor = *arguments[index].tensor;
    const bool is_exact = executor_.is_exact(index);
    tensor.rank = function_.type(function_.outputs[index].value).shape.size();
    if (is_exact) set_shape(tensor, executor_.output(index));
    if (loans[index].is_meant_by(tensor.data)) {
      tensor.data = nullptr;
      std::ranges::fill(tensor.strides, 0);
    }
    if (is_exact ? is_row_major(tensor) : !has_strides(tensor)) {
      bind_output(index, tensor.data, tensor.size, loans[index]);
    } else {
      executor_.set_output(index, staging_[index], machine_.host().workspace);
      note_use(index, tensor.data, is_exact ? expect_own_room(tensor, function_.outputs[index].name) : tensor.size);
    }
  }
  for (size_t index = 0; index < function_.inputs.size(); ++index) {
    const gmill_tensor& tensor = *arguments[outputs_ + index].tensor;
    if (is_row_major(tensor)) {
      bind_input(index, tensor.data, tensor.size);
      continue;
    }
    const Input& input = function_.inputs[index];
    note_use(outputs_ + index, tensor.data, (input.update ? expect_own_room : expect_room)(tensor, input.name));
    Block& staging = staging_[outputs_ + index];
    staging.reserve(executor_.input_bytes(index), machine_.host().workspace);
    gather_tensor(machine_.kernels(), tensor, staging.data());
    executor_.set_input(index, staging.bytes());
  }
}

void Instance::give_tensors(std::span<gmill_argument> arguments, Loan* loans) {
  for (size_t index = 0; index < outputs_; ++index) {
    gmill_tensor& tensor = *arguments[index].tensor;
    if (!executor_.is_exact(index)) set_shape(tensor, executor_.output(index));
    if (executor_.is_lent(index, loans[index].block)) {
      tensor.data = loans[index].hand_out();
      tensor.size = executor_.output_bytes(index);
      fill_row_major_strides(tensor);
    } else if (executor_.is_lent(index, staging_[index]) &&
               expect_own_room(tensor, function_.outputs[index].name) > 0) {
      scatter_tensor(machine_.kernels(), staging_[index].data(), tensor);
    }
  }
  for (size_t position = outputs_; position < arguments.size(); ++position) {
    const gmill_tensor& tensor = *arguments[position].tensor;
    if (function_.inputs[position - outputs_].update && !is_row_major(tensor))
      scatter_tensor(machine_.kernels(), staging_[position].data(), tensor);
  }
}

}  // namespace gmill
