#include "tests/support/definitions.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

namespace gmill::test {
namespace {

double lower(double a, double b) { return std::isnan(a) || std::isnan(b) ? NAN : std::min(a, b); }
double higher(double a, double b) { return -lower(-a, -b); }

// For each position of the windows, in row-major order, the taps that lie inside the input.
struct Coverage {
  struct Tap {
    int64_t number, pixel;
  };

  Coverage(const Array& x, const std::vector<Window>& windows) {
    Index sizes;
    for (size_t i = 0; i < windows.size(); ++i) {
      const Window& window = windows[i];
      const int64_t padded = x.shape[2 + i] + window.before.value() + window.after.value();
      positions.push_back((padded - window.span() + window.stride) / window.stride);
      sizes.push_back(window.size);
      pixels *= x.shape[2 + i];
    }
    tap_count = count_of(sizes);
    for_each_index(positions, [&](const Index& position) {
      std::vector<Tap>& inside = taps.emplace_back();
      int64_t number = -1;
      for_each_index(sizes, [&](const Index& tap) {
        int64_t pixel = 0;
        ++number;
        for (size_t i = 0; i < windows.size(); ++i) {
          const int64_t at = position[i] * windows[i].stride - windows[i].before.value() + tap[i] * windows[i].dilation;
          if (at < 0 || at >= x.shape[2 + i]) return;
          pixel = pixel * x.shape[2 + i] + at;
        }
        inside.push_back({number, pixel});
      });
    });
  }

  Array result(int64_t batch, int64_t channels) const {
    Array array{{batch, channels}};
    array.shape.insert(array.shape.end(), positions.begin(), positions.end());
    return array;
  }

  Index positions;
  int64_t pixels = 1, tap_count = 1;
  std::vector<std::vector<Tap>> taps;
};

double dot(const double* a, int64_t a_step, const double* b, int64_t b_step, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i * a_step] * b[i * b_step];
  return sum;
}

}  // namespace

