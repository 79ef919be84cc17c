#include "compiler/streaming/states.hpp"

#include <algorithm>

#include "compiler/builder/functions.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/streaming/sizes.hpp"
#include "runtime/ops/history.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/spelling.hpp"

namespace gmill::streaming {
namespace {

template <class Argument>
Argument take(std::vector<Argument>& arguments, const std::string& name, const char* role) {
  const auto found = std::ranges::find(arguments, name, &Argument::name);
  if (found == arguments.end()) {
    std::vector<std::string> names;
    names.reserve(arguments.size());
    for (const Argument& argument : arguments) names.push_back(argument.name);
    fail(GMILL_INVALID_ARGUMENT, "the model has no ", role, " '", name, "' left to be a state", suggestion(name, names),
         ": it has ", names);
  }
  Argument taken = *found;
  arguments.erase(found);
  return taken;
}

// Moves the states to the end of the inputs and of the outputs, and returns how many there are.
size_t put_states_last(Function& function, const std::vector<StatePair>& pairs) {
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  for (const auto& [output, input] : pairs) {
    outputs.push_back(take(function.outputs, output, "output"));
    inputs.push_back(take(function.inputs, input, "input"));
  }
  for (const Input& input : std::vector(function.inputs)) {
    if (!input.update) continue;
    outputs.push_back({input.name, *input.update});
    inputs.push_back(take(function.inputs, input.name, "input"));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType &before = function.type(inputs[i].value), &after = function.type(outputs[i].value);
    const auto may_match = [](const Dim& a, const Dim& b) { return !is_static({a, b}) || a == b; };
    if (before.dtype != after.dtype || !std::ranges::equal(before.shape, after.shape, may_match)) {
      fail(GMILL_INVALID_ARGUMENT, "the output '", outputs[i].name, "' is ", after, ", so it cannot feed the input '",
           inputs[i].name, "', which is ", before);
    }
    function.inputs.push_back({inputs[i].name, inputs[i].value});
    function.outputs.push_back(outputs[i]);
  }
  return inputs.size();
}

// Works out the sizes that a state leaves open. Each either grows from call to call, or follows an input.
class Shaper {
 public:
  explicit Shaper(const StreamForm& form) : form_(form), step_(form.step), unknown_(bound_symbols(step_)) {
    for (size_t i = form.input_count(); i < step_.inputs.size(); ++i) {
      for (const Dim& size : step_.type(step_.inputs[i].value).shape)
        if (size.symbol()) unknown_.push_back(size);
    }
  }

  State shapes(size_t index) const {
    const Shape& before = step_.type(step_.inputs[form_.input_count() + index].value).shape;
    const Shape& after = step_.type(step_.outputs[form_.output_count() + index].value).shape;
    State state;
    for (size_t axis = 0; axis < before.size(); ++axis) {
      const Range range = before[axis].range();
      if (range.min != range.max && grows(before[axis], after[axis])) {
        state.initial.emplace_back(range.min);
        state.largest.push_back(min(std::min(range.max, after[axis].range().max), form_.capacity));
      } else {
        state.initial.push_back(range.min == range.max ? range.min : source_of(before[axis], after[axis]));
        state.largest.push_back(state.initial.back());
      }
    }
    return state;
  }

 private:
  static int64_t least(const Dim& size) {
    return substitute(size, [](const Dim& symbol) { return std::max<int64_t>(symbol.range().min, 1); }).value();
  }

  static bool grows(const Dim& before, const Dim& after) {
    return mentions(after, {before}) && least(after) > least(before);
  }

  Dim source_of(const Dim& before, const Dim& after) const {
    if (!mentions(after, unknown_)) return after;
    for (const auto& [relation, left, right, subject] : step_.constraints.requirements()) {
      const Dim& other = left == before ? right : left;
      if (relation == Relation::Equal && (left == before || right == before) && !mentions(other, unknown_))
        return other;
    }
    // Nothing says, so it is taken to be the batch.
    const auto batch =
        std::ranges::find_if(step_.inputs, [&](const Input& input) { return step_.type(input.value).rank() > 1; });
    const bool has_batch = batch - step_.inputs.begin() < static_cast<int>(form_.input_count());
    return has_batch ? step_.type(batch->value).shape[0] : least(before);
  }

