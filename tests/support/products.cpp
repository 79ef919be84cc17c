#include "tests/support/products.hpp"

#include <cmath>

#include "runtime/ops/conv.hpp"
#include "runtime/ops/matmul.hpp"
#include "tests/support/definitions.hpp"

namespace gmill::test {
namespace {

constexpr double tolerance = 2e-5;

// Adds the product, with an epilogue that starts as those of real layers do, and may go on in any way.
template <class Product>
void add_product(Trial& trial, Product op, std::vector<ValueId> operands, const Array& sums, int channel_axis) {
  Dice& dice = trial.dice();
  std::vector<Array> inputs{sums};
  const auto extra = [&](const Array& array, bool is_weight) {
    operands.push_back(is_weight ? trial.weight(array) : trial.strided(array));
    inputs.push_back(array);
    return input_operand(static_cast<int>(inputs.size()) - 1);
  };
  const auto number = [&](double value) { return extra({{}, {value}}, true); };
  const auto per_channel = [&] {
    Index shape(sums.rank() - channel_axis, 1);
    shape[0] = sums.shape[channel_axis];
    return extra(dice.floats(shape), true);
  };
  const auto broadcast = [&] {
    Index shape(sums.shape.begin() + dice.below(sums.rank() + 1), sums.shape.end());
    for (int64_t& size : shape) size = dice.one_in(2) ? 1 : size;
    return extra(dice.floats(shape), dice.one_in(2));
  };
  int last = input_operand(0);
  const auto apply = [&](Opcode opcode, std::vector<int> others = {}) {
    others.insert(others.size() == 1 && dice.one_in(3) ? others.end() : others.begin(), last);
    last = static_cast<int>(op.epilogue.size());
    op.epilogue.push_back({opcode, DType::F32, others});
  };

  using enum Opcode;
  if (!dice.one_in(4)) apply(Add, {per_channel()});
  if (dice.one_in(3)) apply(Add, {extra(dice.floats(sums.shape), false)});
  for (int left = dice.pick({0, 1, 1, 1, 2, 3}); left > 0; --left) {
    switch (dice.below(9)) {
      case 0: apply(Max, {number(0)}); break;
      case 1: apply(Min, {number(0.25)}); break;
      case 2: apply(Clamp, {number(-0.5), number(0.75)}); break;
      case 3: apply(PRelu, {per_channel()}); break;
      case 4: apply(dice.pick({Add, Sub, Mul, Max}), {broadcast()}); break;
      case 5: apply(MulAdd, {per_channel(), broadcast()}); break;
      case 6: apply(dice.pick({Add, Mul}), {dice.one_in(2) ? last : input_operand(0)}); break;
      default: apply(dice.pick({Silu, Gelu, GeluTanh, HardSwish, Sigmoid, Tanh, Abs}));
    }
  }
  trial.expect(trial.add(op, operands), define_map(op.epilogue, inputs, sums.shape), tolerance);
}

Window padded(int64_t size, int64_t stride = 1, int64_t dilation = 1) {
  return {size, stride, dilation, size / 2 * dilation, size / 2 * dilation};
}

}  // namespace

std::vector<Window> random_windows(Dice& dice, const Index& input) {
  const size_t rank = input.size() - 2;
  if (dice.one_in(4)) return std::vector(rank, padded(dice.pick({1, 3, 3, rank < 3 ? 5 : 3}), dice.pick({1, 1, 2})));
  std::vector<Window> windows;
  for (size_t i = 0; i < rank; ++i) {
    Window window{dice.between(1, rank == 1   ? 9
                                  : rank == 2 ? 5
                                              : 3),
                  dice.pick({1, 1, 1, 2, 3}), dice.pick({1, 1, 1, 2, 5})};
    const int64_t before = dice.one_in(3) ? 0 : dice.between(0, window.span());
    window.before = before;
    window.after = std::max(dice.one_in(3) ? 0 : dice.between(0, window.span()), window.span() - before - input[2 + i]);
    windows.push_back(window);
  }
  return windows;
}

ConvSize random_conv(Dice& dice, bool depthwise) {
  ConvSize size{dice.shape(dice.pick({1, 1, 2, 2, 2, 3}), 300)};
  size.groups = depthwise ? 1 : dice.pick({1, 1, 1, 2, 3});
  const int64_t channels = size.groups * dice.size(depthwise ? 70 : 20 / size.groups);
  size.outputs = depthwise ? channels : size.groups * dice.size(40 / size.groups);
  size.input.insert(size.input.begin(), {dice.pick({1, 1, 1, 2}), channels});
  size.windows = random_windows(dice, size.input);
  size.depthwise = depthwise;
  return size;
}

std::vector<ConvSize> large_convs() {
  const auto square = [](const Window& window) { return std::vector(2, window); };
  return {{{1, 64, 18, 17}, 64, 1, square(padded(3))},
          {{2, 32, 15, 23}, 40, 1, square({3})},
          {{1, 128, 7, 7}, 136, 1, square(padded(3))},
          {{1, 16, 45, 38}, 16, 1, square(padded(3))},
          {{1, 64, 15, 15}, 96, 1, square(padded(3, 2))},
          {{1, 3, 50, 61}, 32, 1, square(padded(7, 2))},
          {{1, 3, 32, 48}, 48, 1, square({16, 16})},
          {{1, 300, 9, 9}, 260, 1, square({})},
          {{1, 64, 20, 20}, 72, 1, square({1, 2})},
          {{1, 64, 14, 14}, 64, 8, square(padded(3))},
          {{1, 8, 40, 70}, 1, 1, square(padded(5))},
          {{1, 16, 1500}, 32, 1, {{3, 1, 128, 256}}},
          {{1, 1, 9000}, 8, 1, {padded(9)}},
          {{1, 1, 3000}, 66, 1, {{256, 128}}},
          {{1, 8, 6, 9, 10}, 24, 1, std::vector(3, padded(3))},
          {{1, 96, 29, 30}, 96, 1, square(padded(3)), true},
          {{1, 144, 28, 27}, 144, 1, square(padded(3, 2)), true},
          {{1, 72, 14, 14}, 72, 1, square(padded(5)), true},
          {{1, 40, 15, 16}, 40, 1, square(padded(7, 2)), true},
          {{1, 4, 5000}, 4, 1, {padded(31)}, true}};
}

std::pair<Index, Index> random_matmul(Dice& dice) {
  const Index batch = dice.shape(dice.pick({0, 0, 1, 2}), 6);
  const auto matrices = [&](int64_t rows, int64_t columns) {
    Index shape(batch.begin() + (dice.one_in(2) ? 0 : dice.below(std::ssize(batch) + 1)), batch.end());
    for (int64_t& size : shape) size = dice.one_in(4) ? 1 : size;
    shape.insert(shape.end(), {rows, columns});
    return shape;
  };
  const int64_t depth = dice.size(70);
  return {matrices(dice.size(30), depth), matrices(depth, dice.size(100))};
}

std::vector<std::pair<Index, Index>> large_matmuls() {
  return {{{1, 700}, {700, 530}},   {{3, 384}, {384, 400}}, {{70, 300}, {300, 270}},   {{2, 200, 40}, {40, 130}},
          {{20, 2500}, {2500, 50}}, {{3000, 24}, {24, 3}},  {{5, 40, 64}, {5, 64, 40}}};
}

void add_conv(Trial& trial, const ConvSize& size) {
  int64_t depth = size.depthwise ? 1 : size.input[1] / size.groups;
  for (const Window& window : size.windows) depth *= window.size;
  const Array x = trial.dice().floats(size.input);
  const Array weights = trial.dice().floats({size.groups, depth, size.outputs / size.groups}, 2 / std::sqrt(depth));
  add_product(trial, Conv{size.windows, size.depthwise}, {trial.strided(x, {1}), trial.panels(weights)},
              define_conv(x, weights, size.windows, size.depthwise), 1);
}

void add_matmul(Trial& trial, const std::pair<Index, Index>& shapes) {
  const Array a = trial.dice().floats(shapes.first);
  const Array b = trial.dice().floats(shapes.second, 2 / std::sqrt(a.shape.back() + 1));
  const Array sums = define_matmul(a, b);
  add_product(trial, MatMul{}, {trial.strided(a), trial.panels(b)}, sums, sums.rank() - 1);
}

}  // namespace gmill::test
