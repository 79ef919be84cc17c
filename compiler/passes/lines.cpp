// Norms and softmaxes, from their spelled-out forms.
//
// A Reduce keeps its axes, and views have been sunk past it. So a statistic that broadcasts along the wrong axes, as
// one does when a model drops them, reaches these patterns through a View and does not match.
#include <utility>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/passes/shapes.hpp"
#include "runtime/ops/lines.hpp"

namespace gmill::rules {
namespace {

using enum Opcode;

// Once `axes` is filled, only a reduction over those.
template <class Test>
auto reduced(Reduction reduction, Axes& axes, Pattern<Test> operand) {
  return Pattern{[=, &axes](Tensor x, const auto& rest) {
    const auto reduce = producer<Reduce>(x);
    if (!reduce || reduce->reduction != reduction || !(axes.empty() || axes == reduce->axes)) return false;
    const Axes before = std::exchange(axes, reduce->axes);
    if (operand.test(reduce.inputs[0], rest)) return true;
    axes = before;
    return false;
  }};
}

auto divided(auto dividend, auto divisor) { return (dividend / divisor) | (dividend * (exactly(1) / divisor)); }

// Whether x could be a standard deviation, or the reciprocal of one.
bool is_root(Tensor x) {
  const auto view = producer<View>(x);
  Tensor square;
  return is_variable(x) &&
         matches(view ? view.inputs[0] : x, call(Sqrt, any(square)) | (exactly(1) / call(Sqrt, any(square))));
}

}  // namespace

// Keras spells a norm x * k + (bias - mean * k).
Tensor centre_before_scaling(const Rewriter& rewriter, Tensor y) {
  Tensor x, k, bias, mean;
  if (y.dtype() != DType::F32 || !rewriter.may_round()) return {};
  if (!matches(y, any(x) * any(k, is_variable) + (any(bias, is_constant) - any(mean, is_variable) * any(k)))) return {};
  return (x - mean) * k + bias;
}

// Puts a norm's scale last, wherever the model has it.
Tensor scale_after_dividing(const Rewriter& rewriter, Tensor y) {
  if (y.dtype() != DType::F32 || !rewriter.may_round()) return {};
  Tensor x, deviation, weight, inner;
  const auto value = any(x, is_variable), root = any(deviation, is_root), scale = any(weight, is_constant);
  const bool multiplies = matches(y, (value * (any(inner) & root * scale)) | ((any(inner) & value * scale) * root));
  if (!multiplies && !matches(y, (value * (any(inner) & scale / root)) | ((any(inner) & value * scale) / root)))
    return {};
  if (weight.rank() == 0 || !rewriter.is_single_use(inner)) return {};
  return (multiplies ? x * deviation : x / deviation) * weight;
}

Tensor recognise_norm(const Rewriter& /*rewriter*/, Tensor y) {
  Tensor dividend, radicand, variance;
  double epsilon = 0;
  if (y.dtype() != DType::F32 || !matches(y, divided(any(dividend), call(Sqrt, any(radicand))))) return {};
  if (!matches(radicand, any(variance) + number(epsilon))) variance = radicand;
  if (!(epsilon >= 0)) return {};

  Axes axes;
  Tensor x, mean;
  const auto mean_square = [&](Tensor& of) { return reduced(Reduction::Mean, axes, any(of) * any(of)); };
  const auto centred = any(x) - (any(mean) & reduced(Reduction::Mean, axes, any(x)));
  const auto norm = [&](Tensor of, bool centre) { return emit(Norm{axes, static_cast<float>(epsilon), centre}, {of}); };
  if (matches(variance, mean_square(dividend)))
    return matches(dividend, centred) ? norm(x, true) : norm(dividend, false);

  const auto difference = mean_square(x) - any(mean) * any(mean);
  if (matches(dividend, centred) && matches(variance, difference | call(Max, difference, exactly(0))))
    return norm(x, true);
  return {};
}

Tensor absorb_scale_and_bias(const Rewriter& rewriter, Tensor y) {
  Tensor normalised, operand;
  const auto result = any(normalised, is_variable), weight = any(operand, is_constant);
  if (!matches(y, (result * weight) | (result + weight))) return {};
  const auto norm = producer<Norm>(normalised);
  if (!norm || !rewriter.is_single_use(normalised)) return {};
  const bool plain = norm.inputs.size() == 1;
  if (!plain && !(is_constant(norm.inputs[1]) && is_constant(norm.inputs[2]) && rewriter.may_round())) return {};
  const Tensor line = on_axes(operand, normalised.shape(), norm->axes);
  if (!line || !is_static(line.shape())) return {};

  const auto filled = [&](double value) { return broadcast_to(y.builder().scalar(DType::F32, value), line.shape()); };
  const Tensor x = norm.inputs[0], scale = plain ? filled(1) : norm.inputs[1],
               bias = plain ? filled(0) : norm.inputs[2];
  if (opcode_of(y) == Add) return emit(*norm.op, {x, scale, bias + line});
  return emit(*norm.op, {x, scale * line, plain ? bias : bias * line});
}

// Only with the maximum taken out first. Without that, large inputs overflow, where a Softmax would not.
Tensor recognise_softmax(const Rewriter& /*rewriter*/, Tensor y) {
  if (y.dtype() != DType::F32 && opcode_of(y) != Sub) return {};
  Axes axes;
  Tensor x, shifted, power;
  const auto shift = any(x) - reduced(Reduction::Max, axes, any(x));
  const auto total = reduced(Reduction::Sum, axes, any(power) & call(Exp, any(shifted)));
  if (!matches(y, divided(any(power), total) | (any(shifted) - call(Log, total))) || !matches(shifted, shift))
    return {};
  return opcode_of(y) == Sub ? lower::log_softmax(x, axes) : lower::softmax(x, axes);
}

}  // namespace gmill::rules
