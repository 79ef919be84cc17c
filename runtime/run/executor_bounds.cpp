// The part of Executor that works out how large sizes can become, and allocates for that.
#include "runtime/ops/control.hpp"
#include "runtime/run/executor.hpp"

namespace gmill {
namespace {

bool may_hold(Relation relation, Range left, Range right) {
  switch (relation) {
    case Relation::AtMost: return left.min <= right.max;
    case Relation::AtLeast: return left.max >= right.min;
    case Relation::Equal: return left.min <= right.max && left.max >= right.min;
    default: return true;
  }
}

}  // namespace

std::optional<int64_t> Executor::most_bytes(int buffer) const {
  const int64_t most = ranges_[schedule_.buffer_slots[buffer]].max;
  return most < Arena::too_large ? std::optional(std::max<int64_t>(most, 0)) : std::nullopt;
}

bool Executor::has_bounded_shape(ValueId value) const {
  const std::vector<int>& slots = schedule_.value_slots[value];
  for (size_t size = 1; size < slots.size(); size += 2) {
    if (ranges_[slots[size]].max >= Arena::too_large) return false;
  }
  return true;
}

int64_t Executor::arena_bound(int segment) {
  const auto size = [&](int buffer) { return most_bytes(buffer).value_or(Arena::too_large); };
  return schedule_.segments[segment].arena.lay_out(size, trial_starts_, ends_);
}

int64_t Executor::workspace_size() {
  dims_.find_limits(symbols_, true, limits_);
  dims_.bound(0, limits_, ranges_);
  const int64_t bound = arena_bound(0);
  return bound < Arena::too_large ? bound : arena_sizes_[0];
}

// A size that a branch decides is at most the larger of those that its bodies give.
void Executor::limit_results_of_branch(size_t task, std::span<Range> limits) const {
  const If* branch = schedule_.placed.tasks[task].node.op.as<If>();
  for (size_t result = 0; branch && result < branch->shapes.size(); ++result) {
    for (size_t axis = 0; axis < branch->shapes[result].size(); ++axis) {
      const Dim& size = branch->shapes[result][axis];
      if (std::ranges::count(branch->symbols, size) == 0) continue;
      int64_t most = 0;
      for (const auto& [owner, body] : bodies_) {
        if (owner == task) most = std::max(most, body->output_range(result, axis).max);
      }
      limits[size.symbol()->id].max = most;
    }
  }
}

// Finds the range of every slot, here and in the bodies.
gmill_shape_certainty Executor::bound(std::span<Range> limits) {
  gmill_shape_certainty certainty = arenas_.size() == 1 ? GMILL_SHAPES_EXACT : GMILL_SHAPES_BOUNDED;
  auto body = bodies_.begin();
  const auto bound_bodies = [&](size_t last_task) {
    for (; body != bodies_.end() && body->task < last_task; ++body) {
      certainty = std::max(certainty, body->executor->bound(limits));
    }
  };
  for (int index = 0; index < std::ssize(arenas_); ++index) {
    const Schedule::Segment& segment = schedule_.segments[index];
    if (index > 0) {
      bound_bodies(segment.first_task + 1);
      limit_results_of_branch(segment.first_task, limits);
    }
    dims_.bound(index, limits, ranges_);
    bound_bodies(segment.last_task);
  }
  for (int buffer = 0; buffer < std::ssize(schedule_.buffer_slots); ++buffer) {
    if (!most_bytes(buffer)) return GMILL_SHAPES_UNBOUNDED;
  }
  for (ValueId value = 0; value < std::ssize(schedule_.value_slots); ++value) {
    if (!has_bounded_shape(value)) return GMILL_SHAPES_UNBOUNDED;
  }
  return certainty;
}

gmill_shape_certainty Executor::certainty() {
  if (!has_late_sizes()) return GMILL_SHAPES_EXACT;
  dims_.find_limits(symbols_, false, limits_);
  return bound(limits_);
}

void Executor::bound_output(size_t index, std::span<int64_t> sizes) const {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t most = is_exact(index) ? slots_[output_slot(index, axis)] : output_range(index, axis).max;
    sizes[axis] = most < Arena::too_large ? most : GMILL_DYNAMIC;
  }
}

void Executor::most_output_shape(size_t index, std::span<int64_t> sizes) const {
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t most = output_range(index, axis).max;
    sizes[axis] = most < Arena::too_large ? std::max<int64_t>(most, 0) : GMILL_DYNAMIC;
  }
}

bool Executor::may_run(int segment) const {
  return std::ranges::all_of(schedule_.segments[segment].checks, [&](const Schedule::Check& check) {
    return may_hold(check.requirement->relation, ranges_[check.left], ranges_[check.right]);
  });
}

// Steps say how much scratch memory they need when they are sized, so each is sized for the tops of the ranges.
void Executor::reserve_for_ranges(Residency residency, bool with_workspace) {
  const auto take = [&](Block& block, int64_t size) {
    if (size >= Arena::too_large || workspace_allocator().reallocate) return;
    block.reserve(size);
    block.make_resident(residency);
  };
  const auto is_bounded = [&](ValueId value) { return has_bounded_shape(value); };
  ready_segments_ = 0;
  // A stride or an offset can lack a bound where the sizes have one, and no step's needs depend on those.
  const auto top = [](Range range) { return range.max < Arena::too_large || range.min == range.max ? range.max : 0; };
  std::ranges::transform(ranges_, slots_.begin(), top);
  auto body = bodies_.begin();
  for (int index = 0; index < std::ssize(arenas_) && may_run(index); ++index) {
    const Schedule::Segment& segment = schedule_.segments[index];
    const int64_t arena_size = arena_bound(index);
    if (index > 0 || with_workspace) take(arenas_[index], arena_size);
    for (size_t task = segment.first_task; task < segment.last_task && arena_size < Arena::too_large; ++task) {
      const Node& node = schedule_.placed.tasks[task].node;
      if (std::ranges::all_of(node.inputs, is_bounded) && std::ranges::all_of(node.outputs, is_bounded))
        resize_stage(task);
    }
    for (; body != bodies_.end() && body->task < segment.last_task; ++body) {
      Executor& inner = *body->executor;
      inner.reserve_for_ranges(residency, true);
      for (OutputMemory& output : inner.outputs_)
        take(output.own, inner.most_bytes(output.buffer).value_or(Arena::too_large));
    }
  }
}

bool Executor::reserve(Residency residency, bool with_workspace) {
  dims_.find_limits(symbols_, true, limits_);
  const bool is_bounded = bound(limits_) != GMILL_SHAPES_UNBOUNDED;
  reserve_for_ranges(residency, with_workspace);
  machine_.keep_resident(residency);
  return is_bounded;
}

}  // namespace gmill
