// Shapes and preparation. Arguments are in instance_arguments.cpp.
#include "runtime/graph/instance.hpp"

#include "runtime/graph/tensors.hpp"
#include "runtime/pages.hpp"

namespace gmill {

Instance::Instance(const Graph& graph, const Schedule& schedule, Machine& machine)
    : graph_(graph),
      schedule_(schedule),
      function_(schedule.function),
      outputs_(function_.outputs.size()),
      machine_(machine),
      shapes_(function_),
      executor_(schedule, machine, shapes_.symbols()),
      loans_(outputs_),
      staging_(argument_count(function_)),
      extents_(argument_count(function_) + 1) {
  // Any other graph is sized when it is first used, since its host may be about to choose the threads.
  if (!has_shapes() || !graph.module().single_thread) return;
  reserve_ahead();
  executor_.prepare();
}

void Instance::imitate(const Instance& other, gmill_argument_type type) {
  shapes_.copy_from(other.shapes_);
  prepared_flags_ = other.prepared_flags_;
  prepare_again(type);
  if (!has_shapes()) return;
  if (!prepared_flags_) reserve_ahead();
  executor_.prepare();
}

void Instance::recall_loans(Instance& other) {
  for (size_t i = 0; i < loans_.size(); ++i) {
    other.loans_[i].replace({});
    loans_[i].replaced = std::move(other.loans_[i].replaced);
  }
}

// A host that brings its own workspace and outputs expects a single-thread graph not to allocate, prepared or not.
void Instance::reserve_ahead() {
  if (!graph_.module().single_thread || !executor_.has_late_sizes() || machine_.host().backend.backend) return;
  shapes_.mark();
  try {
    executor_.reserve(Residency::Lazy, false);
  } catch (const Error& error) {
    // The data may well need less than its bound.
    if (error.status() != GMILL_OUT_OF_MEMORY) throw;
  }
}

void Instance::refuse_count(size_t count) const {
  fail(GMILL_INVALID_ARGUMENT, "the function has ", staging_.size(), " arguments (", outputs_, " outputs, then ",
       function_.inputs.size(), " inputs), but was given ", count);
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
  InputShapes::Sizes room;
  bind_shapes([&](size_t input) {
    const auto [rank, sizes] = shapes[outputs_ + input];
    return rank > 0 ? std::span<const int64_t>(sizes, rank) : shapes_.as_compiled(input, room);
  });
  const gmill_shape_certainty found = executor_.certainty();
  if (certainty) *certainty = found;
  for (size_t index = 0; index < outputs_; ++index) {
    const auto [rank, sizes] = shapes[index];
    if (rank > 0) executor_.bound_output(index, {sizes, rank});
  }
}

void Instance::set_batch_size(int64_t size) {
  if (!shapes_.has_batch_axis_for(size)) fail(GMILL_INVALID_SHAPE, "no input can have ", size, " as its first size");
  InputShapes::Sizes room;
  bind_shapes([&](size_t input) { return shapes_.for_batch(input, size, room); });
}

gmill_tensor Instance::tensor(size_t position) {
  const auto [name, type, intent, index] = argument_at(function_, position);
  gmill_tensor tensor = describe_tensor(name, type);
  if (has_shapes() && (intent != GMILL_INTENT_OUT || executor().is_known(index))) {
    set_shape(tensor, intent == GMILL_INTENT_OUT ? executor().output(index) : executor().input(index));
  }
  if (std::count(tensor.shape, tensor.shape + tensor.rank, GMILL_DYNAMIC) == 0) fill_row_major_strides(tensor);
  return tensor;
}

void Instance::prepare(std::span<gmill_shape> bounds, uint32_t flags, gmill_argument_type type) {
  const bool was_confined = std::exchange(shapes_.is_confined, false);
  shapes_.takes_unlisted = true;
  try {
    InputShapes::Sizes room;
    bounds.empty() ? bind_shapes([&](size_t input) { return shapes_.present_or_largest(input, room); })
                   : set_shapes(bounds, nullptr);
  } catch (...) {
    shapes_.is_confined = was_confined;
    shapes_.takes_unlisted = false;
    throw;
  }
  shapes_.takes_unlisted = false;
  shapes_.mark();
  shapes_.is_confined = true;
  prepared_flags_ = flags;
  prepare_again(type);
}

void Instance::prepare_again(gmill_argument_type type) {
  if (!prepared_flags_) return;
  try {
    shapes_.at_mark([&] { reserve(type); });
    executor_.prepare();
  } catch (...) {
    prepared_flags_.reset();
    shapes_.is_confined = false;
    throw;
  }
}

void Instance::reserve(gmill_argument_type type) {
  const bool locks = *prepared_flags_ & GMILL_PREPARE_LOCK_PAGES;
  const Residency residency = locks ? Residency::Locked : Residency::Touched;
  is_bounded_ = executor_.reserve(residency, !(*prepared_flags_ & GMILL_PREPARE_CALLER_WORKSPACE));
  for (size_t position = 0; position < staging_.size(); ++position) {
    const std::optional<int64_t> size =
        position < outputs_ ? executor_.most_output_bytes(position) : executor_.most_input_bytes(position - outputs_);
    if (size && position < outputs_ && !machine_.host().outputs.reallocate) {
      Loan& loan = loans_[position];
      if (!loan.block.data() || loan.block.size() < *size) loan.replace(Block(*size));
      loan.block.make_resident(residency);
    }
    if (size && type == GMILL_ARGUMENT_TENSOR) {
      staging_[position].reserve(*size, machine_.host().workspace);
      staging_[position].make_resident(residency);
    }
  }
  graph_.make_resident(residency);
  touch_stack();
}

const char* Instance::real_time_obstacle() const {
  if (!graph_.module().single_thread) return "the graph was not compiled for the single-thread target";
  if (!prepared_flags_) return "the function has not been prepared";
  if (!is_bounded_) return "the data can make a tensor larger than any bound";
  return machine_.real_time_obstacle();
}

}  // namespace gmill
