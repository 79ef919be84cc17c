// Activations, arithmetic, comparisons and constants.
#include <numbers>

#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/activations.hpp"
#include "compiler/lower/indexing.hpp"
#include "compiler/lower/random.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::layers {
namespace {

const nn::Scalars& scalars(const Call& n) { return n.parameters<nn::Scalars>(); }

template <Opcode opcode>
Tensor function(const Call& n) {
  return map(opcode, {n.real()});
}

template <Opcode opcode>
Tensor rounding(const Call& n) {
  return is_float(n[0].dtype()) ? map(opcode, {n[0]}) : n[0];
}

Tensor activation(const Call& n) {
  const auto& p = n.parameters<nn::Activation>();
  // That is how a cast and an identity are written.
  if (p.has_linear() && p.linear().a() == 1 && p.linear().b() == 0) return n[0];
  if (p.has_linear() && p.linear().a() == -1 && p.linear().b() == 0) return -as_numbers({n[0]})[0];
  return activate(n, p, n.real());
}

Tensor unary(const Call& n) {
  enum Function : std::uint8_t { Sqrt, InverseSqrt, Inverse, Power, Exp, Log, Abs, Threshold };
  const auto& p = n.parameters<nn::Unary>();
  const Tensor x = shifted(scaled(n.real(), given_or(p.scale(), 1)), p.shift());
  const double epsilon = given_or(p.epsilon(), 1e-6);
  switch (option(p.kind(), {Sqrt, InverseSqrt, Inverse, Power, Exp, Log, Abs, Threshold})) {
    case Sqrt: return sqrt(x);
    case InverseSqrt: return 1 / sqrt(x + epsilon);
    case Inverse: return 1 / (x + epsilon);
    case Power: return power(x, n.scalar(p.alpha()));
    case Exp: return exp(x);
    case Log: return log(x);
    case Abs: return abs(x);
    default: return maximum(x, p.alpha());
  }
}

Tensor gelu(const Call& n) {
  const Opcode opcode = option(n.parameters<nn::Number>().value(), {Opcode::Gelu, Opcode::GeluTanh, Opcode::Silu});
  return opcode == Opcode::Silu ? swish(n.real(), 1.702) : map(opcode, {n.real()});
}

Tensor clamped_relu(const Call& n) {
  const nn::Scalars& p = scalars(n);
  return p.a() == 0 ? clamp(n.real(), 0, p.b()) : minimum(map(Opcode::PRelu, {n.real(), p.a()}), p.b());
}

// A layer that has one input takes a parameter as its second operand.
Tensors operands(const Call& n, double parameter) {
  return as_numbers(n.has(1) ? n.inputs : Tensors{n[0], n.scalar(parameter)});
}

Tensor folded(Opcode opcode, const Tensors& terms) {
  Tensor total = terms[0];
  for (const Tensor term : std::span(terms).subspan(1)) total = map(opcode, {total, term});
  return total;
}

template <Opcode opcode>
Tensor arithmetic(const Call& n) {
  return folded(opcode, operands(n, scalars(n).a()));
}

template <Opcode opcode>
Tensor extreme(const Call& n) {
  return n.has(1) ? folded(opcode, as_numbers(n.inputs)) : n[0];
}

template <Tensor (*operation)(Tensor, Tensor)>
Tensor division(const Call& n) {
  const Tensors x = as_numbers({n[0], n[1]});
  return operation(x[0], x[1]);
}

Tensor average(const Call& n) {
  return cast(extreme<Opcode::Add>(n), DType::F32) / static_cast<double>(n.inputs.size());
}

template <Opcode opcode, bool swapped>
Tensor ordering(const Call& n) {
  const Tensors x = operands(n, scalars(n).b());
  return map(opcode, {x[swapped], x[!swapped]});
}

Tensor equality(const Call& n) {
  const Tensors x = operands(n, scalars(n).a());
  return equal(x[0], x[1]);
}

template <Opcode opcode>
Tensor logic(const Call& n) {
  return map(opcode, {truth(n[0]), truth(n[1])});
}

Tensor choice(const Call& n) {
  const Tensors x = as_numbers({n[1], n[2]});
  // A cast to an integer is written as a choice between a floor and a ceiling, which are the same for a size.
  if (x[0] == x[1] && x[0].shape() == n[0].shape()) return x[0];
  return where(truth(n[0]), x[0], x[1]);
}

// A vector is over the channels.
Tensor image_constant(const Call& n, const nn::Weights& stored, const Numbers& shape) {
  const bool by_channel = shape.size() == 1 && shape[0] != 1;
  return n.weights(stored, by_channel ? Shape{shape[0], 1, 1} : to_shape(shape));
}

Tensor bias(const Call& n) {
  const auto& p = n.parameters<nn::Constants>();
  return n.real() + image_constant(n, p.data(), p.shape());
}

Tensor scale(const Call& n) {
  const auto& p = n.parameters<nn::Constants>();
  const Tensor product = n.real() * image_constant(n, p.data(), p.shape());
  return p.is_biased() ? product + image_constant(n, p.bias(), p.bias_shape()) : product;
}

Tensor constant(const Call& n) {
  const auto& p = n.parameters<nn::Constants>();
  return n.weights(p.data(), to_shape(p.shape()));
}

Tensor rank5_constant(const Call& n) {
  const Tensor x = constant(n);
  expect_rank(x, 3, "the constant");
  return with_rank(x, 5);
}

// Where a layer that makes a tensor finds its shape.
enum class From : std::uint8_t { Like, Static, Dynamic };

Shape made_shape(const Call& n, From from, const Numbers& fixed) {
  return from == From::Like ? n[0].shape() : from == From::Static ? to_shape(fixed) : n.sizes(0);
}

template <From from>
Tensor fill(const Call& n) {
  const auto& p = n.parameters<nn::Fill>();
  return full(n.builder(), DType::F32, made_shape(n, from, p.sizes()), p.value());
}

Tensor range(const Call& n) {
  const nn::Scalars& p = scalars(n);
  Tensors ends = n.inputs;
  for (size_t i = ends.size(); i < 3; ++i) ends.push_back(n.scalar(std::array{p.a(), p.b(), p.c()}[i]));
  ends = as_numbers(ends);
  return arange(ends[1], ends[0], ends[2]);
}

int64_t seed(const Call& n, int64_t given) { return own_seed(n.builder(), static_cast<double>(given), n.layer.name()); }

template <From from>
Tensor random_normal(const Call& n) {
  const auto& p = n.parameters<nn::Random>();
  return standard_normal(n.builder(), made_shape(n, from, p.shape()), seed(n, p.seed())) * p.b() + p.a();
}

template <From from>
Tensor random_uniform(const Call& n) {
  const auto& p = n.parameters<nn::Random>();
  return uniform(n.builder(), made_shape(n, from, p.shape()), seed(n, p.seed())) * (p.b() - p.a()) + p.a();
}

template <From from>
Tensor random_bernoulli(const Call& n) {
  const auto& p = n.parameters<nn::Bernoulli>();
  return less(uniform(n.builder(), made_shape(n, from, p.shape()), seed(n, p.seed())), p.probability());
}

Tensor random_categories(const Call& n) {
  const auto& p = n.parameters<nn::Categorical>();
  const Tensor x = n.real(), logits = (p.takes_logits() ? x : log(x + p.epsilon())) / given_or(p.temperature(), 1);
  const Shape batch = sizes_of(x, 0, x.rank() - 1);
  const Tensor drawn = categorical(reshape(logits, {element_count(batch), x.size(-1)}), p.samples(), seed(n, p.seed()));
  return reshape(drawn, joined(batch, {p.samples()}));
}

constexpr Kind table[] = {
    {130, "activation", activation},
    {220, "unary", unary},
    {230, "add", arithmetic<Opcode::Add>},
    {231, "multiply", arithmetic<Opcode::Mul>},
    {240, "average", average},
    {245, "scale", scale},
    {250, "bias", bias},
    {260, "max", extreme<Opcode::Max>},
    {261, "min", extreme<Opcode::Min>},
    {290, "loadConstant", rank5_constant},
    {635, "rangeStatic", range},
    {640, "rangeDynamic", range},
    {660, "clip", [](const Call& n) { return clamp(n.real(), scalars(n).a(), scalars(n).b()); }},
    {665, "ceil", rounding<Opcode::Ceil>},
    {670, "floor", rounding<Opcode::Floor>},
    {680, "sign", function<Opcode::Sign>},
    {685, "round", rounding<Opcode::Round>},
    {700, "exp2", [](const Call& n) { return exp(n.real() * std::numbers::ln2); }},
    {710, "sin", function<Opcode::Sin>},
    {715, "cos", function<Opcode::Cos>},
    {720, "tan", function<Opcode::Tan>},
    {730, "asin", function<Opcode::Asin>},
    {735, "acos", function<Opcode::Acos>},
    {740, "atan", function<Opcode::Atan>},
    {750, "sinh", function<Opcode::Sinh>},
    {755, "cosh", function<Opcode::Cosh>},
    {760, "tanh", function<Opcode::Tanh>},
    {770, "asinh", function<Opcode::Asinh>},
    {775, "acosh", function<Opcode::Acosh>},
    {780, "atanh", function<Opcode::Atanh>},
    {790, "erf", function<Opcode::Erf>},
    {795, "gelu", gelu},
    {815, "equal", equality},
    {820, "notEqual", [](const Call& n) { return invert(equality(n)); }},
    {825, "lessThan", ordering<Opcode::Less, false>},
    {827, "lessEqual", ordering<Opcode::LessEqual, false>},
    {830, "greaterThan", ordering<Opcode::Less, true>},
    {832, "greaterEqual", ordering<Opcode::LessEqual, true>},
    {840, "logicalOr", logic<Opcode::Or>},
    {845, "logicalXor", logic<Opcode::Xor>},
    {850, "logicalNot", [](const Call& n) { return invert(truth(n[0])); }},
    {855, "logicalAnd", logic<Opcode::And>},
    {865, "modBroadcastable", division<floor_remainder>},
    {870, "minBroadcastable", extreme<Opcode::Min>},
    {875, "maxBroadcastable", extreme<Opcode::Max>},
    {880, "addBroadcastable", arithmetic<Opcode::Add>},
    {885, "powBroadcastable", [](const Call& n) { return power(n.real(0), n.real(1)); }},
    {890, "divideBroadcastable", [](const Call& n) { return n.real(0) / n.real(1); }},
    {895, "floorDivBroadcastable", division<floor_divide>},
    {900, "multiplyBroadcastable", arithmetic<Opcode::Mul>},
    {905, "subtractBroadcastable", arithmetic<Opcode::Sub>},
    {1070, "loadConstantND", constant},
    {1080, "fillLike", fill<From::Like>},
    {1085, "fillStatic", fill<From::Static>},
    {1090, "fillDynamic", fill<From::Dynamic>},
    {1170, "randomNormalLike", random_normal<From::Like>},
    {1175, "randomNormalStatic", random_normal<From::Static>},
    {1180, "randomNormalDynamic", random_normal<From::Dynamic>},
    {1190, "randomUniformLike", random_uniform<From::Like>},
    {1195, "randomUniformStatic", random_uniform<From::Static>},
    {1200, "randomUniformDynamic", random_uniform<From::Dynamic>},
    {1210, "randomBernoulliLike", random_bernoulli<From::Like>},
    {1215, "randomBernoulliStatic", random_bernoulli<From::Static>},
    {1220, "randomBernoulliDynamic", random_bernoulli<From::Dynamic>},
    {1230, "categoricalDistribution", random_categories},
    {1330, "whereBroadcastable", choice},
    {1460, "clampedReLU", clamped_relu},
};

}  // namespace

