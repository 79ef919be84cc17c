// The small vocabulary in which composite operations are written.
//
// Everything in this folder is neutral between model formats. Axes are never negative, and a default Tensor stands for
// an operand that is absent.
#pragma once

#include <limits>
#include <string_view>

#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"

namespace gmill::lower {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

using Term = TensorOrNumber;

inline Tensor equal(Term a, Term b) { return map(Opcode::Equal, {a, b}); }
inline Tensor less(Term a, Term b) { return map(Opcode::Less, {a, b}); }
inline Tensor less_equal(Term a, Term b) { return map(Opcode::LessEqual, {a, b}); }
inline Tensor both(Tensor a, Tensor b) { return map(Opcode::And, {a, b}); }
inline Tensor either(Tensor a, Tensor b) { return map(Opcode::Or, {a, b}); }
inline Tensor invert(Tensor x) { return map(Opcode::Not, {x}); }
inline Tensor where(Tensor condition, Term a, Term b) { return map(Opcode::Select, {condition, a, b}); }
inline Tensor minimum(Term a, Term b) { return map(Opcode::Min, {a, b}); }
inline Tensor maximum(Term a, Term b) { return map(Opcode::Max, {a, b}); }
inline Tensor clamp(Tensor x, Term low, Term high) { return map(Opcode::Clamp, {x, low, high}); }
inline Tensor abs(Tensor x) { return map(Opcode::Abs, {x}); }
inline Tensor floor(Tensor x) { return map(Opcode::Floor, {x}); }
inline Tensor ceil(Tensor x) { return map(Opcode::Ceil, {x}); }
inline Tensor round(Tensor x) { return map(Opcode::Round, {x}); }
inline Tensor sqrt(Tensor x) { return map(Opcode::Sqrt, {x}); }
inline Tensor exp(Tensor x) { return map(Opcode::Exp, {x}); }
inline Tensor log(Tensor x) { return map(Opcode::Log, {x}); }
inline Tensor tanh(Tensor x) { return map(Opcode::Tanh, {x}); }
// These add no node where the number changes nothing.
inline Tensor scaled(Tensor x, double factor) { return factor == 1 ? x : x * factor; }
inline Tensor shifted(Tensor x, double offset) { return offset == 0 ? x : x + offset; }

// float16 and bfloat16 become float32, in which they are computed. Other types stay.
Tensor widen(Tensor x);
// For core operators that take only float32. Refuses the types that it cannot hold exactly.
Tensor exact_float32(Tensor x, std::string_view operation);
// Clamps to the values of `dtype`, if that is a boolean or an integer narrower than x's own type, and casts to it.
Tensor saturate(Tensor x, DType dtype);

// The same bits, as another type of the same size.
Tensor reinterpret(Tensor x, DType dtype);

Tensor full(Builder& builder, DType dtype, const Shape& shape, double value);
Tensor size_as(Builder& builder, const Dim& size, DType dtype = DType::I64);
// The size that a tensor of one element holds.
Dim to_size(Tensor x);
// The sizes that a vector holds. Those that are known stay so, even beside those that come from data.
Shape to_sizes(Tensor x, Range range = any_size);
// The scalars of a vector that must have `count`. Those that are constants stay so.
Tensors elements_of(Tensor x, int64_t count);
// A vector, laid along `axis` of a tensor that has `rank` axes, so that it broadcasts over the others.
Tensor along(Tensor vector, int axis, int rank);
// int64 0, 1, 2... along `axis`.
Tensor positions(Builder& builder, const Dim& length, int axis, int rank);

// From `first` up to `last`.
Axes axis_range(int first, int last);
Shape sizes_of(Tensor x, const Axes& axes);
Shape sizes_of(Tensor x, int first, int last);

template <class T>
std::vector<T> joined(std::vector<T> head, const std::vector<T>& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

// `subject` names x in the message.
void expect_rank(Tensor x, int rank, std::string_view subject);
void expect_rank_from(Tensor x, int least, std::string_view subject);
// For a size that an operator needs at compile time.
int64_t fixed_size(const Dim& size, std::string_view subject);

}  // namespace gmill::lower
