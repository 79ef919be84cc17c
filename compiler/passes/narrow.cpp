// Moves slices ahead of the work that they discard. A walk backward finds the box of each value that anything reads,
// from the operators' axis maps. A sweep then computes only those boxes.
#include <algorithm>
#include <ranges>

#include "compiler/builder/functions.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/pool.hpp"

namespace gmill {
namespace {

Box whole(const TensorType& type) {
  Box box;
  for (const Dim& size : type.shape) box.push_back({0, size});
  return box;
}

Interval hull(const Interval& a, const Interval& b, const Dim& size) {
  const Dim start = min(a.start, b.start), end = max(a.end(), b.end());
  const bool known = (start == a.start || start == b.start) && (end == a.end() || end == b.end());
  return known ? Interval{start, end - start} : Interval{0, size};
}

// The input that `wanted` positions read through `window`, which gets the padding that goes with it.
std::optional<Interval> read_through(Window& window, const Interval& wanted, const Dim& size) {
  if (is_pointwise(window)) return wanted;
  const Dim first = wanted.start * window.stride - window.before;
  const Dim end = first + (wanted.size - 1) * window.stride + window.span();
  window.before = max(-first, 0);
  window.after = max(end - size, 0);
  const Interval read{first + window.before, end - window.after - first - window.before};
  const bool simple = window.before.is_constant() && window.after.is_constant();
  return simple && proves_at_most(1, wanted.size) && proves_at_most(1, read.size) ? std::optional(read) : std::nullopt;
}

template <class T>
Op with_window(T op, int axis, const Window& window) {
  op.windows[axis - 2] = window;
  return op;
}

// A node as it will be computed.
struct Plan {
  Op op;
  std::vector<Box> inputs;
};

class Narrowing {
 public:
  explicit Narrowing(const Function& function)
      : function_(function),
        constant_(constant_values(function)),
        bound_(bound_symbols(function)),
        boxes_(function.values.size()) {
    for (const Output& output : function.outputs) need_all(output.value);
    for (const Input& input : function.inputs) {
      need_all(input.value);
      if (input.update) need_all(*input.update);
    }
    for (size_t id = 0; id < constant_.size(); ++id)
      if (constant_[id]) need_all(static_cast<ValueId>(id));
    for (const Node& node : std::views::reverse(function.nodes)) {
      plans_.push_back(plan(node));
      for (size_t i = 0; i < node.inputs.size(); ++i) need(node.inputs[i], plans_.back().inputs[i]);
    }
    std::ranges::reverse(plans_);
  }

  bool saves_work() const { return saves_work_; }

  Tensors translate(Builder& builder, const Node& node, Tensors inputs) const {
    const Plan& plan = plans_[&node - function_.nodes.data()];
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Box& held = boxes_[node.inputs[i]];
      if (held == plan.inputs[i]) continue;
      View part;
      for (int axis = 0; axis < std::ssize(held); ++axis) {
        part.starts.push_back(plan.inputs[i][axis].start - held[axis].start);
        part.axes.push_back({plan.inputs[i][axis].size, axis});
      }
      inputs[i] = emit(part, {inputs[i]});
    }
    return builder.add(plan.op, inputs);
  }

 private:
  void need_all(ValueId value) { boxes_[value] = whole(function_.type(value)); }

  void need(ValueId value, const Box& box) {
    Box& all = boxes_[value];
    if (all.empty()) all = box;
    for (size_t axis = 0; axis < box.size(); ++axis)
      if (all[axis] != box[axis]) all[axis] = hull(all[axis], box[axis], function_.type(value).shape[axis]);
  }

  Plan plan(const Node& node) {
    Plan plan{node.op, {}};
    for (const ValueId input : node.inputs) plan.inputs.push_back(whole(function_.type(input)));
    if (node.outputs.size() != 1 || node.inputs.empty() || !node.op.binds().empty()) {
      for (const ValueId output : node.outputs) need_all(output);
      return plan;
    }
    Box& box = boxes_[node.outputs[0]];
    if (const auto* view = node.op.as<View>()) return plan_view(*view, box, plan.inputs[0]);
    const Box all = whole(function_.type(node.outputs[0]));
    for (int axis = 0; axis < std::ssize(box); ++axis) {
      if (box[axis] == all[axis]) continue;
      if (std::optional<Plan> narrower = narrowed(plan, node, axis, box[axis])) {
        plan = *std::move(narrower);
        saves_work_ = saves_work_ || !node.op.as<Reshape>();
      } else {
        box[axis] = all[axis];
      }
    }
    return plan;
  }

  Plan plan_view(View view, const Box& wanted, Box read) const {
    for (size_t i = 0; i < wanted.size(); ++i) {
      ViewAxis& axis = view.axes[i];
      if (axis.source >= 0) view.starts[axis.source] = view.starts[axis.source] + wanted[i].start * axis.step;
      axis.size = wanted[i].size;
    }
    for (int source = 0; source < std::ssize(read); ++source) {
      const std::optional<Interval> interval = footprint(view, source);
      if (!interval || is_bound_in_mid_run(*interval)) continue;
      read[source] = *interval;
      view.starts[source] = view.starts[source] - interval->start;
    }
    return {view, {read}};
  }

  // Such a size may not be known yet when the producer runs.
  bool is_bound_in_mid_run(const Interval& interval) const {
    return mentions(interval.start, bound_) || mentions(interval.size, bound_);
  }

  std::optional<Plan> narrowed(Plan plan, const Node& node, int axis, const Interval& wanted) const {
    const AxisMap reads = node.op.reads(function_.types(node.inputs), axis);
    if (std::ranges::count(reads, AxisRead::Shared, &AxisRead::kind) == std::ssize(reads)) return std::nullopt;
    for (size_t i = 0; i < reads.size(); ++i) {
      if (reads[i].kind == AxisRead::Shared) continue;
      if (reads[i].kind != AxisRead::Pointwise && reads[i].kind != AxisRead::Windowed) return std::nullopt;
      // Weights that are cut at run time would be packed at run time.
      const bool fixed = wanted.start.is_constant() && wanted.size.is_constant();
      if (constant_[node.inputs[i]] && !fixed && plan.op.takes_panels(static_cast<int>(i))) return std::nullopt;
      Interval& input = plan.inputs[i][reads[i].axis];
      Window window = reads[i].kind == AxisRead::Windowed ? reads[i].window : Window{};
      const std::optional<Interval> read = read_through(window, wanted, input.size);
      if (!read) return std::nullopt;
      input = *read;
      if (reads[i].kind == AxisRead::Pointwise) continue;
      const auto* conv = plan.op.as<Conv>();
      const auto* pool = plan.op.as<Pool>();
      if (!conv && !pool) return std::nullopt;
      plan.op = conv ? with_window(*conv, axis, window) : with_window(*pool, axis, window);
    }
    if (const auto* reshape = plan.op.as<Reshape>()) {
      Shape shape = reshape->shape;
      shape[axis] = wanted.size;
      plan.op = Reshape{shape};
    }
    return plan;
  }

  const Function& function_;
  const std::vector<bool> constant_;
  const Shape bound_;
  std::vector<Box> boxes_;  // By value: what is read of it, and then what is computed.
  std::vector<Plan> plans_;
  bool saves_work_ = false;
};

}  // namespace

Function narrow(Function function) {
  const Narrowing narrowing(function);
  if (!narrowing.saves_work()) return function;
  return Rewriter(function).sweep({}, [&](Builder& builder, const Node& node, const Tensors& inputs) {
    return narrowing.translate(builder, node, inputs);
  });
}

}  // namespace gmill
