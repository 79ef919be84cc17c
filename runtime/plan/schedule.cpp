#include "runtime/plan/schedule.hpp"

#include <ranges>

#include "runtime/ir/size_limit.hpp"
#include "runtime/ops/search.hpp"

namespace gmill {
namespace {

// Steps and layouts rely on the limit from the start. Sizes that vary are checked again whenever they are set.
const Function& within_limit(const Function& function) {
  for (const Value& value : function.values) {
    const Shape& shape = value.type.shape;
    if (is_too_large(shape | std::views::transform([](const Dim& size) { return size.range().min; })))
      fail(GMILL_UNSUPPORTED, "a tensor of shape ", shape, " is too large; the most is ", max_elements, " elements");
  }
  return function;  // NOLINT(bugprone-return-const-ref-from-parameter): the schedule refers to it anyway
}

void find_segments(Schedule& schedule) {
  const std::vector<Task>& tasks = schedule.placed.tasks;
  for (size_t i = 0; i < tasks.size(); ++i) {
    Schedule::Segment& segment = schedule.segments[tasks[i].segment];
    if (segment.last_task == 0) segment.first_task = i;
    segment.last_task = i + 1;
    for (const Dim& symbol : tasks[i].node.op.binds()) {
      schedule.dims.bind_in(tasks[i].segment, symbol);
      segment.symbols.push_back(symbol.symbol());
    }
    if (const NonZero* search = tasks[i].node.op.as<NonZero>()) {
      schedule.dims.limit(search->count, schedule.placed.values[tasks[i].node.inputs[0]].type.shape[0]);
    }
  }
}

void add_checks(Schedule& schedule) {
  DimProgram& dims = schedule.dims;
  for (const Requirement& requirement : schedule.function.constraints.requirements()) {
    const int left = dims.slot(requirement.left), right = dims.slot(requirement.right);
    schedule.segments[std::max(dims.segment_of(left), dims.segment_of(right))].checks.push_back(
        {&requirement, left, right});
    if (requirement.relation == Relation::EqualOrOne) continue;
    if (requirement.relation != Relation::AtLeast) dims.limit(requirement.left, requirement.right);
    if (requirement.relation != Relation::AtMost) dims.limit(requirement.right, requirement.left);
  }
}

void add_value(Schedule& schedule, ValueId value, int segment) {
  std::vector<int>& slots = schedule.value_slots[value];
  if (slots.empty()) {
    const Shape& shape = schedule.placed.values[value].type.shape;
    const Layout& layout = schedule.placed.placements[value].layout;
    slots.reserve(1 + 2 * shape.size());
    slots.push_back(schedule.dims.slot(layout.offset));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      slots.push_back(schedule.dims.slot(shape[axis]));
      slots.push_back(schedule.dims.slot(layout.strides[axis]));
    }
  }
  for (const int slot : slots) expect(schedule.dims.segment_of(slot) <= segment, "a size is used before it is known");
}

// What its step may ask for as it is made. Sizes within bodies are their own business.
void describe_task(Schedule& schedule, const Node& node) {
  std::vector<TensorType>& types = schedule.operand_types.emplace_back();
  types.reserve(node.inputs.size() + node.outputs.size());
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) types.push_back(schedule.placed.values[value].type);
  }
  if (!schedule.bodies.back().empty()) return;
  for (const Attribute& attribute : node.op.attributes()) {
    for (const Dim& size : attribute.dims) schedule.dims.slot(size);
  }
}

