// Patterns are written as the arithmetic that they match:
//
//   Tensor x;
//   double a;
//   if (matches(y, any(x) * call(Opcode::Exp, any(x) + number(a)))) ...
//
// They see Maps of one instruction, and try commutative operands both ways. A failed match binds no tensor.
#pragma once

#include "compiler/builder/producers.hpp"

namespace gmill {

// `test(x, rest)` binds what it can, and succeeds if `rest()`, which matches the remaining patterns, then does.
template <class Test>
struct Pattern {
  Test test;
};
template <class Test>
Pattern(Test) -> Pattern<Test>;

template <class Test>
bool matches(Tensor x, const Pattern<Test>& pattern) {
  return pattern.test(x, [] { return true; });
}

// Any tensor that `accepts` does. Once the slot is filled, only that tensor.
inline auto any(Tensor& slot, bool (*accepts)(Tensor) = nullptr) {
  return Pattern{[&slot, accepts](Tensor x, const auto& rest) {
    if (slot) return slot == x && rest();
    if (accepts && !accepts(x)) return false;
    slot = x;
    if (rest()) return true;
    slot = {};
    return false;
  }};
}

inline bool is_constant(Tensor x) { return x.builder().is_constant(x); }
inline bool is_variable(Tensor x) { return !is_constant(x); }

// The builder has made every uniform operand a scalar.
inline std::optional<double> scalar_value(Tensor x) {
  return x.rank() == 0 ? x.builder().uniform_value(x) : std::nullopt;
}

inline auto number(double& slot) {
  return Pattern{[&slot](Tensor x, const auto& rest) {
    const std::optional<double> value = scalar_value(x);
    if (value) slot = *value;
    return value && rest();
  }};
}

inline auto exactly(double value) {
  return Pattern{[value](Tensor x, const auto& rest) { return scalar_value(x) == value && rest(); }};
}

constexpr bool commutes(Opcode opcode) {
  return opcode == Opcode::Add || opcode == Opcode::Mul || opcode == Opcode::Min || opcode == Opcode::Max ||
         opcode == Opcode::Equal || opcode == Opcode::And || opcode == Opcode::Or || opcode == Opcode::Xor;
}

template <class Test, class... Others>
bool match_each(const Tensor* tensors, const auto& rest, const Pattern<Test>& first, const Others&... others) {
  if constexpr (sizeof...(others) == 0) {
    return first.test(*tensors, rest);
  } else {
    return first.test(*tensors, [&] { return match_each(tensors + 1, rest, others...); });
  }
}

template <class... Tests>
auto call(Opcode opcode, Pattern<Tests>... patterns) {
  return Pattern{[=](Tensor x, const auto& rest) {
    if (opcode_of(x) != opcode) return false;
    Tensors operands = operands_of(x);
    for (int order = 0; order < (commutes(opcode) ? 2 : 1); ++order) {
      if (order > 0) std::swap(operands[0], operands[1]);
      if (match_each(operands.data(), rest, patterns...)) return true;
    }
    return false;
  }};
}

#define GMILL_PATTERN_OPERATOR(symbol, opcode)       \
  template <class A, class B>                        \
  auto operator symbol(Pattern<A> a, Pattern<B> b) { \
    return call(Opcode::opcode, a, b);               \
  }
GMILL_PATTERN_OPERATOR(+, Add)
GMILL_PATTERN_OPERATOR(-, Sub)
GMILL_PATTERN_OPERATOR(*, Mul)
GMILL_PATTERN_OPERATOR(/, Div)
#undef GMILL_PATTERN_OPERATOR

// Either.
template <class A, class B>
auto operator|(Pattern<A> a, Pattern<B> b) {
  return Pattern{[=](Tensor x, const auto& rest) { return a.test(x, rest) || b.test(x, rest); }};
}

// Both, which gives a name to a part of a pattern.
template <class A, class B>
auto operator&(Pattern<A> a, Pattern<B> b) {
  return Pattern{[=](Tensor x, const auto& rest) { return a.test(x, [&] { return b.test(x, rest); }); }};
}

}  // namespace gmill
