// Map: each operation on each type, casts, and whole programs.
#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cfloat>
#include <cmath>
#include <cstring>

#include "runtime/ops/map.hpp"
#include "tests/support/definitions.hpp"
#include "tests/support/trial.hpp"

namespace gmill::test {
namespace {

using enum Opcode;
// Holds the elements of every integer type.
using Integer = __int128;
using Integers = std::vector<Integer>;

template <class Enumeration>
std::vector<Enumeration> all() {
  std::vector<Enumeration> values;
  for (int i = 0; i < static_cast<int>(Enumeration::Count); ++i) values.push_back(static_cast<Enumeration>(i));
  return values;
}

// Runs one instruction on each instruction set.
void run(Opcode opcode, DType type, std::vector<Buffer> operands, const std::function<void(const Buffer&)>& check) {
  INFO(info(opcode).name << " of " << name_of(operands.back().dtype) << " to " << name_of(type));
  Function function{"main"};
  Instruction instruction{opcode, type};
  std::vector<ValueId> inputs;
  for (const Buffer& operand : operands) {
    instruction.operands.push_back(input_operand(static_cast<int>(inputs.size())));
    inputs.push_back(function.add_input(cat("x", inputs.size()), {operand.dtype, {operand.shape[0]}}));
  }
  function.add_output("y", function.add_node(Map{{instruction}}, inputs)[0]);
  for_instruction_sets([&] { check(Session(function).run(operands)[0]); });
}

int width_of(DType type) { return type == DType::Bool ? 1 : 8 * static_cast<int>(size_of(type)); }
Integer lowest(DType type) { return is_signed_integer(type) ? -(Integer{1} << (width_of(type) - 1)) : 0; }
Integer highest(DType type) { return lowest(type) + (Integer{1} << width_of(type)) - 1; }
Integer wrapped(Integer value, DType type) {
  return ((value - lowest(type)) & (highest(type) - lowest(type))) + lowest(type);
}

Buffer buffer_of(const Integers& values, DType type) {
  const size_t size = size_of(type);
  Buffer buffer{type, {std::ssize(values)}, std::vector<std::byte>(values.size() * size)};
  for (size_t i = 0; i < values.size(); ++i) std::memcpy(&buffer.bytes[i * size], &values[i], size);
  return buffer;
}

Buffer buffer_of(const std::vector<double>& values, DType type) { return encode({{std::ssize(values)}, values, type}); }

void require_integers(const Buffer& given, const Integers& expected) {
  const Buffer wanted = buffer_of(expected, given.dtype);
  const auto element =
      (std::ranges::mismatch(given.bytes, wanted.bytes).in1 - given.bytes.begin()) / size_of(given.dtype);
  INFO("element " << element);
  REQUIRE(element == std::ssize(expected));
}

Integers telling_integers(Dice& dice, DType type, int count) {
  Integers values;
  for (int i = 0; i < count; ++i) {
    const Integer edge = dice.pick({lowest(type), highest(type), Integer{width_of(type)}, Integer{0}});
    values.push_back(wrapped(dice.one_in(3) ? dice.bits() >> dice.below(64) : edge + dice.between(-3, 3), type));
  }
  return values;
}

// The low 64 bits, which are all that any type keeps.
Integer times(Integer a, Integer b) { return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b); }

Integer power(Integer base, Integer exponent) {
  if (exponent < 0) return base * base == 1 ? power(base, -exponent) : 0;
  if (exponent == 0) return 1;
  return times(power(times(base, base), exponent / 2), exponent % 2 == 1 ? base : 1);
}

Integer define_on_integers(Opcode opcode, Integer a, Integer b, Integer c) {
  switch (opcode) {
    case Select: return a != 0 ? b : c;
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return times(a, b);
    case Div: return b == 0 ? 0 : a / b;
    case Rem: return b == 0 ? 0 : a % b;
    case Pow: return power(a, b);
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Clamp: return std::min(std::max(a, b), c);
    case MulAdd: return times(a, b) + c;
    case PRelu: return a < 0 ? times(a, b) : a;
    case Neg: return -a;
    case Abs: return a < 0 ? -a : a;
    case Sign: return (a > 0) - (a < 0);
    case Equal: return a == b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    case Not: return ~a;
    case ShiftLeft: return b < 0 || b >= 64 ? 0 : times(a, Integer{1} << b);
    case ShiftRight: return a >> (b < 0 || b >= 64 ? 64 : b);
    default: throw std::logic_error(cat(info(opcode).name, " has no definition on integers"));
  }
}

// Numbers of every size, more of the sizes that networks meet, and the special ones. None is denormal in float32.
std::vector<double> telling_floats(Dice& dice, DType type, int count) {
  std::vector<double> values;
  for (int i = 0; i < count; ++i) {
    const double special = dice.pick<double>({0, 0.5, 1, 1.5, 2, 2.5, 3, 88.5, 65504, FLT_MAX, INFINITY, NAN});
    const double size = dice.pick({special, std::exp2(dice.uniform(-125, 127)), std::exp2(dice.uniform(-20, 34)),
                                   dice.uniform(0, 1), dice.uniform(0, 6), dice.uniform(0, 100)});
    values.push_back(rounded(dice.one_in(2) ? size : -size, type));
  }
  return values;
}

// The error that is allowed, in units of the type's precision.
double allowance(Opcode opcode, double a, double b, double exact) {
  const double size = std::fabs(exact);
  if (opcode == MulAdd) return size + std::fabs(a * b);
  // These take a difference from 1, and so are accurate beside their operand.
  if (opcode == Gelu || opcode == GeluTanh || opcode == HardSwish) return 4 * std::fabs(a);
  return opcode <= Sqrt ? size * 0.501 : 4 * size;
}

double precision_of(DType type) {
  return type == DType::F64 ? DBL_EPSILON : type == DType::F32 ? FLT_EPSILON : type == DType::F16 ? 0x1p-10 : 0x1p-7;
}

}  // namespace

