// Symbolic sizes, against the same arithmetic on numbers.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "runtime/ops/dims.hpp"
#include "tests/support/session.hpp"

namespace gmill::test {
namespace {

const Index limits{6, 5, 4};
constexpr int64_t least[] = {0, 1, 0};

// A size, with its value for every value of the symbols.
struct Expression {
  Dim dim;
  Array values;
};

Shape make_symbols() {
  Shape symbols;
  for (int id = 0; id < 3; ++id)
    symbols.emplace_back(std::make_shared<Symbol>(Symbol{id, cat("s", id), {least[id], least[id] + limits[id] - 1}}));
  return symbols;
}

Expression random_expression(Dice& dice, const Shape& symbols, int depth) {
  if (depth == 0 || dice.one_in(6)) {
    const int id = dice.below(5);
    const int64_t number = dice.between(-3, 6);
    const auto value = [&](const Index& at) { return static_cast<double>(id < 3 ? least[id] + at[id] : number); };
    return {id < 3 ? symbols[id] : Dim(number), tabulate(limits, value)};
  }
  const Expression a = random_expression(dice, symbols, depth - 1);
  const Expression b = random_expression(dice, symbols, dice.below(depth));
  const auto join = [&](const Dim& dim, double (*value)(double, double)) {
    return Expression{dim, tabulate(limits, [&](const Index& at) { return value(a.values.at(at), b.values.at(at)); })};
  };
  switch (dice.below(9)) {
    case 0: return join(a.dim + b.dim, [](double x, double y) { return x + y; });
    case 1: return join(a.dim - b.dim, [](double x, double y) { return x - y; });
    case 2: return join(a.dim * b.dim, [](double x, double y) { return x * y; });
    case 3: return join(min(a.dim, b.dim), [](double x, double y) { return std::min(x, y); });
    case 4: return join(max(a.dim, b.dim), [](double x, double y) { return std::max(x, y); });
    case 5: return join(is_less(a.dim, b.dim), [](double x, double y) { return x < y ? 1.0 : 0.0; });
    case 6: return join(select(is_equal(a.dim, b.dim), 7, a.dim), [](double x, double y) { return x == y ? 7 : x; });
    default: break;
  }
  // A factor that cancels may have been zero, so division by zero has no one value.
  if (std::ranges::count(b.values.values, 0) == 0) {
    return join(floor_div(a.dim, b.dim), [](double x, double y) { return std::floor(x / y); });
  }
  return join(ceil_div(a.dim, max(b.dim, 1)), [](double x, double y) { return std::ceil(x / std::max(y, 1.0)); });
}

}  // namespace

TEST_CASE("The range of a size holds all its values, and what is proved of sizes is true") {
  const Shape symbols = make_symbols();
  for_seeds(3000, [&](Dice& dice) {
    const Expression a = random_expression(dice, symbols, 3), b = random_expression(dice, symbols, 2);
    INFO(cat(a.dim, " and ", b.dim));
    const auto [low, high] = std::ranges::minmax(a.values.values);
    REQUIRE(a.dim.range().min <= static_cast<int64_t>(low));
    REQUIRE(a.dim.range().max >= static_cast<int64_t>(high));
    if (proves_at_most(a.dim, b.dim)) REQUIRE(std::ranges::equal(a.values.values, b.values.values, std::less_equal()));
    if (a.dim == b.dim) REQUIRE(a.values.values == b.values.values);
    REQUIRE((a.dim + b.dim - a.dim == b.dim));
    REQUIRE(((a.dim + 1) * symbols[0] == symbols[0] * a.dim + symbols[0]));
  });
}

TEST_CASE("Sizes keep their values through simplification, the file and a context") {
  for_seeds(30, [&](Dice& dice) {
    const Shape symbols = make_symbols();
    std::vector<Expression> expressions;
    Dims dims{DType::I64, {40}};
    for (int i = 0; i < 40; ++i)
      dims.elements.push_back(expressions.emplace_back(random_expression(dice, symbols, 4)).dim);
    Function function{"main"};
    function.add_input("x", {DType::F32, symbols});
    function.add_output("y", function.add_node(dims, {})[0]);
    Session session(function);
    for_each_index(limits, [&](const Index& at) {
      const Index sizes{least[0] + at[0], least[1] + at[1], least[2] + at[2]};
      const Array given = decode(session.run({dice.floats(sizes)})[0]);
      for (size_t i = 0; i < expressions.size(); ++i) {
        const auto& [dim, values] = expressions[i];
        if (given.values[i] != values.at(at))
          FAIL(cat(dim, " at ", sizes, " is ") << given.values[i] << ", not " << values.at(at));
      }
    });
  });
}

TEST_CASE("Sizes that overflow are refused") {
  const Dim huge = make_symbols()[0] * (int64_t{1} << 40);
  CHECK_THROWS(huge * huge);
  CHECK_THROWS(Dim(INT64_MAX) + 1);
}

}  // namespace gmill::test
