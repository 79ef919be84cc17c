#include "compiler/passes/rewriter.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/builder/functions.hpp"
#include "compiler/passes/programs.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill {
namespace {

// These keep the time linear. Stopping early costs only speed.
constexpr int max_sweeps = 8;
constexpr int max_rewrites_of_a_node = 2 * max_program_length;

bool jumps(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::Cast: return !is_float(instruction.type);
    case Opcode::Floor:
    case Opcode::Ceil:
    case Opcode::Round:
    case Opcode::Rem:
    case Opcode::Sign: return true;
    default: return info(instruction.opcode).signature == Signature::Test;
  }
}

// By value: whether it is made by a discontinuous function, or reaches one elementwise. floor(x / 3) is not
// floor(x * (1 / 3)).
std::vector<bool> exact_values(const Function& function) {
  std::vector<bool> exact(function.values.size());
  for (const Node& node : std::views::reverse(function.nodes)) {
    const Program* program = program_of(node.op);
    if (program && std::ranges::any_of(*program, jumps)) exact[node.outputs[0]] = true;
    if (!(node.op.as<Map>() || is_movement(node.op)) || !exact[node.outputs[0]]) continue;
    for (const ValueId input : node.inputs) exact[input] = true;
  }
  return exact;
}

}  // namespace

bool is_movement(const Op& op) { return op.as<View>() || op.as<Reshape>() || op.as<Concat>(); }

Rewriter::Rewriter(const Function& function)
    : original_(function),
      original_uses_(use_counts(function)),
      constant_(constant_values(function)),
      exact_(exact_values(function)),
      builder_(function.name),
      copies_(function.values.size()) {
  builder_.constraints() = function.constraints;
}

int Rewriter::uses(Tensor x) const { return x.id() < std::ssize(uses_) ? uses_[x.id()] : 0; }

Function Rewriter::sweep(Rules rules, const Translation& translate) {
  for (const Input& input : original_.inputs)
    copies_[input.value] = builder_.input(input.name, original_.type(input.value));
  for (size_t id = 0; id < copies_.size(); ++id) {
    if (original_.values[id].weight) copies_[id] = builder_.weight(original_.values[id].weight);
    if (copies_[id]) count(copies_[id].id(), original_uses_[id]);
  }
  const auto is_constant = [&](const Node& node) { return !node.outputs.empty() && constant_[node.outputs[0]]; };
  for (const Node& node : original_.nodes)
    if (is_constant(node)) copy(node, rules, translate);
  for (const Node& node : original_.nodes)
    if (!is_constant(node)) copy(node, rules, translate);

  for (const Output& output : original_.outputs) builder_.output(output.name, copies_[output.value]);
  for (const Input& input : original_.inputs)
    if (input.update) builder_.update(copies_[input.value], copies_[*input.update]);
  return builder_.finish();
}

void Rewriter::copy(const Node& node, Rules rules, const Translation& translate) {
  Tensors inputs;
  for (const ValueId input : node.inputs) inputs.push_back(copies_[input]);
  builder_.set_sources(node.sources);
  const Tensors results = translate ? translate(builder_, node, inputs) : builder_.add(node.op, inputs);

  for (size_t i = 0; i < results.size(); ++i) {
    copies_[node.outputs[i]] = results[i];
    count(results[i].id(), original_uses_[node.outputs[i]]);
  }
  // A node that binds symbols may be needed though nothing reads its results.
  if (node.op.binds().empty())
    for (const Tensor input : inputs) count(input.id(), -1);
  pass_on_sources();

  if (results.size() != 1 || !node.op.binds().empty()) return;
  const ValueId result = node.outputs[0];
  may_round_ = !exact_[result] && !constant_[result];
  // A result that others already read has had its turn.
  if (uses(results[0]) == original_uses_[result]) copies_[result] = improve(results[0], original_uses_[result], rules);
}

Tensor Rewriter::improve(Tensor y, int uses, Rules rules) {
  for (int round = 0; round < max_rewrites_of_a_node && builder_.function().producer(y.id()); ++round) {
    Tensor better;
    for (auto rule = rules.begin(); !better && rule != rules.end(); ++rule) better = (*rule)(*this, y);
    if (!better || better == y) break;
    count(better.id(), uses);
    count(y.id(), -uses);
    pass_on_sources();
    changed_ = true;
    y = better;
    if (this->uses(y) > uses) break;
  }
  return y;
}

// A node counts as a use of its inputs for as long as any of its results is used.
void Rewriter::count(ValueId value, int change) {
  const Function& function = builder_.function();
  uses_.resize(function.values.size());
  const auto is_needed = [&](const Node& node) {
    return std::ranges::any_of(node.outputs, [&](ValueId output) { return uses_[output] > 0; });
  };
  for (std::vector<std::pair<ValueId, int>> pending{{value, change}}; !pending.empty();) {
    const auto [id, amount] = pending.back();
    pending.pop_back();
    const Node* node = function.producer(id);
    const bool was_needed = node && is_needed(*node);
    uses_[id] += amount;
    if (!node || is_needed(*node) == was_needed) continue;
    if (!builder_.is_constant({builder_, id})) (was_needed ? died_ : born_).push_back(function.values[id].producer);
    for (const ValueId input : node->inputs) pending.emplace_back(input, was_needed ? -1 : 1);
  }
}

// New nodes stand for those that they made needless.
void Rewriter::pass_on_sources() {
  const auto moves = [&](int node) { return is_movement(builder_.function().nodes[node].op); };
  // Movement cannot stand for work: what it has made needless was discarded.
  if (std::ranges::all_of(born_, moves)) {
    std::erase_if(died_, std::not_fn(moves));
  } else {
    std::erase_if(born_, moves);
  }
  std::ranges::sort(died_);
  for (const int heir : born_) {
    std::vector<std::string> names;
    for (const int node : died_) {
      // The last heir takes the first list whole, so that a long chain of rewrites does not copy it at each link.
      std::vector<std::string>& more = builder_.sources_of(node);
      if (names.empty() && heir == born_.back()) names.swap(more);
      names.insert(names.end(), more.begin(), more.end());
    }
    std::vector<std::string>& own = builder_.sources_of(heir);
    names.insert(names.end(), own.begin(), own.end());
    own = std::move(names);
  }
  born_.clear();
  died_.clear();
}

Function rewrite(const Function& function, Rules rules) { return Rewriter(function).sweep(rules); }

Function rewrite_repeatedly(Function function, Rules rules) {
  for (int sweep = 0; sweep < max_sweeps; ++sweep) {
    Rewriter rewriter(function);
    function = rewriter.sweep(rules);
    if (!rewriter.changed()) break;
  }
  return function;
}

}  // namespace gmill
