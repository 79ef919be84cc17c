// The kernels are called directly, since steps pair only on the CPUs that gain by it.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "kernels/select.hpp"
#include "runtime/steps/pack.hpp"
#include "runtime/steps/weight_matrix.hpp"
#include "tests/support/definitions.hpp"

namespace gmill::test {
namespace {

enum class Method : std::uint8_t { Paired, Half, PairedHalf };

std::vector<float> multiply(const kernels::Kernels& kernels, Method method, const Array& a, const Array& b) {
  const int64_t rows = a.shape[0], depth = a.shape[1], columns = b.shape[1];
  const std::vector<float> left(a.values.begin(), a.values.end()), right(b.values.begin(), b.values.end());
  std::vector<float> c(rows * columns, NAN), scratch(kernels::ScaledGemm::scratch_bytes(rows) / 4, NAN);
  kernels::Gemm gemm{.rows = rows, .columns = columns, .depth = depth, .a = left.data(), .a_row = depth};
  gemm.c = c.data(), gemm.c_row = columns;
  kernels::ScaledGemm options{.scratch = reinterpret_cast<std::byte*>(scratch.data()), .typical = 0.6F};

  const WeightMatrix half(depth, columns, Coding::half(depth));
  std::vector<float> stored(method == Method::Paired ? half.panels().size : half.size());
  if (method == Method::Paired) {
    pack_panels(kernels, half.panels(), depth, columns, {right.data(), columns, 1}, stored.data());
    gemm.b = stored.data(), gemm.b_step = half.panels().width, gemm.b_panel = half.panels().stride;
    kernels.paired_gemm(gemm, options);
  } else {
    half.encode(kernels, right.data(), columns, panel_width, stored.data());
    options.is_paired = method == Method::PairedHalf;
    options.codes = reinterpret_cast<const int32_t*>(stored.data());
    options.panel_words = half.offset(0, panel_width), options.coding = Coding::half(depth);
    kernels.half_gemm(gemm, options);
  }
  return c;
}

void for_kernels(auto&& body) {
  for (const auto& [name, kernels] : kernels::instruction_sets()) {
    INFO(name);
    if (kernels) body(*kernels);
  }
}

// Each row is within `tolerance` of its own largest element, and is not finite exactly where it should not be.
void require_rows(Method method, const Array& a, const Array& b, double tolerance) {
  const Array expected = define_matmul(a, b);
  const int64_t columns = b.shape[1];
  for_kernels([&](const kernels::Kernels& kernels) {
    const std::vector<float> c = multiply(kernels, method, a, b);
    for (int64_t start = 0; start < std::ssize(c); start += columns) {
      double largest = 0, error = 0;
      bool agrees = true;
      for (int64_t at = start; at < start + columns; ++at) {
        if (const double wanted = expected.values[at]; std::isfinite(wanted)) {
          agrees &= std::isfinite(c[at]);
          largest = std::max(largest, std::abs(wanted));
          error = std::max(error, std::abs(wanted - c[at]));
        } else {
          agrees &= std::isnan(wanted) ? std::isnan(c[at]) : c[at] == wanted;
        }
      }
      CAPTURE(start / columns);
      REQUIRE(agrees);
      REQUIRE(error <= tolerance * largest);
    }
  });
}

struct Operands {
  Array a, b;
  int64_t rows, depth, columns;