Kinds elementwise_kinds() { return table; }

Tensor activate(const Call& n, const nn::Activation& p, Tensor x) {
  switch (p.kind_case()) {
    case nn::Activation::kLinear: return shifted(scaled(x, p.linear().a()), p.linear().b());
    case nn::Activation::kRelu: return maximum(x, 0);
    case nn::Activation::kLeakyRelu: return map(Opcode::PRelu, {x, p.leaky_relu().a()});
    case nn::Activation::kThresholdedRelu: return where(less(x, p.thresholded_relu().a()), 0, x);
    case nn::Activation::kPrelu: return map(Opcode::PRelu, {x, n.channel_weights(p.prelu().alpha())});
    case nn::Activation::kTanh: return tanh(x);
    case nn::Activation::kScaledTanh: return tanh(x * p.scaled_tanh().b()) * p.scaled_tanh().a();
    case nn::Activation::kSigmoid: return map(Opcode::Sigmoid, {x});
    case nn::Activation::kHardSigmoid: return hard_sigmoid(x, p.hard_sigmoid().a(), p.hard_sigmoid().b());
    case nn::Activation::kElu: return elu(x, p.elu().a());
    case nn::Activation::kSoftsign: return softsign(x);
    case nn::Activation::kSoftplus: return map(Opcode::Softplus, {x});
    case nn::Activation::kParametricSoftplus:
      return map(Opcode::Softplus, {x * n.channel_weights(p.parametric_softplus().beta())}) *
             n.channel_weights(p.parametric_softplus().alpha());
    default: fail(GMILL_UNSUPPORTED, "its activation is unknown");
  }
}

}  // namespace gmill::coreml::layers
