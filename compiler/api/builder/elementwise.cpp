// The elementwise operations.
#include "compiler/api/builder/handles.hpp"
#include "compiler/lower/activations.hpp"

using namespace gmill;
using namespace gmill::building;
using namespace gmill::lower;
using enum Opcode;

namespace {

Tensor unary(gmill_unary kind, Tensor x) {
  switch (kind) {
    case GMILL_UNARY_NEGATE: return -x;
    case GMILL_UNARY_ABS: return abs(x);
    case GMILL_UNARY_SIGN: return map(Sign, {x});
    case GMILL_UNARY_NOT: return invert(x);
    case GMILL_UNARY_RELU: return maximum(x, 0);
    case GMILL_UNARY_RELU6: return clamp(x, 0, 6);
    case GMILL_UNARY_CEIL: return ceil(x);
    case GMILL_UNARY_FLOOR: return floor(x);
    case GMILL_UNARY_ROUND: return round(x);
    case GMILL_UNARY_SQRT: return sqrt(x);
    case GMILL_UNARY_RSQRT: return cast(1 / sqrt(widen(x)), x.dtype());
    case GMILL_UNARY_RECIPROCAL: return 1 / x;
    case GMILL_UNARY_EXP: return exp(x);
    case GMILL_UNARY_EXP2: return map(Pow, {2, x});
    case GMILL_UNARY_LOG: return log(x);
    case GMILL_UNARY_ERF: return map(Erf, {x});
    case GMILL_UNARY_SIN: return map(Sin, {x});
    case GMILL_UNARY_COS: return map(Cos, {x});
    case GMILL_UNARY_TAN: return map(Tan, {x});
    case GMILL_UNARY_ASIN: return map(Asin, {x});
    case GMILL_UNARY_ACOS: return map(Acos, {x});
    case GMILL_UNARY_ATAN: return map(Atan, {x});
    case GMILL_UNARY_SINH: return map(Sinh, {x});
    case GMILL_UNARY_COSH: return map(Cosh, {x});
    case GMILL_UNARY_TANH: return tanh(x);
    case GMILL_UNARY_ASINH: return map(Asinh, {x});
    case GMILL_UNARY_ACOSH: return map(Acosh, {x});
    case GMILL_UNARY_ATANH: return map(Atanh, {x});
    case GMILL_UNARY_SIGMOID: return map(Sigmoid, {x});
    case GMILL_UNARY_SILU: return map(Silu, {x});
    case GMILL_UNARY_HARD_SWISH: return map(HardSwish, {x});
    case GMILL_UNARY_SOFTPLUS: return map(Softplus, {x});
    case GMILL_UNARY_SOFTSIGN: return softsign(x);
    case GMILL_UNARY_GELU: return map(Gelu, {x});
    case GMILL_UNARY_GELU_TANH: return map(GeluTanh, {x});
    case GMILL_UNARY_GELU_SIGMOID: return swish(x, 1.702);
  }
  unknown_kind(kind);
}

Tensor activation(gmill_activation kind, Tensor x, double alpha, double beta) {
  switch (kind) {
    case GMILL_ACTIVATION_LEAKY_RELU: return map(PRelu, {x, alpha});
    case GMILL_ACTIVATION_CLAMPED_RELU: return minimum(map(PRelu, {x, alpha}), beta);
    case GMILL_ACTIVATION_THRESHOLDED_RELU: return where(less(x, alpha), 0, x);
    case GMILL_ACTIVATION_ELU: return elu(x, alpha);
    case GMILL_ACTIVATION_HARD_SIGMOID: return hard_sigmoid(x, alpha, beta);
    case GMILL_ACTIVATION_SCALED_TANH: return scaled(tanh(scaled(x, beta)), alpha);
  }
  unknown_kind(kind);
}

Tensor binary(gmill_binary kind, Tensor a, Tensor b) {
  switch (kind) {
    case GMILL_BINARY_ADD: return a + b;
    case GMILL_BINARY_SUBTRACT: return a - b;
    case GMILL_BINARY_MULTIPLY: return a * b;
    case GMILL_BINARY_DIVIDE: return a / b;
    case GMILL_BINARY_POW: return power(a, b);
    case GMILL_BINARY_MIN: return minimum(a, b);
    case GMILL_BINARY_MAX: return maximum(a, b);
    case GMILL_BINARY_PRELU: return map(PRelu, {a, b});
    case GMILL_BINARY_AND: return both(a, b);
    case GMILL_BINARY_OR: return either(a, b);
    case GMILL_BINARY_XOR: return map(Xor, {a, b});
    case GMILL_BINARY_EQUAL: return equal(a, b);
    case GMILL_BINARY_NOT_EQUAL: return invert(equal(a, b));
    case GMILL_BINARY_LESS: return less(a, b);
    case GMILL_BINARY_LESS_EQUAL: return less_equal(a, b);
    case GMILL_BINARY_GREATER: return less(b, a);
    case GMILL_BINARY_GREATER_EQUAL: return less_equal(b, a);
  }
  unknown_kind(kind);
}

}  // namespace

gmill_status gmill_builder_cast(gmill_builder* builder, const gmill_value* x, gmill_type type, gmill_value** result) {
  return build(builder, "cast", result, [&](gmill_builder& b) { return cast(b.read(x), plain_type(type)); });
}

gmill_status gmill_builder_unary(gmill_builder* builder, gmill_unary kind, const gmill_value* x, gmill_value** result) {
  return build(builder, "unary", result,
               [&](gmill_builder& b) { return unary(kind, kind < GMILL_UNARY_CEIL ? b.read(x) : b.read_floats(x)); });
}

gmill_status gmill_builder_activation(gmill_builder* builder, gmill_activation kind, const gmill_value* x, double alpha,
                                      double beta, gmill_value** result) {
  return build(builder, "activation", result, [&](gmill_builder& b) {
    const Tensor input = b.read_floats(x);
    return cast(activation(kind, widen(input), alpha, beta), input.dtype());
  });
}

gmill_status gmill_builder_binary(gmill_builder* builder, gmill_binary kind, const gmill_value* a, const gmill_value* b,
                                  gmill_value** result) {
  return build(builder, "binary", result, [&](gmill_builder& own) {
    const Tensor left = own.read(a, "a");
    return binary(kind, left, own.read_like(b, "b", left));
  });
}

gmill_status gmill_builder_ternary(gmill_builder* builder, gmill_ternary kind, const gmill_value* a,
                                   const gmill_value* b, const gmill_value* c, gmill_value** result) {
  return build(builder, "ternary", result, [&](gmill_builder& own) {
    const Tensor first = own.read(a, "a");
    const Tensor second = kind == GMILL_TERNARY_SELECT ? own.read(b, "b") : own.read_like(b, "b", first);
    const Tensor third = own.read_like(c, "c", second);
    switch (kind) {
      case GMILL_TERNARY_FMA: return map(MulAdd, {first, second, third});
      case GMILL_TERNARY_CLIP: return clamp(first, second, third);
      case GMILL_TERNARY_SELECT: return where(first, second, third);
    }
    unknown_kind(kind);
  });
}
