// The planner turns movement into addresses and reuses memory. Random graphs show whether it ever loses an element.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>

#include "runtime/ops/lines.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/movement.hpp"
#include "tests/support/definitions.hpp"
#include "tests/support/trial.hpp"

namespace gmill::test {
namespace {

struct Term {
  ValueId id;
  Array array;
};

// Values stay small whole numbers, so that every result is exact.
class RandomGraph {
 public:
  explicit RandomGraph(Trial& trial) : trial_(trial), dice_(trial.dice()) {
    terms_.push_back(fresh(dice_.shape(1 + dice_.below(4), 200)));
  }

  void grow() {
    const Term x = dice_.one_in(2) ? terms_.back() : any();
    constexpr Term (RandomGraph::* ways[])(const Term&) = {
        &RandomGraph::permute, &RandomGraph::slice,   &RandomGraph::reshape, &RandomGraph::concat,
        &RandomGraph::concat,  &RandomGraph::compute, &RandomGraph::compute, &RandomGraph::multiply};
    const Term y = (this->*ways[dice_.below(std::ssize(ways))])(x);
    if (y.array.values.size() <= 3000) terms_.push_back(y);
  }

  const Term& any() { return terms_[dice_.below(std::ssize(terms_))]; }
  const Term& last() const { return terms_.back(); }

 private:
  Shape sizes_of(const Term& x) const { return trial_.function.type(x.id).shape; }

  Term fresh(const Index& shape) {
    const Array array = dice_.integers(shape, -99, 99, DType::F32);
    return {dice_.one_in(4) ? trial_.weight(array) : trial_.strided(array), array};
  }

  // One that has the same sizes as `x`, but perhaps along `axis`.
  Term partner(const Term& x, int axis) {
    for (int tries = 0; tries < 4; ++tries) {
      const Term& other = any();
      Index shape = other.array.shape;
      if (axis >= 0 && axis < std::ssize(shape)) shape[axis] = x.array.shape[axis];
      if (shape == x.array.shape) return other;
    }
    Index shape = x.array.shape;
    if (axis >= 0) shape[axis] = dice_.between(0, 3);
    return fresh(shape);
  }

  // `numbers` is the view with its sizes resolved.
  Term view(const Term& x, const View& op, const View& numbers) {
    Index shape, source(x.array.rank());
    for (const ViewAxis& axis : numbers.axes) shape.push_back(axis.size.value());
    const Array y = tabulate(shape, [&](const Index& at) {
      std::ranges::transform(numbers.starts, source.begin(), &Dim::value);
      for (size_t i = 0; i < at.size(); ++i) {
        if (numbers.axes[i].source >= 0) source[numbers.axes[i].source] += at[i] * numbers.axes[i].step.value();
      }
      return x.array.at(source);
    });
    return {trial_.add(op, {x.id}), y};
  }

  Term permute(const Term& x) {
    View op{Shape(x.array.rank())}, numbers = op;
    for (const int axis : dice_.permutation(x.array.rank())) {
      op.axes.push_back({sizes_of(x)[axis], axis});
      numbers.axes.push_back({x.array.shape[axis], axis});
    }
    return view(x, op, numbers);
  }

  Term slice(const Term& x) {
    const int axis = dice_.below(x.array.rank()), kind = dice_.below(x.array.rank() < 5 ? 5 : 3);
    const int64_t start = dice_.between(0, x.array.shape[axis] / 2), step = dice_.between(1, 3);
    const auto cut = [&](const Shape& shape) {
      View op = View::identity(shape);
      const Dim left = shape[axis] - start;
      if (kind == 0) op.starts[axis] = start, op.axes[axis] = {ceil_div(left, Dim(step)), axis, step};
      if (kind == 1) op.axes[axis].size = start;
      if (kind == 2) op.starts[axis] = left - 1, op.axes[axis] = {left, axis, -1};
      if (kind == 3) op.axes.insert(op.axes.begin() + axis, {step});
      if (kind == 4 && start > 0) op.axes[axis].size = left, op.axes.push_back({std::min<int64_t>(start, 2) + 1, axis});
      return op;
    };
    return view(x, cut(sizes_of(x)), cut({x.array.shape.begin(), x.array.shape.end()}));
  }

