// The vocabulary that kernels share with graphs. Graph files store these values: append, never renumber.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gmill {

using std::int32_t;
using std::int64_t;
using std::size_t;

enum class DType : std::uint8_t { F32, F16, BF16, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool, Count };

constexpr int64_t size_of(DType type) {
  constexpr int64_t sizes[] = {4, 2, 2, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};
  return sizes[static_cast<int>(type)];
}
constexpr bool is_float(DType type) { return type <= DType::F64; }
constexpr bool is_signed_integer(DType type) { return type >= DType::I8 && type <= DType::I64; }
constexpr bool is_integer(DType type) { return type >= DType::I8 && type <= DType::U64; }

// What an operation takes and gives. Apart from a condition, its operands all have one type.
enum class Signature : std::uint8_t {
  Conversion,  // any type, to any other
  Float,       // floats, to the same
  Number,      // floats or integers, to the same
  Bits,        // integers or booleans, to the same
  Test,        // any type, to boolean
  Choice,      // a boolean and two of any type, to that type
};

// X(name, operands, signature)
#define GMILL_OPCODES(X)                                                                   \
  X(Cast, 1, Conversion) /* Floats go to integers toward zero, saturating; NaN gives 0. */ \
  X(Select, 3, Choice)                                                                     \
  X(Add, 2, Number)                                                                        \
  X(Sub, 2, Number)                                                                        \
  X(Mul, 2, Number)                                                                        \
  X(Div, 2, Number) /* Integers round toward zero, and a zero divisor gives 0. */          \
  X(Rem, 2, Number) /* Has the sign of the dividend. */                                    \
  X(Pow, 2, Number)                                                                        \
  X(Min, 2, Number) /* Min, Max and Clamp pass NaN on. */                                  \
  X(Max, 2, Number)                                                                        \
  X(Clamp, 3, Number)  /* min(max(a, b), c) */                                             \
  X(MulAdd, 3, Number) /* a * b + c */                                                     \
  X(PRelu, 2, Number)  /* a < 0 ? a * b : a */                                             \
  X(Neg, 1, Number)                                                                        \
  X(Abs, 1, Number)                                                                        \
  X(Sign, 1, Number)                                                                       \
  X(Equal, 2, Test)                                                                        \
  X(Less, 2, Test)                                                                         \
  X(LessEqual, 2, Test)                                                                    \
  X(And, 2, Bits)                                                                          \
  X(Or, 2, Bits)                                                                           \
  X(Xor, 2, Bits)                                                                          \
  X(Not, 1, Bits)                                                                          \
  X(ShiftLeft, 2, Bits)                                                                    \
  X(ShiftRight, 2, Bits)                                                                   \
  X(Floor, 1, Float)                                                                       \
  X(Ceil, 1, Float)                                                                        \
  X(Round, 1, Float) /* Halves go to the even neighbour. */                                \
  X(Sqrt, 1, Float)                                                                        \
  X(Exp, 1, Float)                                                                         \
  X(Log, 1, Float)                                                                         \
  X(Erf, 1, Float)                                                                         \
  X(Sin, 1, Float)                                                                         \
  X(Cos, 1, Float)                                                                         \
  X(Tan, 1, Float)                                                                         \
  X(Asin, 1, Float)                                                                        \
  X(Acos, 1, Float)                                                                        \
  X(Atan, 1, Float)                                                                        \
  X(Sinh, 1, Float)                                                                        \
  X(Cosh, 1, Float)                                                                        \
  X(Tanh, 1, Float)                                                                        \
  X(Asinh, 1, Float)                                                                       \
  X(Acosh, 1, Float)                                                                       \
  X(Atanh, 1, Float)                                                                       \
  X(Sigmoid, 1, Float)                                                                     \
  X(Softplus, 1, Float)                                                                    \
  X(Silu, 1, Float)                                                                        \
  X(HardSwish, 1, Float)                                                                   \
  X(Gelu, 1, Float)                                                                        \
  X(GeluTanh, 1, Float)

enum class Opcode : std::uint8_t {
#define GMILL_ENUMERATOR(name, operands, signature) name,
  GMILL_OPCODES(GMILL_ENUMERATOR) Count
#undef GMILL_ENUMERATOR
};

struct OpcodeInfo {
  const char* name;
  int operands;
  Signature signature;
};

constexpr OpcodeInfo info(Opcode opcode) {
#define GMILL_ROW(name, operands, signature) {#name, operands, Signature::signature},
  constexpr OpcodeInfo table[] = {GMILL_OPCODES(GMILL_ROW)};
#undef GMILL_ROW
  return table[static_cast<int>(opcode)];
}

enum class Reduction : std::uint8_t { Sum, Mean, Product, Min, Max, Count };

// Gates are stored side by side: input, output, forget, cell for an LSTM; update, reset, candidate for a GRU.
enum class Cell : std::uint8_t {
  Lstm,
  Gru,            // resets the state before its product with the candidate's weights
  GruResetAfter,  // resets that product instead, as PyTorch does
  RnnTanh,
  RnnRelu,
  Count
};

constexpr int64_t gate_count(Cell cell) { return cell == Cell::Lstm ? 4 : cell <= Cell::GruResetAfter ? 3 : 1; }

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace gmill