TEST_CASE("Operations on floats are accurate, from the smallest numbers to infinity and NaN") {
  Dice dice(0);
  for (const DType type : {DType::F32, DType::F64, DType::F16, DType::BF16}) {
    for (const Opcode opcode : all<Opcode>()) {
      const auto [name, arity, signature] = info(opcode);
      if (signature == Signature::Conversion || signature == Signature::Bits) continue;
      const int count = type == DType::F32 ? 20011 : 509;
      std::vector<double> x[3];
      std::vector<Buffer> operands;
      for (int i = 0; i < 3; ++i) {
        const bool is_condition = opcode == Select && i == 0;
        x[i] = is_condition ? dice.integers({count}, 0, 1, DType::Bool).values : telling_floats(dice, type, count);
        if (i < arity) operands.push_back(buffer_of(x[i], is_condition ? DType::Bool : type));
      }
      run(opcode, signature == Signature::Test ? DType::Bool : type, operands, [&](const Buffer& result) {
        const std::vector<double> y = decode(result).values;
        for (int i = 0; i < count; ++i) {
          const double a = x[0][i], b = x[1][i], exact = define_opcode(opcode, a, b, x[2][i]);
          if (y[i] == rounded(exact, type) || (std::isnan(y[i]) && std::isnan(exact))) continue;
          // Whether a product that overflows is rounded before it is added depends on the instruction set.
          if (opcode == MulAdd && std::fabs(a * b) > FLT_MAX) continue;
          const double computing =
              precision_of(type == DType::F64 ? type : DType::F32) * allowance(opcode, a, b, exact);
          const double storing = size_of(type) == 2 ? precision_of(type) * std::fabs(exact) / 2 : 0;
          // Denormals are flushed, in the middle of a computation too.
          const double floor = type == DType::F16 ? 0x1p-25 : 128 * FLT_MIN;
          if (std::isfinite(exact) && std::fabs(y[i] - exact) <= (exact == 0 ? 0 : computing) + storing + floor)
            continue;
          FAIL_CHECK("of " << a << ", " << b << " is " << y[i] << ", which is " << y[i] - exact << " from " << exact);
          break;
        }
      });
    }
  }
}

TEST_CASE("Operations on integers and booleans are exact, and wrap around") {
  Dice dice(0);
  for (const DType type : all<DType>()) {
    for (const Opcode opcode : all<Opcode>()) {
      const auto [name, arity, signature] = info(opcode);
      if (is_float(type) || signature == Signature::Conversion || signature == Signature::Float) continue;
      if (type == DType::Bool && (signature == Signature::Number || opcode == ShiftLeft)) continue;
      constexpr int count = 301;
      Integers x[3], expected;
      std::vector<Buffer> operands;
      for (int i = 0; i < 3; ++i) {
        const DType own = opcode == Select && i == 0 ? DType::Bool : type;
        x[i] = telling_integers(dice, own, count);
        if (i < arity) operands.push_back(buffer_of(x[i], own));
      }
      const DType result = signature == Signature::Test ? DType::Bool : type;
      for (int i = 0; i < count; ++i)
        expected.push_back(wrapped(define_on_integers(opcode, x[0][i], x[1][i], x[2][i]), result));
      run(opcode, result, operands, [&](const Buffer& given) { require_integers(given, expected); });
    }
  }
}

