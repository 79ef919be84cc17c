#include "runtime/plan/in_place.hpp"

#include <algorithm>

#include "runtime/ops/indexing.hpp"
#include "runtime/ops/map.hpp"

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

}  // namespace

bool share_memory(PlacedFunction& placed, int input_buffer, int output_buffer) {
  // Whether a node begins by copying a part of the input to the same part of the output.
  const auto keeps_place = [&](const Node& node) {
    const Map* map = node.op.as<Map>();
    if (!node.op.as<Scatter>() && !(map && map->program.empty() && node.inputs.size() == 1)) return false;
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
