// Arithmetic, logic and activations.
#include "compiler/builder/producers.hpp"
#include "compiler/lower/activations.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

// Before opset 7, an attribute says where the second operand aligns with the first.
Tensor second(const Call& n) {
  if (n.opset() >= 7 || !n.has("axis") || !n.flag("broadcast")) return n[1];
  return unsqueeze(n[1], axis_range(n[1].rank(), n[0].rank() - n.axis()));
}

template <Opcode opcode>
Tensor unary(const Call& n) {
  return map(opcode, {n[0]});
}

template <Opcode opcode>
Tensor binary(const Call& n) {
  return map(opcode, {n[0], second(n)});
}

template <Opcode opcode>
Tensor variadic(const Call& n) {
  Tensor result = n[0];
  for (const Tensor operand : n.tensors(1)) result = map(opcode, {result, operand});
  return result;
}

// Integers are whole already.
template <Opcode opcode>
Tensor rounded(const Call& n) {
  return is_float(n[0].dtype()) ? map(opcode, {n[0]}) : n[0];
}

Tensor clip(const Call& n) {
  const auto bound = [&](std::string_view name, size_t input) {
    const Tensor given = n.operand(name, input);
    return given ? cast(reshape(given, {}), n[0].dtype()) : given;
  };
  const Tensor low = bound("min", 1), high = bound("max", 2);
  if (low && high) return clamp(n[0], low, high);
  return low ? maximum(n[0], low) : high ? minimum(n[0], high) : n[0];
}

Tensor prelu(const Call& n) {
  // Before opset 7, a vector has a slope for each channel.
  const bool per_channel = n.opset() < 7 && n[1].rank() == 1 && n[0].rank() > 1;
  return map(Opcode::PRelu, {n[0], per_channel ? along(n[1], 1, n[0].rank()) : n[1]});
}

Tensor is_inf(const Call& n) {
  const bool positive = n.flag("detect_positive", true), negative = n.flag("detect_negative", true);
  if (positive && negative) return equal(abs(n[0]), infinity);
  if (positive || negative) return equal(n[0], positive ? infinity : -infinity);
  return full(n.builder(), DType::Bool, n[0].shape(), 0);
}

Tensor bit_shift(const Call& n) {
  const auto direction = n.choice<Opcode>("direction", {{"LEFT", Opcode::ShiftLeft}, {"RIGHT", Opcode::ShiftRight}});
  return shift_bits(direction, n[0], n[1]);
}

Tensor gelu(const Call& n, Tensor x) {
  return map(n.choice<Opcode>("approximate", {{"none", Opcode::Gelu}, {"tanh", Opcode::GeluTanh}}), {x});
}

Tensor gated(const Call& n, Tensor gate) { return cast(gate * widen(n[1]), n[0].dtype()); }

template <Opcode opcode>
Tensor with_bias(const Call& n) {
  return cast(map(opcode, {n.optional(1) ? widen(n[0]) + widen(n[1]) : n[0]}), n[0].dtype());
}

Values dropout(const Call& n) {
  const bool training = n.optional(2) && constant_number(n[2], "its training mode") != 0;
  if (training && (!n.optional(1) || constant_number(n[1], "its ratio") != 0)) {
    fail(GMILL_UNSUPPORTED, "training is not supported: export the model in evaluation mode");
  }
  return {n[0], full(n.builder(), n.opset() >= 10 ? DType::Bool : n[0].dtype(), n[0].shape(), 1)};
}

// PyTorch exports atan2(y, x) as Where(x < 0, ..., Atan(y / x)), which loses its value of 0 at the origin. The phase of
// a silent bin of a spectrum lies just there, and a NaN in its place would spread through all of a vocoder's output.
Tensor choose(const Call& n) {
  Tensor otherwise = n[2];
  if (opcode_of(n[0]) == Opcode::Less && opcode_of(n[2]) == Opcode::Atan &&
      opcode_of(operands_of(n[2])[0]) == Opcode::Div) {
    const Tensors sides = operands_of(n[0]), ratio = operands_of(operands_of(n[2])[0]);
    if (sides[0] == ratio[1] && n.builder().uniform_value(sides[1]) == 0) {
      otherwise = where(both(equal(ratio[0], 0), equal(ratio[1], 0)), 0, n[2]);
    }
  }
  return where(n[0], n[1], otherwise);
}

