// Attention, from a softmax between two products.
#include <cmath>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/attention.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill::rules {
namespace {

using enum Opcode;

constexpr int max_depth = 6;
// Adding any score to a number this low leaves it as it is, so choosing it is the same as adding it.
constexpr double swamping = -1e20;

// scale * product + mask
struct Scores {
  Tensor product;
  double scale = 1;
  Tensor mask;
};

// Divides x by its scalar factor, if it has one, and multiplies `scale` by it.
bool take_factor(Tensor& x, double& scale) {
  Tensor rest;
  double factor = 0;
  if (!matches(x, (any(rest) * number(factor)) | (any(rest) / number(factor)))) return false;
  if (opcode_of(x) == Div) factor = 1 / factor;
  if (!std::isfinite(factor) || factor <= 0) return false;
  scale *= factor;
  x = rest;
  return true;
}

std::optional<Scores> as_scores(const Rewriter& rewriter, Tensor y, int depth = 0) {
  if (depth > max_depth || !rewriter.is_single_use(y)) return std::nullopt;
  if (const auto product = producer<MatMul>(y)) {
    // A constant operand is better off packed.
    const bool fits = product->epilogue.empty() && is_variable(product.inputs[1]);
    return fits ? std::optional(Scores{y}) : std::nullopt;
  }
  if (double factor = 1; take_factor(y, factor)) {
    const std::optional<Scores> inner = as_scores(rewriter, y, depth + 1);
    if (!inner) return std::nullopt;
    return Scores{inner->product, inner->scale * factor, inner->mask ? inner->mask * factor : Tensor()};
  }
  const std::optional<Opcode> opcode = opcode_of(y);
  if (opcode != Add && opcode != Select) return std::nullopt;
  Tensors operands = operands_of(y);
  const size_t first = operands.size() - 2;
  for (const size_t position : {first, first + 1}) {
    const Tensor other = operands[position == first ? first + 1 : first];
    if (opcode == Select && !(scalar_value(other).value_or(0) <= swamping)) continue;
    std::optional<Scores> scores = as_scores(rewriter, operands[position], depth + 1);
    if (!scores) continue;
    if (opcode == Add) return Scores{scores->product, scores->scale, scores->mask ? scores->mask + other : other};
    operands[position] = scores->mask ? scores->mask : y.builder().scalar(DType::F32, 0);
    return Scores{scores->product, scores->scale, map(Select, {operands[0], operands[1], operands[2]})};
  }
  return std::nullopt;
}

// x without a scalar factor that nothing else needs, which may lie behind a view.
Tensor unscaled(const Rewriter& rewriter, Tensor x, double& scale) {
  const auto view = producer<View>(x);
  Tensor inner = view ? view.inputs[0] : x;
  if (!rewriter.is_single_use(x) || !rewriter.is_single_use(inner) || !take_factor(inner, scale)) return x;
  return view ? emit(*view.op, {inner}) : inner;
}

}  // namespace

Tensor recognise_attention(const Rewriter& rewriter, Tensor y) {
  const auto product = producer<MatMul>(y);
  if (!product || !product->epilogue.empty() || is_constant(product.inputs[1])) return {};
  const Tensor v = product.inputs[1];
  if (!rewriter.is_single_use(product.inputs[0])) return {};

  // PyTorch replaces the NaN of a row that is wholly masked.
  Tensor weights;
  const auto is_number = call(Equal, any(weights), any(weights));
  const bool guarded = matches(product.inputs[0], call(Select, call(Not, is_number), exactly(0), any(weights)) |
                                                      call(Select, is_number, any(weights), exactly(0)));
  if (!guarded) weights = product.inputs[0];
  const auto softmax = producer<Softmax>(weights);
  if (!softmax || softmax->log || softmax->axes != Axes{weights.rank() - 1}) return {};
  if (rewriter.uses(weights) > (guarded ? 3 : 1)) return {};
  std::optional<Scores> scores = as_scores(rewriter, softmax.inputs[0]);
  if (!scores) return {};

  const Tensors pair = inputs_of(scores->product);
  // Otherwise a mask might stretch one key over many values, or one value over many keys.
  if (pair[1].size(-1) != v.size(-2)) return {};
  Tensor q = unscaled(rewriter, pair[0], scores->scale);
  const Tensor k = lower::transposed_if(true, unscaled(rewriter, pair[1], scores->scale));
  Shape queries = q.shape();
  queries[q.rank() - 2] = weights.size(-2);
  q = broadcast_to(q, queries);

  Tensors inputs{q, k, v};
  if (scores->mask) inputs.push_back(lower::with_rank(scores->mask, 2));
  return emit(Attention{.scale = static_cast<float>(scores->scale), .zero_masked_rows = guarded}, inputs);
}

}  // namespace gmill::rules
