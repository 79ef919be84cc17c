#include "runtime/plan/in_place.hpp"

#include <algorithm>

#include "runtime/ops/map.hpp"
#include "runtime/ops/scatter.hpp"

namespace gmill {
namespace {

// The first and the last element of its buffer that a value may cover.
Range extent(const PlacedFunction& placed, ValueId value) {
  const Layout& layout = placed.placements[value].layout;
  Dim first = layout.offset, last = layout.offset;
  for (size_t axis = 0; axis < layout.strides.size(); ++axis) {
    const Dim reach = (placed.values[value].type.shape[axis] - 1) * layout.strides[axis];
    first = first + min(reach, 0);
    last = last + max(reach, 0);
  }
  return {first.range().min, last.range().max};
}

bool is_copy(const Node& node) {
  const Map* map = node.op.as<Map>();
  return map && map->program.empty() && node.inputs.size() == 1;
}

bool touches(const PlacedFunction& placed, const std::vector<ValueId>& values, int buffer) {
  return std::ranges::any_of(values, [&](ValueId value) { return placed.placements[value].buffer == buffer; });
}

bool fills_buffer(const PlacedFunction& placed, ValueId value) {
  const auto& [buffer, layout] = placed.placements[value];
  const TensorType& type = placed.values[value].type;
  return layout.offset == 0 && byte_size(type) == placed.buffers[buffer].bytes &&
         same_strides(type.shape, layout, dense(type.shape, {}));
}

void move_buffer(PlacedFunction& placed, int from, int to) {
  for (Placement& placement : placed.placements)
    if (placement.buffer == from) placement.buffer = to;
}

// A Scatter that is the last to read its operand.
struct Overwrite {
  int from, to;                 // The buffers of that and of its result.
  std::vector<size_t> writers;  // The later tasks that write the first.
};

std::optional<Overwrite> overwrite_by(const PlacedFunction& placed, size_t task) {
  const Node& node = placed.tasks[task].node;
  if (!node.op.as<Scatter>() || !fills_buffer(placed, node.inputs[0]) || !fills_buffer(placed, node.outputs[0]))
    return {};
  Overwrite found{placed.placements[node.inputs[0]].buffer, placed.placements[node.outputs[0]].buffer};
  if (touches(placed, {node.inputs[1], node.inputs[2]}, found.from)) return {};
  for (size_t i = task + 1; i < placed.tasks.size(); ++i) {
    if (touches(placed, placed.tasks[i].node.inputs, found.from)) return {};
    if (touches(placed, placed.tasks[i].node.outputs, found.from)) found.writers.push_back(i);
  }
  return found;
}

}  // namespace

void scatter_in_place(PlacedFunction& placed) {
  // Going backward, a result has its final buffer before its operand joins it.
  for (size_t task = placed.tasks.size(); task-- > 0;) {
    const std::optional<Overwrite> overwrite = overwrite_by(placed, task);
    if (!overwrite) continue;
    const auto& [from, to, writers] = *overwrite;
    const Buffer &operand = placed.buffers[from], &result = placed.buffers[to];
    if (operand.kind == Buffer::Workspace && writers.empty()) {
      if (result.kind == Buffer::Workspace) {
        move_buffer(placed, to, from);
      } else if (result.kind == Buffer::Output && result.segment == operand.segment) {
        move_buffer(placed, from, to);
      }
    } else if (operand.kind == Buffer::Input && result.kind == Buffer::Workspace && writers.size() == 1) {
      const Node& writer = placed.tasks[writers[0]].node;
      if (!is_copy(writer) || !touches(placed, writer.inputs, to) || !fills_buffer(placed, writer.inputs[0]) ||
          !fills_buffer(placed, writer.outputs[0]))
        continue;
      move_buffer(placed, to, from);
      placed.tasks.erase(placed.tasks.begin() + static_cast<std::ptrdiff_t>(writers[0]));
    }
  }
}

bool share_memory(PlacedFunction& placed, int input_buffer, int output_buffer) {
  // Whether a node begins by copying a part of the input to the same part of the output.
  const auto keeps_place = [&](const Node& node) {
    if (!node.op.as<Scatter>() && !is_copy(node)) return false;
    const Placement &from = placed.placements[node.inputs[0]], &to = placed.placements[node.outputs[0]];
    return from.buffer == input_buffer && to.buffer == output_buffer && from.layout.offset == to.layout.offset &&
           same_strides(placed.values[node.inputs[0]].type.shape, from.layout, to.layout);
  };
  const auto is_needless = [&](const Task& task) { return task.node.op.as<Map>() && keeps_place(task.node); };
  if (std::ranges::none_of(placed.tasks, keeps_place, &Task::node)) return false;

  std::vector<Range> written;
  const auto is_overwritten = [&](ValueId value) {
    if (placed.placements[value].buffer != input_buffer) return false;
    const Range read = extent(placed, value);
    return std::ranges::any_of(written, [&](Range other) { return read.min <= other.max && other.min <= read.max; });
  };
  for (const Task& task : placed.tasks) {
    if (is_needless(task)) continue;
    const Node& node = task.node;
    const bool is_scatter = keeps_place(node);
    if (is_scatter && is_overwritten(node.inputs[0])) return false;
    for (const ValueId value : node.outputs)
      if (placed.placements[value].buffer == output_buffer) written.push_back(extent(placed, value));
    if (std::any_of(node.inputs.begin() + (is_scatter ? 1 : 0), node.inputs.end(), is_overwritten)) return false;
  }
  std::erase_if(placed.tasks, is_needless);
  return true;
}

}  // namespace gmill
