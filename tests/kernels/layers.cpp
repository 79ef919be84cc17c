// The operators on lines, attention, recurrence and indexing.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "runtime/ops/attention.hpp"
#include "runtime/ops/cumulative.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/recurrent.hpp"
#include "runtime/ops/scatter.hpp"
#include "tests/support/definitions.hpp"
#include "tests/support/trial.hpp"

namespace gmill::test {
namespace {

using Line = std::vector<double>;

Index random_shape(Dice& dice) { return dice.shape(1 + dice.below(4), dice.one_in(10) ? 80000 : 1500); }

Axes random_axes(Dice& dice, int rank) {
  Axes axes = dice.permutation(rank);
  axes.resize(dice.one_in(2) ? 1 : 1 + dice.below(rank));
  std::ranges::sort(axes);
  return axes;
}

// Replaces each line by what `change` makes of it: another as long, or if `reduces` one element.
Array change_lines(const Array& x, const Axes& axes, bool reduces, const std::function<Line(Line)>& change) {
  Array lines{x.shape, {}, x.dtype};
  for (const int axis : axes) lines.shape[axis] = 1;
  std::vector<Line> all(count_of(lines.shape));
  for_each_index(x.shape, [&](const Index& index) { all[lines.offset(index)].push_back(x.at(index)); });
  std::ranges::transform(all, all.begin(), change);
  std::vector<size_t> taken(all.size());
  const auto next = [&](const Index& index) { return all[lines.offset(index)][taken[lines.offset(index)]++]; };
  return tabulate(reduces ? lines.shape : x.shape, next, x.dtype);
}

double sigmoid(double x) { return define_opcode(Opcode::Sigmoid, x); }

// One row of a recurrent layer's batch.
struct Sequence {
  Cell cell;
  const Array &weights, &candidate;
  Line hidden, state;

