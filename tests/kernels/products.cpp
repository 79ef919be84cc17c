#include "tests/support/products.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "runtime/ops/conv.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/pool.hpp"
#include "tests/support/definitions.hpp"

namespace gmill::test {
namespace {

void check_one(Dice& dice, auto&& add, const auto& size) {
  Trial trial(dice);
  add(trial, size);
  trial.check();
}

}  // namespace

TEST_CASE("MatMul") {
  for_seeds(200, [](Dice& dice) { check_one(dice, add_matmul, random_matmul(dice)); });
}

TEST_CASE("MatMul of large matrices") {
  for_seeds(2, [](Dice& dice) {
    for (const auto& shapes : large_matmuls()) check_one(dice, add_matmul, shapes);
  });
}

TEST_CASE("MatMul with an empty axis") {
  for_seeds(30, [](Dice& dice) {
    Index sizes{2, 3, 5, 17};
    sizes[dice.below(4)] = 0;
    check_one(dice, add_matmul, std::pair<Index, Index>{{sizes[0], sizes[1], sizes[2]}, {sizes[2], sizes[3]}});
  });
}

TEST_CASE("A rectified product passes NaN on, and only to its own row") {
  for_seeds(10, [](Dice& dice) {
    Trial trial(dice);
    Array a = dice.floats({7, 9});
    a.values[dice.below(63)] = NAN;
    const Array b = dice.floats({9, dice.size(40)}), zero{{}, {0}}, sums = define_matmul(a, b);
    const MatMul op{{{Opcode::Max, DType::F32, {input_operand(0), input_operand(1)}}}};
    trial.expect(trial.add(op, {trial.strided(a), trial.panels(b), trial.weight(zero)}),
                 define_map(op.epilogue, {sums, zero}, sums.shape), 1e-6);
    trial.check();
  });
}

TEST_CASE("Conv") {
  for_seeds(300, [](Dice& dice) { check_one(dice, add_conv, random_conv(dice, false)); });
}

TEST_CASE("Depthwise Conv") {
  for_seeds(150, [](Dice& dice) { check_one(dice, add_conv, random_conv(dice, true)); });
}

TEST_CASE("Conv of large layers") {
  for_seeds(2, [](Dice& dice) {
    for (const ConvSize& size : large_convs()) check_one(dice, add_conv, size);
  });
}

TEST_CASE("Conv of an empty input gives its epilogue of zeros, or nothing") {
  for_seeds(40, [](Dice& dice) {
    ConvSize size = random_conv(dice, dice.one_in(2));
    size.input[dice.pick({0, 2})] = 0;
    size.windows = random_windows(dice, size.input);
    size.windows[0].after = size.windows[0].span();
    check_one(dice, add_conv, size);
  });
}

TEST_CASE("Pool") {
  for_seeds(150, [](Dice& dice) {
    Trial trial(dice);
    const ConvSize size = dice.one_in(20) ? large_convs()[dice.between(15, 18)] : random_conv(dice, true);
    Array x = dice.floats(size.input);
    if (dice.one_in(4)) x.values[dice.below(std::ssize(x.values))] = dice.pick({NAN, INFINITY, -INFINITY});
    const Pool op{dice.pick({Reduction::Max, Reduction::Mean, Reduction::Sum}), size.windows};
    trial.expect(trial.add(op, {trial.strided(x)}), define_pool(x, op.reduction, op.windows), 2e-6);
    trial.check();
  });
}

}  // namespace gmill::test