  Term reshape(const Term& x) {
    Shape sizes = sizes_of(x);
    Index shape = x.array.shape;
    const int axis = dice_.below(x.array.rank());
    if (axis > 0 && (shape.size() >= 5 || dice_.one_in(2))) {
      sizes[axis - 1] = sizes[axis - 1] * sizes[axis], shape[axis - 1] *= shape[axis];
      sizes.erase(sizes.begin() + axis), shape.erase(shape.begin() + axis);
    } else if (shape.size() < 5) {
      int64_t factor = dice_.between(2, 5);
      while (shape[axis] % factor != 0) --factor;
      sizes[axis] = floor_div(sizes[axis], factor), shape[axis] /= factor;
      const int place = axis + dice_.below(2);
      sizes.insert(sizes.begin() + place, factor), shape.insert(shape.begin() + place, factor);
    }
    return {trial_.add(Reshape{sizes}, {x.id}), {shape, x.array.values}};
  }

  Term concat(const Term& x) {
    const int axis = dice_.below(x.array.rank());
    std::vector<Term> parts{x};
    for (int left = dice_.between(0, 2); left > 0; --left) {
      const Term part = partner(x, axis);
      parts.insert(parts.begin() + dice_.below(std::ssize(parts) + 1), part);
    }
    Index shape = x.array.shape;
    shape[axis] = 0;
    std::vector<ValueId> ids;
    for (const Term& part : parts) shape[axis] += part.array.shape[axis], ids.push_back(part.id);
    const Array y = tabulate(shape, [&](Index at) {
      const Term* part = parts.data();
      for (; at[axis] >= part->array.shape[axis]; ++part) at[axis] -= part->array.shape[axis];
      return part->array.at(at);
    });
    return {trial_.add(Concat{axis}, ids), y};
  }

  Term compute(const Term& x) {
    const Term other = partner(x, -1);
    const Map map{{{Opcode::Sub, DType::F32, {input_operand(0), input_operand(1)}},
                   {Opcode::Add, DType::F32, {0, input_operand(2)}}}};
    const Array one{{}, {1}};
    return {trial_.add(map, {x.id, other.id, trial_.weight(one)}),
            define_map(map.program, {x.array, other.array, one}, x.array.shape)};
  }

  // By a matrix that only shuffles the columns, and with a residual.
  Term multiply(const Term& x) {
    if (x.array.rank() < 2 || x.array.shape.back() > 60) return compute(x);
    const std::vector<int> order = dice_.permutation(static_cast<int>(x.array.shape.back()));
    const Array matrix = tabulate(Index(2, std::ssize(order)), [&](const Index& at) { return order[at[0]] == at[1]; });
    const Term residual = partner(x, -1);
    const MatMul op{{{Opcode::Add, DType::F32, {input_operand(0), input_operand(1)}}}};
    return {trial_.add(op, {x.id, trial_.panels(matrix), residual.id}),
            define_map(op.epilogue, {define_matmul(x.array, matrix), residual.array}, x.array.shape)};
  }

  Trial& trial_;
  Dice& dice_;
  std::vector<Term> terms_;
};

}  // namespace

TEST_CASE("Random graphs of views, reshapes, joins and arithmetic give every element its place") {
  for_seeds(800, [](Dice& dice) {
    Trial trial(dice);
    RandomGraph graph(trial);
    for (int left = dice.between(1, 14); left > 0; --left) graph.grow();
    trial.expect(graph.last().id, graph.last().array);
    for (int left = dice.below(3); left > 0; --left) {
      const Term& other = graph.any();
      trial.expect(other.id, other.array);
    }
    trial.check();
  });
}

TEST_CASE("Slices that are computed on and joined again are never copied") {
  Function function{"main"};
  const ValueId x = function.add_input("x", {DType::F32, {6, 32}});
  std::vector<ValueId> halves;
  for (const int start : {16, 0}) {
    const ValueId half = function.add_node(View{{0, start}, {{6, 0}, {16, 1}}}, {x})[0];
    halves.push_back(function.add_node(Softmax{{1}}, {half})[0]);
  }
  function.add_output("y", function.add_node(Reshape{{192}}, function.add_node(Concat{1}, halves))[0]);
  CHECK(Session(function).kernels().size() == 2);
}

TEST_CASE("The workspace of a chain does not grow with its length") {
  Function function{"main"};
  ValueId x = function.add_input("x", {DType::F32, {64, 64}});
  for (int i = 0; i < 20; ++i) x = function.add_node(Softmax{{i % 2}}, {x})[0];
  function.add_output("y", x);
  size_t size = 0;
  check(gmill_context_get_workspace_size(Session(function).context(), nullptr, &size));
  CHECK(size <= 2 * sizeof(float) * 64 * 64 + 1024);
}

}  // namespace gmill::test