  void advance(const double* x) {
    const size_t size = hidden.size();
    const auto times = [](const Line& row, const Array& matrix) {
      return define_matmul({{1, std::ssize(row)}, row}, matrix).values;
    };
    const Line product = times(hidden, weights);
    const auto sum = [&](size_t gate, size_t j) { return x[gate * size + j] + product[gate * size + j]; };
    Line reset(size);
    for (size_t j = 0; j < size && gate_count(cell) == 3; ++j) {
      reset[j] = sigmoid(sum(1, j)) * (cell == Cell::Gru ? hidden[j] : product[2 * size + j] + candidate.values[j]);
    }
    if (cell == Cell::Gru) reset = times(reset, candidate);
    for (size_t j = 0; j < size; ++j) {
      if (cell == Cell::Lstm) {
        state[j] = sigmoid(sum(2, j)) * state[j] + sigmoid(sum(0, j)) * std::tanh(sum(3, j));
        hidden[j] = sigmoid(sum(1, j)) * std::tanh(state[j]);
      } else if (gate_count(cell) == 3) {
        hidden[j] = std::lerp(std::tanh(x[2 * size + j] + reset[j]), hidden[j], sigmoid(sum(0, j)));
      } else {
        hidden[j] = cell == Cell::RnnTanh ? std::tanh(sum(0, j)) : std::max(sum(0, j), 0.0);
      }
    }
  }
};

}  // namespace

TEST_CASE("Reduce") {
  for_seeds(150, [](Dice& dice) {
    Trial trial(dice);
    Index shape = random_shape(dice);
    const Reduce op{static_cast<Reduction>(dice.below(5)), random_axes(dice, static_cast<int>(shape.size()))};
    const DType dtype = dice.pick({DType::F32, DType::F32, DType::F32, DType::F64, DType::I32, DType::I64});
    if (is_float(dtype) && dice.one_in(10)) shape[dice.below(std::ssize(shape))] = 0;
    Array x = is_float(dtype) ? dice.floats(shape) : dice.integers(shape, -999, 999, dtype);
    x.dtype = dtype;
    for (double& value : x.values) {
      if (op.reduction == Reduction::Product)
        value = (value < 0 ? -1 : 1) * (dice.below(std::ssize(x.values)) < 4 ? 3 : 1);
    }
    if (is_float(dtype) && !x.values.empty() && dice.one_in(5)) x.values[dice.below(std::ssize(x.values))] = NAN;
    const Array y = change_lines(x, op.axes, true, [&](const Line& line) {
      const double result = define_reduction(op.reduction, line);
      return Line{is_float(dtype) ? result : std::trunc(result)};
    });
    trial.expect(trial.add(op, {trial.strided(x)}), y, dtype == DType::F32 ? 1e-5 : 1e-13);
    trial.check();
  });
}

TEST_CASE("Softmax") {
  for_seeds(80, [](Dice& dice) {
    Trial trial(dice);
    Array x = dice.floats(random_shape(dice), dice.pick({1, 10, 200}));
    if (dice.one_in(3)) x.values[dice.below(std::ssize(x.values))] = dice.pick({-INFINITY, NAN});
    const Softmax op{random_axes(dice, x.rank()), dice.one_in(3)};
    const Array y = change_lines(x, op.axes, false, [&](const Line& line) {
      Line result = define_softmax(line);
      for (double& value : result) value = op.log ? std::log(value) : value;
      return result;
    });
    trial.expect(trial.add(op, {trial.strided(x)}), y, 3e-6);
    trial.check();
  });
}

TEST_CASE("Norm") {
  for_seeds(80, [](Dice& dice) {
    Trial trial(dice);
    Array x = dice.floats(random_shape(dice));
    // Far from zero, a variance that is taken from the sum of squares loses its digits.
    const double mean = dice.pick({0, 0, 30});
    for (double& value : x.values) value = static_cast<float>(value + mean);
    const Norm op{random_axes(dice, x.rank()), 0.125F, !dice.one_in(3)};
    Index sizes;
    for (const int axis : op.axes) sizes.push_back(x.shape[axis]);
    const bool is_affine = dice.one_in(2);
    const Array scale = dice.floats(sizes), bias = dice.floats(sizes);
    const Array y = change_lines(x, op.axes, false, [&](Line line) {
      const double centre = op.centred ? define_reduction(Reduction::Mean, line) : 0;
      double variance = 0;
      for (const double value : line)
        variance += (value - centre) * (value - centre) / static_cast<double>(line.size());
      for (size_t i = 0; i < line.size(); ++i) {
        line[i] = (line[i] - centre) / std::sqrt(variance + op.epsilon);
        if (is_affine) line[i] = line[i] * scale.values[i] + bias.values[i];
      }
      return line;
    });
    std::vector operands{trial.strided(x)};
    if (is_affine) operands.insert(operands.end(), {trial.weight(scale), trial.strided(bias)});
    trial.expect(trial.add(op, operands), y, 2e-6 * (1 + mean));
    trial.check();
  });
}

TEST_CASE("Cumulative") {
  for_seeds(40, [](Dice& dice) {
    Trial trial(dice);
    const Array x =
        dice.integers(random_shape(dice), -1, 1, dice.pick({DType::F32, DType::F64, DType::I32, DType::I64}));
    const Cumulative op{dice.below(x.rank()), dice.one_in(3)};
    trial.expect(trial.add(op, {trial.strided(x)}), change_lines(x, {op.axis}, false, [&](Line line) {
                   for (size_t i = 1; i < line.size(); ++i)
                     line[i] = op.product ? line[i - 1] * line[i] : line[i - 1] + line[i];
                   return line;
                 }));
    trial.check();
  });
}

TEST_CASE("Attention") {
  for_seeds(100, [](Dice& dice) {
    Trial trial(dice);
    const bool is_large = dice.one_in(15);
    const int64_t batch = dice.between(1, 2), heads = dice.between(1, 3), key_heads = dice.one_in(3) ? 1 : heads;
    const int64_t queries = is_large ? 70 : dice.size(20), keys = is_large ? 290 : dice.size(50), depth = dice.size(40);
    const Array q = dice.floats({batch, heads, queries, depth}), k = dice.floats({batch, key_heads, depth, keys});
    const Array v = dice.floats({batch, key_heads, keys, dice.size(40)});
    const Attention op{0.75F, dice.one_in(3), dice.pick<int64_t>({0, keys - queries, -2}), dice.one_in(2)};
    const auto either = [&](int64_t size) { return dice.one_in(3) ? 1 : size; };
    const bool has_mask = dice.one_in(2);
    Array mask = dice.floats({either(batch), either(heads), either(queries), either(keys)}, has_mask ? 1 : 0);
    for (double& value : mask.values) value = has_mask && dice.one_in(4) ? -INFINITY : value;

    const Array products = define_matmul(q, k);
    const Array scores = tabulate(products.shape, [&](const Index& at) {
      const bool is_hidden = op.causal && at[3] > at[2] + op.causal_offset.value();
      return is_hidden ? -INFINITY : op.scale * products.at(at) + mask.at(at);
    });
    const Array shares = change_lines(scores, {3}, false, [&](const Line& line) {
      const bool sees_nothing = std::ranges::max(line) == -INFINITY;
      return sees_nothing && op.zero_masked_rows ? Line(line.size()) : define_softmax(line);
    });
    const Array rows_of_k =
        tabulate({batch, key_heads, keys, depth}, [&](const Index& at) { return k.at({at[0], at[1], at[3], at[2]}); });
    std::vector operands{trial.strided(q), trial.strided(rows_of_k), trial.strided(v)};
    if (has_mask) operands.push_back(trial.strided(mask));
    trial.expect(trial.add(op, operands), define_matmul(shares, v), 1e-5);
    trial.check();
  });
}

TEST_CASE("Recurrent") {
  for_seeds(120, [](Dice& dice) {
    Trial trial(dice);
    const Recurrent op{static_cast<Cell>(dice.below(5)), dice.one_in(3)};
    const int64_t steps = dice.between(0, 6), batch = dice.size(18), size = dice.size(dice.one_in(10) ? 140 : 36);
    const int64_t gates = gate_count(op.cell);
    const double scale = 1.5 / std::sqrt(size);
    const Array x = dice.floats({steps, batch, gates * size}, 2);
    const Array weights = dice.floats({size, (op.cell == Cell::Gru ? 2 : gates) * size}, scale);
    const Array candidate = op.cell == Cell::Gru ? dice.floats({size, size}, scale) : dice.floats({size});
    const bool has_lengths = dice.one_in(3);
    const Array lengths = dice.integers({batch}, has_lengths ? 0 : steps, steps, DType::I32);
    Array hidden = dice.floats({batch, size}), state = dice.floats({batch, size});

    std::vector operands{trial.strided(x, {2}), trial.panels(weights), trial.strided(hidden, {1})};
    if (op.cell == Cell::Lstm) operands.push_back(trial.strided(state, {1}));
    if (gates == 3) operands.push_back(op.cell == Cell::Gru ? trial.panels(candidate) : trial.weight(candidate));
    if (has_lengths) operands.push_back(trial.strided(lengths));
    const std::vector<ValueId> results = trial.function.add_node(op, operands);

    Array y = dice.floats({steps, batch, size}, 0);
    for (int64_t row = 0; row < batch; ++row) {
      const auto own_hidden = hidden.values.begin() + row * size, own_state = state.values.begin() + row * size;
      Sequence sequence{op.cell, weights, candidate, {own_hidden, own_hidden + size}, {own_state, own_state + size}};
      const auto length = static_cast<int64_t>(lengths.values[row]);
      for (int64_t i = 0; i < length; ++i) {
        const Index now{op.reverse ? length - 1 - i : i, row, 0};
        sequence.advance(&x.values[x.offset(now)]);
        std::ranges::copy(sequence.hidden, y.values.begin() + y.offset(now));
      }
      std::ranges::copy(sequence.hidden, own_hidden);
      std::ranges::copy(sequence.state, own_state);
    }
    for (size_t i = 0; i < results.size(); ++i) trial.expect(results[i], i == 0 ? y : i == 1 ? hidden : state, 1e-5);
    trial.check();
  });
}

TEST_CASE("Gather") {
  for_seeds(100, [](Dice& dice) {
    Trial trial(dice);
    const DType dtype = dice.pick({DType::F32, DType::U8, DType::F16, DType::I64});
    const Array x = dice.integers(dice.shape(1 + dice.below(3), 1500), 0, 255, dtype);
    const int axis = dice.below(x.rank());
    const int64_t size = x.shape[axis];
    const Array indices =
        dice.integers(dice.shape(dice.below(3), 30), -size, size - 1, dice.pick({DType::I32, DType::I64}));
    Index shape = x.shape;
    shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
    const auto element = [&](Index at) {
      const auto first = at.begin() + axis, last = first + indices.rank();
      const auto index = static_cast<int64_t>(indices.at({first, last}));
      at.insert(at.erase(first, last), (index + size) % size);
      return x.at(at);
    };
    trial.expect(trial.add(Gather{axis}, {trial.strided(x), trial.strided(indices)}), tabulate(shape, element, dtype));
    trial.check();
  });
}

TEST_CASE("Scatter") {
  for_seeds(60, [](Dice& dice) {
    Trial trial(dice);
    const Scatter op{dice.pick({Opcode::Select, Opcode::Add, Opcode::Sub, Opcode::Mul, Opcode::Min, Opcode::Max})};
    const DType dtype = dice.pick({DType::F32, DType::F64, DType::I32, DType::I64});
    const int64_t rows = dice.size(12), width = dice.size(50), count = dice.between(0, 9);
    Array x = dice.integers({rows, width}, -4, 4, dtype);
    const Array indices = dice.integers({count}, -rows, rows - 1, DType::I64);
    const Array updates = dice.integers({count, width}, -4, 4, dtype);
    const ValueId y = trial.add(op, {trial.strided(x), trial.strided(indices), trial.strided(updates)});
    for_each_index(updates.shape, [&](const Index& at) {
      double& old = x.values[(static_cast<int64_t>(indices.values[at[0]]) + rows) % rows * width + at[1]];
      old = op.combine == Opcode::Select ? updates.at(at) : define_opcode(op.combine, old, updates.at(at));
    });
    trial.expect(y, x);
    trial.check();
  });
}

TEST_CASE("Resample") {
  for_seeds(80, [](Dice& dice) {
    Trial trial(dice);
    const Array x = dice.floats(dice.shape(1 + dice.below(4), 1000));
    const int axis = dice.below(x.rank());
    const Array weights = dice.floats({dice.size(20), dice.between(1, 4)});
    const Array indices = dice.integers(weights.shape, 0, x.shape[axis] - 1, DType::I32);
    Index shape = x.shape;
    shape[axis] = weights.shape[0];
    const Array y = tabulate(shape, [&](Index at) {
      double sum = 0;
      for (Index tap{at[axis], 0}; tap[1] < weights.shape[1]; ++tap[1]) {
        at[axis] = static_cast<int64_t>(indices.at(tap));
        sum += weights.at(tap) * x.at(at);
      }
      return sum;
    });
    trial.expect(trial.add(Resample{axis}, {trial.strided(x), trial.strided(indices), trial.weight(weights)}), y, 1e-6);
    trial.check();
  });
}

}  // namespace gmill::test
