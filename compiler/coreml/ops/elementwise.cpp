// Arithmetic, comparisons, activations and casts.
#include "compiler/builder/producers.hpp"
#include "compiler/coreml/ops/operations.hpp"
#include "compiler/lower/activations.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::ops {
namespace {

template <Opcode opcode>
Tensor unary(const Call& n) {
  return map(opcode, {n.x()});
}

template <Opcode opcode>
Tensor binary(const Call& n) {
  return map(opcode, {n.x(), n["y"]});
}

// The epsilon joins one that the model has just added, which would otherwise hide a normalisation from the passes.
Tensor plus_epsilon(const Call& n, double fallback) {
  const double epsilon = n.real("epsilon", fallback);
  if (opcode_of(n.x()) == Opcode::Add) {
    const Tensors terms = operands_of(n.x());
    const std::optional<double> own = terms[1].rank() == 0 ? n.builder().uniform_value(terms[1]) : std::nullopt;
    if (own > 0) return terms[0] + (*own + epsilon);
  }
  return shifted(n.x(), epsilon);
}

Tensor per_channel(const Call& n, const char* parameter) {
  expect_rank_from(n.x(), 2, "the input");
  return along(n[parameter], 1, n.x().rank());
}

Tensor gelu(const Call& n) {
  if (n.text("mode", "") == "sigmoid_approximation") return swish(n.x(), 1.702);
  return map(n.choice<Opcode>("mode", {{"exact", Opcode::Gelu}, {"tanh_approximation", Opcode::GeluTanh}}), {n.x()});
}

Tensor convert(const Call& n) {
  const DType dtype = n.dtype("dtype");
  if (is_float(dtype)) return cast(n.x(), size_of(dtype) == 2 ? DType::F32 : dtype);
  // The converter passes shapes through 16 bits, where they would cease to be known as sizes.
  const bool is_shape = !n.builder().is_constant(n.x()) && n.builder().known_dims(n.x());
  return cast(n.x(), size_of(dtype) == 2 && is_shape ? DType::I32 : dtype);
}

// [count, rank]
Tensor nonzero_coordinates(Tensor x) { return cast(swap_axes(nonzero(x), 0, 1), DType::I32); }

Tensor choose(const Call& n) {
  return n.has("a") ? where(cast(n["cond"], DType::Bool), n["a"], n["b"]) : nonzero_coordinates(n["cond"]);
}

constexpr Operation table[] = {
    {"abs", unary<Opcode::Abs>},
    {"acos", unary<Opcode::Acos>},
    {"add", binary<Opcode::Add>},
    {"asin", unary<Opcode::Asin>},
    {"atan", unary<Opcode::Atan>},
    {"atanh", unary<Opcode::Atanh>},
    {"cast", convert},
    {"ceil", unary<Opcode::Ceil>},
    {"clamped_relu",
     [](const Call& n) { return minimum(map(Opcode::PRelu, {n.x(), n.real("alpha")}), n.real("beta")); }},
    {"clip", [](const Call& n) { return clamp(n.x(), n.real("alpha"), n.real("beta")); }},
    {"cos", unary<Opcode::Cos>},
    {"cosh", unary<Opcode::Cosh>},
    {"elu", [](const Call& n) { return elu(n.x(), n.real("alpha")); }},
    {"equal", binary<Opcode::Equal>},
    {"erf", unary<Opcode::Erf>},
    {"exp", unary<Opcode::Exp>},
    {"exp2", [](const Call& n) { return map(Opcode::Pow, {2, n.x()}); }},
    {"floor", unary<Opcode::Floor>},
    {"floor_div", [](const Call& n) { return floor_divide(n.x(), n["y"]); }},
    {"gelu", gelu},
    {"greater", [](const Call& n) { return less(n["y"], n.x()); }},
    {"greater_equal", [](const Call& n) { return less_equal(n["y"], n.x()); }},
    {"inverse", [](const Call& n) { return 1 / plus_epsilon(n, 1e-4); }},
    {"leaky_relu", [](const Call& n) { return map(Opcode::PRelu, {n.x(), n.real("alpha", 0.01)}); }},
    {"less", binary<Opcode::Less>},
    {"less_equal", binary<Opcode::LessEqual>},
    {"linear_activation", [](const Call& n) { return shifted(scaled(n.x(), n.real("alpha")), n.real("beta", 0)); }},
    {"log", [](const Call& n) { return log(plus_epsilon(n, 1e-45)); }},
    {"logical_and", binary<Opcode::And>},
    {"logical_not", unary<Opcode::Not>},
    {"logical_or", binary<Opcode::Or>},
    {"logical_xor", binary<Opcode::Xor>},
    {"maximum", binary<Opcode::Max>},
    {"minimum", binary<Opcode::Min>},
    {"mod", [](const Call& n) { return floor_remainder(n.x(), n["y"]); }},
    {"mul", binary<Opcode::Mul>},
    {"non_zero", [](const Call& n) { return nonzero_coordinates(n.x()); }},
    {"not_equal", [](const Call& n) { return invert(equal(n.x(), n["y"])); }},
    {"pow", [](const Call& n) { return power(n.x(), n["y"]); }},
    {"prelu", [](const Call& n) { return map(Opcode::PRelu, {n.x(), per_channel(n, "alpha")}); }},
    {"real_div", binary<Opcode::Div>},
    {"relu", [](const Call& n) { return maximum(n.x(), 0); }},
    {"relu6", [](const Call& n) { return clamp(n.x(), 0, 6); }},
    {"round", unary<Opcode::Round>},
    {"rsqrt", [](const Call& n) { return 1 / sqrt(plus_epsilon(n, 1e-12)); }},
    {"scaled_tanh", [](const Call& n) { return scaled(tanh(scaled(n.x(), n.real("beta", 1))), n.real("alpha", 1)); }},
    {"select", choose},
    {"sigmoid", unary<Opcode::Sigmoid>},
    {"sigmoid_hard", [](const Call& n) { return hard_sigmoid(n.x(), n.real("alpha", 0.2), n.real("beta", 0.5)); }},
    {"sign", unary<Opcode::Sign>},
    {"silu", unary<Opcode::Silu>},
    {"sin", unary<Opcode::Sin>},
    {"sinh", unary<Opcode::Sinh>},
    {"softplus", unary<Opcode::Softplus>},
    {"softplus_parametric",
     [](const Call& n) { return map(Opcode::Softplus, {n.x() * per_channel(n, "beta")}) * per_channel(n, "alpha"); }},
    {"softsign", [](const Call& n) { return softsign(n.x()); }},
    {"sqrt", unary<Opcode::Sqrt>},
    {"square", [](const Call& n) { return n.x() * n.x(); }},
    {"sub", binary<Opcode::Sub>},
    {"tan", unary<Opcode::Tan>},
    {"tanh", unary<Opcode::Tanh>},
    {"threshold", [](const Call& n) { return maximum(n.x(), n.real("alpha")); }},
    {"thresholded_relu", [](const Call& n) { return where(less(n.x(), n.real("alpha", 1)), 0, n.x()); }},
};

}  // namespace

Operations elementwise_operations() { return table; }

}  // namespace gmill::coreml::ops
