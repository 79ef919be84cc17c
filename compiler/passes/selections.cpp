// Computes a selection of a value's elements from the same selection of its operands. `narrow` does so for one box
// of each value. These rules need several, and rebuild the tree of work that only the value reads.
#include <algorithm>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/lines.hpp"

namespace gmill::rules {
namespace {

constexpr int max_depth = 16;
// Lines this short leave vectors empty.
constexpr int64_t short_line = 3;

// Whether the node with these inputs is all that needs x, a variable.
bool owns(const Rewriter& rewriter, const Tensors& inputs, Tensor x) {
  return is_variable(x) && rewriter.uses(x) <= std::ranges::count(inputs, x);
}

// One position along `axis`, which is kept.
Tensor layer_of(const Rewriter& rewriter, Tensor x, int axis, int64_t position, bool is_owned, int depth = 0) {
  if (!is_owned || depth == max_depth || !(producer<Map>(x) || producer<View>(x) || producer<Concat>(x)))
    return slice(x, axis, position, 1);
  const Tensors whole = inputs_of(x);
  const Function& function = x.builder().function();
  Op op = op_of(x);
  const AxisMap reads = op.reads(function.types(function.producer(x.id())->inputs), axis);
  if (std::ranges::count(reads, AxisRead::Whole, &AxisRead::kind) > 0) return slice(x, axis, position, 1);

  Tensors inputs = whole;
  for (size_t i = 0; i < inputs.size(); ++i)
    if (reads[i].kind == AxisRead::Pointwise)
      inputs[i] = layer_of(rewriter, whole[i], reads[i].axis, position, owns(rewriter, whole, whole[i]), depth + 1);
  if (const auto* view = op.as<View>()) {
    View thinner = *view;
    thinner.axes[axis].size = 1;
    op = thinner;
  }
  return emit(op, inputs);
}

// Evenly spaced runs of positions along a spatial axis.
struct Runs {
  int axis;
  Dim start;
  int64_t count, length, spacing;

  bool is_sparse() const { return 4 * length <= spacing; }
};

class RunFinder {
 public:
  explicit RunFinder(const Rewriter& rewriter) : rewriter_(rewriter) {}

  bool skips_a_convolution() const { return skips_a_convolution_; }

  // The runs of x, whose batch is 1, as a batch.
  Tensor runs_of(Tensor x, const Runs& runs, bool is_owned, int depth = 0) {
    if (x.size(runs.axis) == 1) return x;
    if (is_owned && depth < max_depth && runs.is_sparse())
      if (const Tensor computed = recomputed(x, runs, depth)) return computed;
    View view = View::identity(x.shape());
    view.starts[runs.axis] = runs.start;
    view.axes[0] = {runs.count, runs.axis, runs.spacing};
    view.axes[runs.axis].size = runs.length;
    return emit(view, {x});
  }

 private:
  Tensor recomputed(Tensor x, Runs runs, int depth) {
    const Tensors whole = inputs_of(x);
    const auto operand = [&](Tensor input) {
      return runs_of(lower::with_rank(input, x.rank()), runs, input.rank() == x.rank() && owns(rewriter_, whole, input),
                     depth + 1);
    };
    if (const auto map = producer<Map>(x); map && std::ranges::all_of(whole, is_static, &Tensor::shape)) {
      Tensors inputs = whole;
      for (Tensor& input : inputs) input = input.rank() == 0 ? input : operand(input);
      return emit(*map.op, inputs);
    }
    if (const auto view = producer<View>(x); view && whole[0].rank() == x.rank()) {
      Shape shape = whole[0].shape();
      shape[runs.axis] = x.size(runs.axis);
      runs.start = runs.start + view->starts[runs.axis];
      const auto is_same = [](const ViewAxis& a, const ViewAxis& b) { return a == b || (a.size == 1 && b.size == 1); };
      return std::ranges::equal(view->axes, View::identity(shape).axes, is_same) ? operand(whole[0]) : Tensor();
    }
    const auto conv = producer<Conv>(x);
    if (!conv || !has_constant_weights(x) || !is_sliding(conv->windows[runs.axis - 2])) return {};
    runs.length += conv->windows[runs.axis - 2].span() - 1;
    skips_a_convolution_ = true;
    return emit(*conv.op, {operand(whole[0]), whole[1]});
  }

  const Rewriter& rewriter_;
  bool skips_a_convolution_ = false;
};

}  // namespace

// Most often a sum over the two parts of complex numbers, which then need never be interleaved.
Tensor unroll_short_sum(const Rewriter& rewriter, Tensor y) {
  const auto reduce = producer<Reduce>(y);
  if (!reduce || reduce->reduction != Reduction::Sum || reduce->axes.size() != 1 || is_constant(y)) return {};
  const Tensor x = reduce.inputs[0];
  const int axis = reduce->axes[0];
  const int64_t length = x.size(axis).constant().value_or(0);
  if (length == 0 || length > short_line) return {};
  const bool is_owned = owns(rewriter, reduce.inputs, x);
  Tensor sum = layer_of(rewriter, x, axis, 0, is_owned);
  for (int64_t position = 1; position < length; ++position) sum = sum + layer_of(rewriter, x, axis, position, is_owned);
  return sum;
}

// A dilated window over a short chunk reads only a few runs of the layer before. That layer may have one more reader,
// a residual connection, for which `narrow` keeps what is needed.
Tensor compute_only_taps(const Rewriter& rewriter, Tensor y) {
  const auto conv = producer<Conv>(y);
  if (!conv || !has_constant_weights(y) || y.size(0) != 1) return {};
  const Tensor x = conv.inputs[0];
  const int axis = y.rank() - 1;
  Conv closer = *conv.op;
  Window& window = closer.windows.back();
  const Runs runs{axis, 0, window.size, y.size(axis).constant().value_or(0), window.dilation};
  if (runs.count == 1 || runs.length == 0 || !runs.is_sparse() || !is_sliding(window)) return {};

  RunFinder finder(rewriter);
  const Tensor batch = finder.runs_of(x, runs, rewriter.uses(x) <= 2);
  if (!finder.skips_a_convolution()) return {};
  Axes order = row_major(y.rank());
  std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  Shape joined = x.shape();
  joined.back() = runs.count * runs.length;
  window.dilation = runs.length;
  return emit(closer, {reshape(permute(batch, order), joined), conv.inputs[1]});
}

}  // namespace gmill::rules
