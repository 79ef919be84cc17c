#include "compiler/onnx/ops/named_activations.hpp"

#include <algorithm>

#include "compiler/lower/activations.hpp"

namespace gmill::onnx {
namespace {

struct Kind {
  std::string_view name;
  Tensor (*apply)(Tensor x, double alpha, double beta);
  std::optional<double> alpha, beta;  // The defaults of the parameters that it takes.
};

template <Opcode opcode>
Tensor plain(Tensor x, double /*alpha*/, double /*beta*/) {
  return map(opcode, {x});
}

constexpr Kind kinds[] = {
    {"affine", [](Tensor x, double a, double b) { return x * a + b; }, 1, 0},
    {"clip", [](Tensor x, double a, double b) { return clamp(x, a, b); }, -infinity, infinity},
    {"elu", [](Tensor x, double a, double) { return elu(x, a); }, 1},
    {"hardsigmoid", hard_sigmoid, 0.2, 0.5},
    {"hardswish", plain<Opcode::HardSwish>},
    {"leakyrelu", [](Tensor x, double a, double) { return map(Opcode::PRelu, {x, a}); }, 0.01},
    {"relu", [](Tensor x, double, double) { return maximum(x, 0); }},
    {"scaledtanh", [](Tensor x, double a, double b) { return tanh(x * b) * a; }, 1, 1},
    {"sigmoid", plain<Opcode::Sigmoid>},
    {"softplus", plain<Opcode::Softplus>},
    {"softsign", [](Tensor x, double, double) { return softsign(x); }},
    {"tanh", plain<Opcode::Tanh>},
    {"thresholdedrelu", [](Tensor x, double a, double) { return where(less(a, x), x, 0); }, 1},
};

const Kind& kind_of(const std::string& name) {
  const Kind* found = std::ranges::find(kinds, name, &Kind::name);
  if (found == std::end(kinds)) fail(GMILL_UNSUPPORTED, "the activation '", name, "' is not supported");
  return *found;
}

double take(std::vector<float>& given, std::optional<double> fallback) {
  if (!fallback || given.empty()) return fallback.value_or(0);
  const double value = given.front();
  given.erase(given.begin());
  return value;
}

}  // namespace

Tensor Activation::operator()(Tensor x) const { return kind_of(name).apply(x, alpha, beta); }

Activation take_activation(std::string name, std::vector<float>& alphas, std::vector<float>& betas) {
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  const Kind& kind = kind_of(name);
  return {name, take(alphas, kind.alpha), take(betas, kind.beta)};
}

}  // namespace gmill::onnx