double define_opcode(Opcode opcode, double a, double b, double c) {
  using enum Opcode;
  switch (opcode) {
    case Select: return a != 0 ? b : c;
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Rem: return std::fmod(a, b);
    case Pow: return std::pow(a, b);
    case Min: return lower(a, b);
    case Max: return higher(a, b);
    case Clamp: return lower(higher(a, b), c);
    case MulAdd: return a * b + c;
    case PRelu: return a < 0 ? a * b : a;
    case Neg: return -a;
    case Abs: return std::fabs(a);
    case Sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Equal: return a == b;
    case Less: return a < b;
    case LessEqual: return a <= b;
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    case Round: return std::nearbyint(a);
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Log: return std::log(a);
    case Erf: return std::erf(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tan: return std::tan(a);
    case Asin: return std::asin(a);
    case Acos: return std::acos(a);
    case Atan: return std::atan(a);
    case Sinh: return std::sinh(a);
    case Cosh: return std::cosh(a);
    case Tanh: return std::tanh(a);
    case Asinh: return std::asinh(a);
    case Acosh: return std::acosh(a);
    case Atanh: return std::atanh(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Softplus: return a > 40 ? a : std::log1p(std::exp(a));
    case Silu: return a * define_opcode(Sigmoid, a);
    case HardSwish: return a * (define_opcode(Clamp, a + 3, 0, 6) / 6);
    case Gelu: return a * (std::erfc(-a / std::numbers::sqrt2) / 2);
    case GeluTanh: return a * ((1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (a + 0.044715 * a * a * a))) / 2);
    default: throw std::logic_error(cat(info(opcode).name, " has no definition on floats"));
  }
}

Array define_map(const Program& program, const std::vector<Array>& inputs, const Index& shape) {
  std::vector<double> results(program.size());
  return tabulate(shape, [&](const Index& index) {
    for (size_t i = 0; i < program.size(); ++i) {
      double given[3] = {}, *next = given;
      for (const int operand : program[i].operands)
        *next++ = is_input(operand) ? inputs[input_index(operand)].at(index) : results[operand];
      results[i] = define_opcode(program[i].opcode, given[0], given[1], given[2]);
    }
    return program.empty() ? inputs[0].at(index) : results.back();
  });
}

Array define_matmul(const Array& a, const Array& b) {
  Index shape = a.rank() > b.rank() ? a.shape : b.shape;
  for (const Array* operand : {&a, &b}) {
    for (int back = 3; back <= operand->rank(); ++back) {
      if (operand->shape.end()[-back] != 1) shape.end()[-back] = operand->shape.end()[-back];
    }
  }
  const int64_t rows = a.shape.end()[-2], depth = a.shape.back(), columns = b.shape.back();
  shape.end()[-2] = shape.back() = 1;
  Array y;
  for_each_index(shape, [&](const Index& matrix) {
    const double *left = a.values.data() + a.offset(matrix), *right = b.values.data() + b.offset(matrix);
    for (int64_t i = 0; i < rows * columns; ++i)
      y.values.push_back(depth == 0 ? 0 : dot(left + i / columns * depth, 1, right + i % columns, columns, depth));
  });
  shape.end()[-2] = rows, shape.back() = columns;
  y.shape = shape;
  return y;
}

Array define_conv(const Array& x, const Array& weights, const std::vector<Window>& windows, bool depthwise) {
  const Coverage coverage(x, windows);
  const int64_t inputs = weights.shape[1] / coverage.tap_count, columns = weights.shape[2];
  Array y = coverage.result(x.shape[0], weights.shape[0] * columns);
  for_each_index({x.shape[0], weights.shape[0], columns}, [&](const Index& at) {
    const int64_t first_channel = at[0] * x.shape[1] + (depthwise ? at[2] : at[1] * inputs);
    const double* filter = &weights.values[weights.offset({at[1], 0, at[2]})];
    for (const auto& taps : coverage.taps) {
      double sum = 0;
      for (const auto [number, pixel] : taps) {
        sum += dot(&x.values[first_channel * coverage.pixels + pixel], coverage.pixels,
                   filter + number * inputs * columns, columns, inputs);
      }
      y.values.push_back(sum);
    }
  });
  return y;
}

Array define_pool(const Array& x, Reduction reduction, const std::vector<Window>& windows) {
  const Coverage coverage(x, windows);
  Array y = coverage.result(x.shape[0], x.shape[1]);
  std::vector<double> line;
  for (int64_t plane = 0; plane < x.shape[0] * x.shape[1]; ++plane) {
    for (const auto& taps : coverage.taps) {
      line.clear();
      for (const auto tap : taps) line.push_back(x.values[plane * coverage.pixels + tap.pixel]);
      const bool is_all_padding = line.empty() && reduction == Reduction::Mean;
      y.values.push_back(is_all_padding ? 0 : define_reduction(reduction, line));
    }
  }
  return y;
}

double define_reduction(Reduction reduction, const std::vector<double>& line) {
  const auto fold = [&](Opcode opcode, double result) {
    for (const double value : line) result = define_opcode(opcode, result, value);
    return result;
  };
  switch (reduction) {
    case Reduction::Sum: return fold(Opcode::Add, 0);
    case Reduction::Mean: return fold(Opcode::Add, 0) / static_cast<double>(line.size());
    case Reduction::Product: return fold(Opcode::Mul, 1);
    case Reduction::Min: return fold(Opcode::Min, INFINITY);
    default: return fold(Opcode::Max, -INFINITY);
  }
}

std::vector<double> define_softmax(std::vector<double> line) {
  const double largest = define_reduction(Reduction::Max, line);
  for (double& value : line) value = std::exp(value - largest);
  const double sum = define_reduction(Reduction::Sum, line);
  for (double& value : line) value /= sum;
  return line;
}

}  // namespace gmill::test