constexpr Operator table[] = {
    {"Abs", unary<Opcode::Abs>},
    {"Acos", unary<Opcode::Acos>},
    {"Acosh", unary<Opcode::Acosh>},
    {"Add", binary<Opcode::Add>},
    {"And", binary<Opcode::And>},
    {"Asin", unary<Opcode::Asin>},
    {"Asinh", unary<Opcode::Asinh>},
    {"Atan", unary<Opcode::Atan>},
    {"Atanh", unary<Opcode::Atanh>},
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<Opcode::And>},
    {"BitwiseNot", unary<Opcode::Not>},
    {"BitwiseOr", binary<Opcode::Or>},
    {"BitwiseXor", binary<Opcode::Xor>},
    {"Ceil", rounded<Opcode::Ceil>},
    {"Celu", [](const Call& n) { return celu(n[0], n.real("alpha", 1)); }},
    {"Clip", clip},
    {"Cos", unary<Opcode::Cos>},
    {"Cosh", unary<Opcode::Cosh>},
    {"Div", binary<Opcode::Div>},
    {"Dropout", dropout},
    {"Elu", [](const Call& n) { return elu(n[0], n.real("alpha", 1)); }},
    {"Equal", binary<Opcode::Equal>},
    {"Erf", unary<Opcode::Erf>},
    {"Exp", unary<Opcode::Exp>},
    {"Expm1", [](const Call& n) { return expm1(n[0]); }},
    {"Floor", rounded<Opcode::Floor>},
    {"GeGLU", [](const Call& n) { return gated(n, gelu(n, widen(n[0]))); }},
    {"Gelu", [](const Call& n) { return gelu(n, n[0]); }},
    {"Greater", [](const Call& n) { return less(second(n), n[0]); }},
    {"GreaterOrEqual", [](const Call& n) { return less_equal(n[1], n[0]); }},
    {"HardSigmoid", [](const Call& n) { return hard_sigmoid(n[0], n.real("alpha", 0.2), n.real("beta", 0.5)); }},
    {"HardSwish", unary<Opcode::HardSwish>},
    {"IsInf", is_inf},
    {"IsNaN", [](const Call& n) { return invert(equal(n[0], n[0])); }},
    {"LeakyRelu", [](const Call& n) { return map(Opcode::PRelu, {n[0], n.real("alpha", 0.01)}); }},
    {"Less", binary<Opcode::Less>},
    {"LessOrEqual", binary<Opcode::LessEqual>},
    {"Log", unary<Opcode::Log>},
    {"Log1p", [](const Call& n) { return log1p(n[0]); }},
    {"Max", variadic<Opcode::Max>},
    {"Mean", [](const Call& n) { return variadic<Opcode::Add>(n) / static_cast<double>(n.values().size()); }},
    {"Min", variadic<Opcode::Min>},
    {"Mish", [](const Call& n) { return mish(n[0]); }},
    {"Mod", [](const Call& n) { return n.flag("fmod") ? binary<Opcode::Rem>(n) : floor_remainder(n[0], n[1]); }},
    {"Mul", binary<Opcode::Mul>},
    {"Neg", unary<Opcode::Neg>},
    {"Not", unary<Opcode::Not>},
    {"Or", binary<Opcode::Or>},
    {"PRelu", prelu},
    {"Pow", [](const Call& n) { return power(n[0], second(n)); }},
    {"Reciprocal", [](const Call& n) { return 1 / n[0]; }},
    {"Relu", [](const Call& n) { return maximum(n[0], 0); }},
    {"Round", rounded<Opcode::Round>},
    {"Selu", [](const Call& n) { return selu(n[0], n.real("alpha", 1.67326319), n.real("gamma", 1.05070102)); }},
    {"Shrink", [](const Call& n) { return shrink(n[0], n.real("lambd", 0.5), n.real("bias", 0)); }},
    {"Sigmoid", unary<Opcode::Sigmoid>},
    {"Sign", unary<Opcode::Sign>},
    {"Sin", unary<Opcode::Sin>},
    {"Sinh", unary<Opcode::Sinh>},
    {"Softplus", unary<Opcode::Softplus>},
    {"Softsign", [](const Call& n) { return softsign(n[0]); }},
    {"Sqrt", unary<Opcode::Sqrt>},
    {"Sub", binary<Opcode::Sub>},
    {"Sum", variadic<Opcode::Add>},
    {"SwiGLU", [](const Call& n) { return gated(n, swish(widen(n[0]), n.real("alpha", 1))); }},
    {"Swish", [](const Call& n) { return swish(n[0], n.real("alpha", 1)); }},
    {"Tan", unary<Opcode::Tan>},
    {"Tanh", unary<Opcode::Tanh>},
    {"ThresholdedRelu", [](const Call& n) { return where(less(n.real("alpha", 1), n[0]), n[0], 0); }},
    {"Where", choose},
    {"Xor", binary<Opcode::Xor>},
    {"com.microsoft.BiasGelu", with_bias<Opcode::Gelu>},
    {"com.microsoft.FastGelu", with_bias<Opcode::GeluTanh>},
    {"com.microsoft.Gelu", unary<Opcode::Gelu>},
    {"com.microsoft.QuickGelu", [](const Call& n) { return swish(n[0], n.real("alpha", 1.702)); }},
};

}  // namespace

Operators elementwise_operators() { return table; }

}  // namespace gmill::onnx
