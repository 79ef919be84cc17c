// The executor's side of chains.
#include <algorithm>
#include <ranges>

#include "runtime/run/executor.hpp"

namespace gmill {
namespace {

auto tasks_of(const ChainPlan& plan) { return std::views::iota(plan.first, plan.last() + 1); }

}  // namespace

void Executor::make_chains() {
  const PlacedFunction& placed = schedule_.placed;
  is_link_.resize(placed.buffers.size());
  if (device_) return;
  for (const ChainPlan& plan : schedule_.chains) {
    std::vector<int> bases;
    for (const size_t task : tasks_of(plan)) {
      const Node& node = placed.tasks[task].node;
      for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ValueId value : *values) {
          const int buffer = placed.placements[value].buffer;
          bases.insert(bases.end(), {placed.buffers[buffer].segment, base_of(buffer)});
        }
      }
      if (task < plan.last()) is_link_[placed.placements[node.outputs[0]].buffer] = true;
      stages_[task].chain = static_cast<int>(chains_.size());
    }
    chains_.push_back({&plan, std::make_unique<Chain>(plan, std::move(bases), bases_.size(), machine_.canceller)});
  }
}

void Executor::resize_member(size_t task, const Sizes& sizes, const Work& work) {
  auto& [plan, chain, tasks, is_shared] = chains_[stages_[task].chain];
  const size_t index = task - plan->first;
  const int64_t before = index > 0 ? slots_[plan->links[index - 1].before_slot] : 0;
  chain->set_member(index, *stages_[task].step, sizes, work, before);
  const auto members = std::span(stages_).subspan(plan->first, index + 1);
  if (task < plan->last() || std::ranges::count(members, 0, &Stage::tasks) > 0) return;
  const Work whole = chain->resize(sizes);
  tasks = whole.tasks;
  is_shared = std::ranges::any_of(members, &Stage::is_shared);
  machine_.provide(whole.scratch, is_shared);
}

bool Executor::run_chain(size_t task) {
  const auto& [plan, chain, tasks, is_shared] = chains_[stages_[task].chain];
  if (tasks == 0 || machine_.checks_values) {
    const int buffer = schedule_.placed.placements[schedule_.placed.tasks[task].node.outputs[0]].buffer;
    if (is_link_[buffer]) bases_[base_of(buffer)] = bases_[schedule_.placed.buffers[buffer].segment] + starts_[buffer];
    return false;
  }
  if (task > plan->first) return true;
  machine_.canceller.poll();
  chain->is_timed = machine_.is_profiling;
  const Frame frame{bases_.data()};
  is_shared ? machine_.run_shared(*chain, frame, tasks) : machine_.run_alone(*chain, frame, tasks);
  return true;
}

// All of it was counted for the first task. Threads make the members' own times add up to more.
void Executor::share_time(const ChainStage& stage) {
  const auto members = std::span(costs_).subspan(stage.plan->first, stage.plan->links.size() + 1);
  if (stage.tasks == 0 || machine_.checks_values) return;
  const auto whole = static_cast<double>(members[0].nanoseconds);
  double sum = 1;
  for (size_t i = 0; i < members.size(); ++i)
    sum += static_cast<double>(members[i].nanoseconds = stage.chain->take_nanoseconds(i));
  for (Cost& cost : members)
    cost.nanoseconds = static_cast<int64_t>(whole * static_cast<double>(cost.nanoseconds) / sum);
}

}  // namespace gmill