TEST_CASE("Casts round to even, saturate from floats and wrap between integers") {
  Dice dice(0);
  for (const DType from : all<DType>()) {
    for (const DType to : all<DType>()) {
      constexpr int count = 1001;
      const Integers integers = is_float(from) ? Integers() : telling_integers(dice, from, count);
      std::vector<double> floats = is_float(from) ? telling_floats(dice, from, count) : std::vector<double>();
      const Buffer x = is_float(from) ? buffer_of(floats, from) : buffer_of(integers, from);
      Integers whole;
      for (const double value : floats) {
        const Integer inside = std::isnan(value) ? 0 : static_cast<Integer>(std::clamp(value, -0x1p65, 0x1p65));
        whole.push_back(to == DType::Bool ? value != 0 : std::clamp(inside, lowest(to), highest(to)));
      }
      for (const Integer value : integers) {
        whole.push_back(to == DType::Bool ? value != 0 : wrapped(value, to));
        floats.push_back(to == DType::F64 ? static_cast<double>(value) : static_cast<float>(value));
      }
      for (double& value : floats) value = rounded(value, to);
      run(Cast, to, {x}, [&](const Buffer& y) {
        is_float(to) ? require_close(decode(y), {{count}, floats}, 0) : require_integers(y, whole);
      });
    }
  }
}

TEST_CASE("Every float16 survives the way through float32, and midpoints go to the even one") {
  Integers patterns;
  for (int bits = 0; bits < 0x10000; ++bits) patterns.push_back(bits);
  const Buffer halves = buffer_of(patterns, DType::F16);
  Array values = decode(halves);
  run(Cast, DType::F32, {halves}, [&](const Buffer& y) { require_close(decode(y), values, 0); });
  for (int i = 0; i < 0xffff; ++i) values.values.push_back((values.values[i] + values.values[i + 1]) / 2);
  const Buffer singles = buffer_of(values.values, DType::F32);
  for (double& value : values.values) value = rounded(value, DType::F16);
  run(Cast, DType::F16, {singles},
      [&](const Buffer& y) { require_close(decode(y), {singles.shape, values.values}, 0); });
}

TEST_CASE("A narrow integer wraps around between the instructions of a program too") {
  for_seeds(4, [](Dice& dice) {
    Trial trial(dice);
    const auto square_and_widen = [&](DType type, double x, double square) {
      const Map map{{{Mul, type, {input_operand(0), input_operand(0)}}, {Cast, DType::F32, {0}}}};
      trial.expect(trial.add(map, {trial.input({{1}, {x}, type})}), {{1}, {square}});
    };
    square_and_widen(DType::I8, 12, 144 - 256);
    square_and_widen(DType::U16, 300, 90000 - 65536);
    square_and_widen(DType::U32, 65537, 131073);
    trial.check();
  });
}

TEST_CASE("Programs broadcast their inputs, however those lie") {
  for_seeds(200, [](Dice& dice) {
    Trial trial(dice);
    const Index shape = dice.shape(dice.below(6), dice.one_in(20) ? 100000 : 2000);
    std::vector<Array> inputs;
    std::vector<ValueId> operands;
    std::vector<int> known;
    for (int i = 0, count = dice.pick({1, 2, 3, 4, max_program_inputs}); i < count; ++i) {
      Index own(shape.begin() + (i > 0 && dice.one_in(2) ? dice.below(std::ssize(shape) + 1) : 0), shape.end());
      for (int64_t& size : own) size = i > 0 && dice.one_in(3) ? 1 : size;
      inputs.push_back(dice.floats(own));
      operands.push_back(dice.one_in(4) ? trial.weight(inputs.back()) : trial.strided(inputs.back()));
      known.push_back(input_operand(i));
    }
    Map map;
    const auto any = [&] { return known[dice.below(std::ssize(known))]; };
    for (int left = dice.pick({0, 1, 2, 4, 8, 30}); left > 0; --left) {
      Instruction instruction{dice.pick({Add, Sub, Mul, MulAdd, Min, Max, Clamp, PRelu, Abs, Tanh, Sigmoid, Select})};
      if (instruction.opcode == Select) {
        instruction.operands.push_back(static_cast<int>(map.program.size()));
        map.program.push_back({Less, DType::Bool, {known[0], input_operand(dice.below(std::ssize(inputs)))}});
      }
      while (std::ssize(instruction.operands) < info(instruction.opcode).operands)
        instruction.operands.push_back(dice.one_in(3) ? known.back() : any());
      known.push_back(static_cast<int>(map.program.size()));
      map.program.push_back(instruction);
    }
    trial.expect(trial.add(map, operands), define_map(map.program, inputs, shape), 1e-5);
    trial.check();
  });
}

}  // namespace gmill::test
