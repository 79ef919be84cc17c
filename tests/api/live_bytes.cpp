// Prints the most bytes of intermediate tensors that are alive during any one step: the floor of a workspace.
//
//   live_bytes GRAPH SIZE...
//
// The sizes are those of all the inputs' axes, in order.
#include <algorithm>
#include <cstdio>

#include "runtime/file/reader.hpp"
#include "runtime/plan/schedule.hpp"

int main(int /*count*/, char** words) {
  using namespace gmill;
  const Module module = read_module(map_file(words[1]), false);
  const Schedule schedule(module.functions[0]);
  std::vector<int64_t> symbols(schedule.function.symbols.size()), slots = schedule.dims.initial_slots();
  char** word = words + 2;
  for (const Input& input : schedule.function.inputs) {
    for (const Dim& size : schedule.function.type(input.value).shape) {
      const int64_t given = std::stoll(*word++);
      if (size.symbol()) symbols[size.symbol()->id] = given;
    }
  }
  schedule.dims.run(0, symbols, slots);

  const PlacedFunction& placed = schedule.placed;
  std::vector<int64_t> alive(placed.tasks.size());
  for (int buffer = 0; buffer < std::ssize(placed.buffers); ++buffer) {
    if (placed.buffers[buffer].kind != Buffer::Workspace) continue;
    const auto is_there = [&](ValueId value) { return placed.placements[value].buffer == buffer; };
    const auto touches = [&](const Task& task) {
      return std::ranges::any_of(task.node.inputs, is_there) || std::ranges::any_of(task.node.outputs, is_there);
    };
    const auto first = std::ranges::find_if(placed.tasks, touches);
    const auto last = std::find_if(placed.tasks.rbegin(), placed.tasks.rend(), touches).base();
    for (auto task = first; task < last; ++task) {
      alive[task - placed.tasks.begin()] += round_up(slots[schedule.buffer_slots[buffer]], alignment);
    }
  }
  std::puts(cat(std::ranges::max(alive)).c_str());
}