  explicit Operands(Dice& dice)
      : rows(dice.one_in(12) ? 270 : dice.size(30)),
        depth(dice.size(rows > 30 ? 40 : 700)),
        columns(15 + dice.size(60)) {
    a = dice.floats({rows, depth}), b = dice.floats({depth, columns});
  }
  void scale_row(int64_t row, double factor) {
    for (int64_t k = 0; k < depth; ++k) a.values[row * depth + k] *= factor;
  }
  void scale_column(int64_t column, double factor) {
    for (int64_t k = 0; k < depth; ++k) b.values[k * columns + column] *= factor;
  }
};

double tolerance_of(Method method) { return method == Method::Paired ? 1e-5 : 2e-3; }

}  // namespace

TEST_CASE("Scaled products take rows of any size, and pass infinities and NaN on") {
  for_seeds(90, [](Dice& dice) {
    Operands x(dice);
    for (int64_t row = 0; row < x.rows; ++row) {
      x.scale_row(row, dice.pick({0.0, 0x1p-90, 1e-3, 1.0, 1.0, 1e4, 0x1p110}));
      if (dice.one_in(8)) x.a.values[row * x.depth + dice.below(x.depth)] = dice.pick({NAN, INFINITY, -INFINITY});
    }
    // A weight that rounds to zero would make NaN of an infinity.
    for (double& weight : x.b.values) weight += std::copysign(0.01, weight);
    const Method method = dice.pick({Method::Paired, Method::Half, Method::PairedHalf});
    require_rows(method, x.a, x.b, tolerance_of(method));
  });
}

TEST_CASE("A small column is as accurate as a large one") {
  for_seeds(20, [](Dice& dice) {
    Operands x(dice);
    const Array expected = define_matmul(x.a, x.b);
    const int64_t column = dice.below(x.columns);
    const double factor = dice.pick({0x1p-40, 0x1p-12, 0x1p12, 0x1p40});
    x.scale_column(column, factor);
    const Method method = dice.pick({Method::Paired, Method::PairedHalf});
    for_kernels([&](const kernels::Kernels& kernels) {
      const std::vector<float> c = multiply(kernels, method, x.a, x.b);
      double error = 0;
      for (int64_t at = 0; at < std::ssize(c); ++at)
        error = std::max(error, std::abs(c[at] / (at % x.columns == column ? factor : 1) - expected.values[at]));
      REQUIRE(error <= tolerance_of(method) * std::sqrt(x.depth));
    });
  });
}

TEST_CASE("Pairs lose nothing where a huge feature meets tiny weights") {
  for_seeds(20, [](Dice& dice) {
    Operands x(dice);
    const int64_t k = dice.below(x.depth);
    const double factor = dice.pick({1e2, 1e3, 1e4, 1e6, 1e12});
    for (int64_t row = 0; row < x.rows; ++row) x.a.values[row * x.depth + k] *= factor;
    for (int64_t column = 0; column < x.columns; ++column) x.b.values[k * x.columns + column] /= factor;
    require_rows(Method::Paired, x.a, x.b, 5e-5);
  });
}

TEST_CASE("Pairs lose nothing in the columns that ignore a huge feature") {
  for_seeds(20, [](Dice& dice) {
    Array a = dice.floats({dice.size(20), 200}), b = dice.floats({200, 64});
    const int64_t k = dice.below(200);
    const double factor = dice.pick({1e3, 1e4, 1e5, 1e7});
    for (int64_t row = 0; row < a.shape[0]; ++row) a.values[row * 200 + k] *= factor;
    for (int64_t column = 0; column < 64; column += 2) b.values[k * 64 + column] = 0;
    const Array expected = define_matmul(a, b);
    for_kernels([&](const kernels::Kernels& kernels) {
      const std::vector<float> c = multiply(kernels, Method::Paired, a, b);
      double errors = 0, squares = 0;
      for (size_t at = 0; at < c.size(); at += 2)
        errors += std::pow(c[at] - expected.values[at], 2), squares += std::pow(expected.values[at], 2);
      REQUIRE(std::sqrt(errors / squares) <= 5e-5);
    });
  });
}

TEST_CASE("Sums in 16 bits cannot overflow, and pairs change none of their bits") {
  for_seeds(40, [](Dice& dice) {
    Operands x(dice);
    // A row that is parallel to a column has the largest sum, and a lone element has the largest code.
    const int kind = dice.below(3);
    for (double& element : x.a.values) element = kind == 0 ? 1 : kind == 1 && !dice.one_in(x.depth) ? 0 : element;
    for (int64_t k = 0; k < x.depth; ++k)
      for (int64_t j = 0; j < x.columns; ++j) x.b.values[k * x.columns + j] = x.a.values[j % x.rows * x.depth + k];
    if (kind != 1) require_rows(Method::PairedHalf, x.a, x.b, tolerance_of(Method::Half));
    for_kernels([&](const kernels::Kernels& kernels) {
      REQUIRE((multiply(kernels, Method::PairedHalf, x.a, x.b) == multiply(kernels, Method::Half, x.a, x.b)));
    });
  });
}

}  // namespace gmill::test