  const StreamForm& form_;
  const Function& step_;
  Shape unknown_;
};

// A Concat that appends to a state, or to the end of one, and of which the next state is a part.
struct Ring {
  size_t state;
  Dim dropped;  // The frames of the state that the Concat leaves out.
  History history;
};

// Where a value starts within `whole`, if it is that or a slice of it along `axis`.
std::optional<Dim> start_within(const Function& function, ValueId part, ValueId whole, int axis) {
  if (part == whole) return 0;
  const Node* node = function.producer(part);
  const View* view = node ? node->op.as<View>() : nullptr;
  if (!view || node->inputs[0] != whole || view->axes.size() != view->starts.size()) return std::nullopt;
  View expected = View::identity(function.type(whole).shape);
  expected.starts[axis] = view->starts[axis];
  expected.axes[axis].size = view->axes[axis].size;
  const auto is_same = [](const ViewAxis& a, const ViewAxis& b) { return a == b || (a.size == 1 && b.size == 1); };
  const bool is_slice = view->starts == expected.starts && std::ranges::equal(view->axes, expected.axes, is_same);
  return is_slice ? std::optional(view->starts[axis]) : std::nullopt;
}

// By the result of the Concat.
std::map<ValueId, Ring> find_rings(const StreamForm& form) {
  const Function& step = form.step;
  const std::vector<int> uses = use_counts(step);
  const Shape late = bound_symbols(step);
  std::map<ValueId, Ring> rings;
  for (size_t i = 0; i < form.states.size(); ++i) {
    const ValueId state = step.inputs[form.input_count() + i].value, next = step.outputs[form.output_count() + i].value;
    const Node* node = step.producer(next);
    if (node && node->op.as<View>()) node = step.producer(node->inputs[0]);
    if (!node || !node->op.as<Concat>() || uses[state] != 1) continue;
    const int axis = node->op.as<Concat>()->axis;
    const ValueId joined = node->outputs[0];
    const auto first = start_within(step, node->inputs[0], state, axis), start = start_within(step, next, joined, axis);
    const Dim &length = step.type(state).shape[axis], &kept = step.type(node->inputs[0]).shape[axis];
    if (!first || !start || !proves_at_most(length, *first + kept)) continue;
    const History history{axis, length - kept + *start, step.type(next).shape[axis]};
    const auto is_late = [&](const Dim& size) { return mentions(size, late); };
    if (!mentions(history, late) && std::ranges::none_of(step.type(joined).shape, is_late))
      rings.try_emplace(joined, i, length - kept, history);
  }
  return rings;
}

Function with_rings(const StreamForm& form) {
  const std::map<ValueId, Ring> rings = find_rings(form);
  Function step = form.step;
  for (const auto& [joined, ring] : rings) {
    // A stand-in for the History, so that the sweep carries its second result to the output.
    Node& node = step.nodes[step.values[joined].producer];
    node.outputs.push_back(static_cast<ValueId>(step.values.size()));
    step.values.push_back(step.values[joined]);
    step.outputs[form.output_count() + ring.state].value = node.outputs[1];
  }
  Rewriter rewriter(step);
  return rewriter.sweep({}, [&](Builder& builder, const Node& node, const Tensors& inputs) -> Tensors {
    const auto found = node.outputs.empty() ? rings.end() : rings.find(node.outputs[0]);
    if (found == rings.end()) return builder.add(node.op, inputs);
    const auto& [index, dropped, history] = found->second;
    const Tensor state = rewriter.copy_of(step.inputs[form.input_count() + index].value);
    const Tensors both = builder.add(history, {state, concat({inputs.begin() + 1, inputs.end()}, history.axis)});
    return {slice(both[0], history.axis, dropped, both[0].size(history.axis) - dropped), both[1]};
  });
}

}  // namespace

StreamForm declare_states(const Function& function, const std::vector<StatePair>& pairs) {
  StreamForm form{.step = function, .capacity = NewSymbols().make("capacity")};
  form.states.resize(put_states_last(form.step, pairs));
  const Shaper shaper(form);
  for (size_t i = 0; i < form.states.size(); ++i) form.states[i] = shaper.shapes(i);
  form.step = with_rings(form);
  return form;
}

}  // namespace gmill::streaming