// By buffer. Where a value fills one, they are its sizes and that of its elements.
std::vector<Shape> factors_of_buffers(const PlacedFunction& placed) {
  std::vector<Shape> factors(placed.buffers.size());
  for (size_t value = 0; value < placed.values.size() && !factors.empty(); ++value) {
    const TensorType& type = placed.values[value].type;
    const int buffer = placed.placements[value].buffer;
    if (!factors[buffer].empty() || type.storage != Storage::Strided) continue;
    if (byte_size(type) != placed.buffers[buffer].bytes) continue;
    factors[buffer] = type.shape;
    factors[buffer].emplace_back(size_of(type.dtype));
  }
  for (size_t buffer = 0; buffer < factors.size(); ++buffer) {
    if (factors[buffer].empty() || placed.buffers[buffer].bytes.is_constant())
      factors[buffer] = {placed.buffers[buffer].bytes};
  }
  return factors;
}

void plan_arenas(Schedule& schedule) {
  const PlacedFunction& placed = schedule.placed;
  std::vector<Lifetime> lifetimes(placed.buffers.size(), {.first = -1});
  for (int i = 0; i < std::ssize(placed.tasks); ++i) {
    const Node& node = placed.tasks[i].node;
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        Lifetime& lifetime = lifetimes[placed.placements[value].buffer];
        if (lifetime.first < 0) lifetime.first = i;
        lifetime.last = i;
      }
    }
  }
  // A chain writes its result while its first steps still read.
  for (const ChainPlan& chain : schedule.chains) {
    const auto buffer_of = [&](ValueId value) { return placed.placements[value].buffer; };
    std::vector<int>& rivals = lifetimes[buffer_of(placed.tasks[chain.last()].node.outputs[0])].rivals;
    for (size_t task = chain.first; task < chain.last(); ++task) {
      for (const ValueId value : placed.tasks[task].node.inputs | std::views::drop(task > chain.first ? 1 : 0))
        rivals.push_back(buffer_of(value));
    }
  }
  const std::vector<Shape> factors = factors_of_buffers(placed);
  std::vector<std::vector<Lifetime>> by_segment(schedule.segments.size());
  for (int i = 0; i < std::ssize(placed.buffers); ++i) {
    const Buffer& buffer = placed.buffers[i];
    const auto& [unused, first, last, size, rivals] = lifetimes[i];
    const int slot = schedule.buffer_slots.emplace_back(schedule.dims.product_slot(factors[i]));
    expect(schedule.dims.segment_of(slot) <= buffer.segment, "a size is used before it is known");
    if (buffer.kind == Buffer::Output) schedule.segments[buffer.segment].outputs.push_back(buffer.index);
    if (buffer.kind == Buffer::Workspace && first >= 0)
      by_segment[buffer.segment].push_back({i, first, last, buffer.bytes.typical(), rivals});
  }
  for (size_t i = 0; i < by_segment.size(); ++i) schedule.segments[i].arena = Arena(std::move(by_segment[i]));
}

}  // namespace

Schedule::Schedule(const Function& function, size_t state_count)
    : function(within_limit(function)),
      placed(place(function, state_count)),
      dims(placed.segment_count),
      segments(placed.segment_count),
      chains(find_chains(placed)),
      value_slots(placed.values.size()) {
  find_segments(*this);
  add_checks(*this);
  for (const Input& input : function.inputs) add_value(*this, input.value, 0);
  for (const ValueId result : placed.results)
    add_value(*this, result, placed.buffers[placed.placements[result].buffer].segment);
  for (const PlacedState& state : placed.states)
    if (state.kind == PlacedState::Ring) add_value(*this, function.nodes[state.history].outputs[0], 0);
  for (const auto& [node, segment] : placed.tasks) {
    const int input_segment = node.op.binds().empty() ? segment : segment - 1;
    for (const ValueId value : node.inputs) add_value(*this, value, input_segment);
    for (const ValueId value : node.outputs) add_value(*this, value, segment);
    std::vector<Schedule>& own = bodies.emplace_back();
    for (const Body& body : bodies_of(node.op)) own.emplace_back(*body);
    describe_task(*this, node);
  }
  for (ChainPlan& chain : chains)
    for (Link& link : chain.links) link.before_slot = dims.slot(link.window.before);
  plan_arenas(*this);
}

}  // namespace gmill
