// Moves views and reshapes after the work that reads them, so that the work meets its producer.
#include <algorithm>
#include <utility>

#include "compiler/builder/movement.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/lines.hpp"

namespace gmill::rules {
namespace {

// Whether x is a view that only permutes, and adds or drops axes of size 1.
bool is_rearranged(Tensor x) {
  const auto view = producer<View>(x);
  return view && view->inverse(view.inputs[0].shape());
}

// Whether x is such a view, or one that also trims a few elements off the ends of its axes.
bool is_mostly_kept(Tensor x) {
  const auto view = producer<View>(x);
  if (!view) return false;
  const auto walks_alone = [&](const ViewAxis& axis) {
    return axis.size == 1 ||
           (axis.source >= 0 && axis.step == 1 && std::ranges::count(view->axes, axis.source, &ViewAxis::source) == 1);
  };
  const int64_t kept = element_count(x.shape()).typical(), all = element_count(view.inputs[0].shape()).typical();
  return std::ranges::all_of(view->axes, walks_alone) && all - kept <= kept / 8;
}

// The operands of a Map that are variable and that broadcasting does not enlarge.
Tensors full_operands(Tensor y) {
  Tensors operands = producer<Map>(y).inputs;
  std::erase_if(operands,
                [&](Tensor x) { return is_constant(x) || lower::with_rank(x, y.rank()).shape() != y.shape(); });
  return operands;
}

// Whether a Map that is the only reader of x, and reads it `reads` times, could become part of x's producer.
bool can_fuse(const Rewriter& rewriter, Tensor x, int64_t reads = 1) {
  if (rewriter.uses(x) > reads) return false;
  if (producer<View>(x) || producer<Reshape>(x)) {
    const Tensor inner = inputs_of(x)[0];
    return (producer<Reshape>(x) || is_mostly_kept(x)) && can_fuse(rewriter, inner);
  }
  return is_product(x) || producer<Map>(x);
}

// The operand of the Map y that `accepts` and could fuse with it, unless a product can do so as things stand.
Tensor operand_to_fuse(const Rewriter& rewriter, Tensor y, bool (*accepts)(Tensor)) {
  Tensors operands = full_operands(y);
  const Tensors all = operands;
  std::erase_if(operands, [&](Tensor x) { return !can_fuse(rewriter, x, std::ranges::count(all, x)); });
  const auto fuses_now = [&](Tensor x) { return is_product(x) || producer<Map>(x); };
  if (std::ranges::any_of(operands, fuses_now)) return {};
  const auto found = std::ranges::find_if(operands, accepts);
  return found == operands.end() ? Tensor() : *found;
}

// Computes the Map y in the arrangement that its operand `viewed` had before its view.
Tensor map_before_view(Tensor y, Tensor viewed) {
  const auto view = producer<View>(lower::with_rank(viewed, y.rank()));
  if (!view || view.inputs[0] != inputs_of(viewed)[0]) return {};
  auto map = producer<Map>(y);
  for (Tensor& input : map.inputs) {
    if (input == viewed) {
      input = view.inputs[0];
      continue;
    }
    if (input.rank() == 0) continue;
    input = lower::with_rank(input, y.rank());
    View back{Shape(y.rank()), std::vector<ViewAxis>(view.inputs[0].rank(), {1})};
    for (int axis = 0; axis < y.rank(); ++axis) {
      const int source = view->axes[axis].source;
      if (source < 0 || input.size(axis) == 1) continue;
      if (view->axes[axis].size != view.inputs[0].size(source)) return {};
      back.axes[source] = {input.size(axis), axis};
    }
    input = emit(back, {input});
  }
  return emit(*view.op, {emit(*map.op, map.inputs)});
}

// An operand that broadcasts to `shape`, made to broadcast in the same way to `before`, which is reshaped to that.
Tensor operand_before_reshape(Tensor operand, const Shape& shape, const Shape& before) {
  if (operand.rank() == 0) return operand;
  Shape own = lower::with_rank(operand, static_cast<int>(shape.size())).shape();
  if (own == shape) return reshape(operand, before);

  // Axes at either end that the reshape leaves alone may vary.
  Shape sizes(before.size(), 1);
  const size_t common = std::min(shape.size(), before.size());
  size_t front = 0;
  for (; front < common && shape[front] == before[front]; ++front) sizes[front] = std::exchange(own[front], 1);
  for (size_t back = 1; front + back <= common && shape[shape.size() - back] == before[before.size() - back]; ++back)
    sizes[sizes.size() - back] = std::exchange(own[own.size() - back], 1);
  if (own == Shape(own.size(), 1)) return reshape(operand, sizes);

  // A constant may also vary over the first axes between them, if it is spelled out along all that they share.
  if (!is_constant(operand)) return {};
  Shape spelled = lower::with_rank(operand, static_cast<int>(shape.size())).shape();
  Dim taken = 1, given = 1;
  for (size_t i = front, j = front; taken != given || own != Shape(own.size(), 1);) {
    if (taken.typical() <= given.typical()) {
      if (i == shape.size()) return {};
      own[i] = 1;
      taken = taken * (spelled[i] = shape[i]), ++i;
    } else {
      if (j == before.size()) return {};
      given = given * (sizes[j] = before[j]), ++j;
    }
  }
  const bool is_cheap =
      is_static(spelled) && element_count(spelled).value() <= 16 * element_count(operand.shape()).value();
  return is_cheap ? reshape(broadcast_to(operand, spelled), sizes) : Tensor();
}

}  // namespace

// Whenever no operand is the worse for it. A chain of elementwise work then has no views inside it.
Tensor sink_view(const Rewriter& /*rewriter*/, Tensor y) {
  const Tensors operands = full_operands(y);
  if (!std::ranges::all_of(operands, [](Tensor x) { return static_cast<bool>(producer<View>(x)); })) return {};
  const auto viewed = std::ranges::find_if(operands, is_rearranged);
  return viewed == operands.end() ? Tensor() : map_before_view(y, *viewed);
}

Tensor sink_view_past_reduce(const Rewriter& /*rewriter*/, Tensor y) {
  const auto reduce = producer<Reduce>(y);
  if (!reduce || is_constant(y) || !is_rearranged(reduce.inputs[0])) return {};
  const auto view = producer<View>(reduce.inputs[0]);
  View after = *view.op;
  Reduce before{reduce->reduction, {}};
  for (const int axis : reduce->axes) before.axes.push_back(std::exchange(after.axes[axis], {1}).source);
  std::ranges::sort(before.axes);
  return emit(after, {emit(before, view.inputs)});
}

Tensor sink_view_to_fuse(const Rewriter& rewriter, Tensor y) {
  const Tensor viewed = operand_to_fuse(rewriter, y, is_mostly_kept);
  return viewed ? map_before_view(y, viewed) : Tensor();
}

Tensor sink_reshape_to_fuse(const Rewriter& rewriter, Tensor y) {
  const Tensor reshaped =
      operand_to_fuse(rewriter, y, [](Tensor x) { return static_cast<bool>(producer<Reshape>(x)); });
  if (!reshaped) return {};
  auto map = producer<Map>(y);
  for (Tensor& input : map.inputs) {
    input = operand_before_reshape(input, y.shape(), inputs_of(reshaped)[0].shape());
    if (!input) return {};
  }
  return reshape(emit(*map.op, map.inputs), y.shape());
}

}  // namespace gmill::rules
