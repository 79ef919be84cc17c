#include "tests/support/trial.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "kernels/panels.hpp"
#include "runtime/ops/describe.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::test {
namespace {

// One line for each node.
std::string listing(const Function& function) {
  std::string text;
  for (const Input& input : function.inputs) {
    text += cat("%", input.value, " ", function.type(input.value), " = input ", input.name, "\n");
  }
  for (const Node& node : function.nodes) {
    for (const ValueId value : node.outputs) text += cat("%", value, " ", function.type(value), " ");
    text += cat("= ", describe(node.op));
    for (const ValueId value : node.inputs) {
      text += function.values[value].weight ? cat(" ", function.type(value)) : cat(" %", value);
    }
    text += "\n";
    for (const Body& body : bodies_of(node.op)) text += cat("{\n", listing(*body), "}\n");
  }
  for (const Output& output : function.outputs) text += cat("output ", output.name, " = %", output.value, "\n");
  return text;
}

Array permuted(const Array& array, const Order& order) {
  Index shape, source(order.size());
  for (const int axis : order) shape.push_back(array.shape[axis]);
  const auto element = [&](const Index& index) {
    for (size_t i = 0; i < order.size(); ++i) source[order[i]] = index[i];
    return array.at(source);
  };
  return tabulate(shape, element, array.dtype);
}

}  // namespace

void require_close(const Array& given, const Array& expected, double tolerance) {
  REQUIRE(given.shape == expected.shape);
  double largest = 1;
  for (const double value : expected.values)
    largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  for (size_t i = 0; i < given.values.size(); ++i) {
    const double a = given.values[i], b = expected.values[i];
    if (a == b || std::fabs(a - b) <= tolerance * largest || (std::isnan(a) && std::isnan(b))) continue;
    FAIL("element " << i << " of " << cat(given.shape) << " is " << a << ", but should be " << b);
  }
}

ValueId Trial::add_input(const Array& array, Shape shape) {
  inputs_.push_back(encode(array));
  return function.add_input(cat("x", inputs_.size()), {array.dtype, std::move(shape)});
}

ValueId Trial::input(const Array& array, const Axes& fixed) {
  Shape shape(array.shape.begin(), array.shape.end());
  for (int axis = 0; axis < array.rank() && is_dynamic_; ++axis) {
    if (array.shape[axis] == 1 || std::ranges::count(fixed, axis) > 0 || dice_.one_in(4)) continue;
    const int id = symbol_count_++;
    shape[axis] = Dim(std::make_shared<Symbol>(Symbol{id, cat("s", id)}));
  }
  return add_input(array, shape);
}

ValueId Trial::ordered(const Array& array, const Order& order, const Axes& fixed) {
  Axes fixed_places;
  for (const int axis : fixed) fixed_places.push_back(static_cast<int>(std::ranges::find(order, axis) - order.begin()));
  const ValueId stored = input(permuted(array, order), fixed_places);
  View view{Shape(order.size()), std::vector<ViewAxis>(order.size())};
  for (int place = 0; place < array.rank(); ++place)
    view.axes[order[place]] = {function.type(stored).shape[place], place};
  return add(view, {stored});
}

ValueId Trial::strided(const Array& array, const Axes& fixed) {
  const int rank = array.rank();
  if (dice_.one_in(3)) return input(array, fixed);
  const Order order = rank > 1 && dice_.one_in(2) ? with_inner(rank, {1}) : dice_.permutation(rank);
  if (!dice_.one_in(3) || array.values.empty()) return ordered(array, order, fixed);

  View view{{}, std::vector<ViewAxis>(rank)};
  Index shape;
  for (int place = 0; place < rank; ++place) {
    const int64_t size = array.shape[order[place]], step = dice_.pick({1, 1, 1, 1, -1, 2});
    const int64_t margin = dice_.one_in(3) ? 1 : 0;
    view.starts.emplace_back(margin + (step < 0 ? size - 1 : 0));
    view.axes[order[place]] = {size, place, step};
    shape.push_back(margin + size * std::abs(step));
  }
  Array stored{shape, std::vector<double>(count_of(shape), is_float(array.dtype) ? NAN : 1), array.dtype};
  Index at(rank);
  for_each_index(array.shape, [&](const Index& index) {
    for (int place = 0; place < rank; ++place)
      at[place] = view.starts[place].value() + index[order[place]] * view.axes[order[place]].step.value();
    stored.values[stored.offset(at)] = array.at(index);
  });
  return add(view, {add_input(stored, {shape.begin(), shape.end()})});
}

ValueId Trial::panels(const Array& array) {
  if (dice_.one_in(5)) return add(Pack{}, {strided(array, row_major(array.rank()))});
  const int64_t depth = array.shape.end()[-2], columns = array.shape.back();
  const Panels panels(depth, columns);
  const auto packed =
      std::make_shared<std::vector<float>>(count_of({array.shape.begin(), array.shape.end() - 2}) * panels.size);
  for (int64_t i = 0; i < std::ssize(array.values); ++i) {
    (*packed)[i / columns / depth * panels.size + panels.offset(i / columns % depth, i % columns)] =
        static_cast<float>(array.values[i]);
  }
  const TensorType type{DType::F32, {array.shape.begin(), array.shape.end()}, Storage::Panels};
  return function.add_weight(std::make_shared<const Weight>(Weight{type, std::as_bytes(std::span(*packed)), packed}));
}

void Trial::expect(ValueId value, const Array& expected, double tolerance) {
  Array output = expected;
  const int rank = expected.rank();
  if (rank > 0 && dice_.one_in(4)) {
    const int axis = dice_.below(rank);
    Index shape = expected.shape;
    shape[axis] = dice_.between(1, 3);
    const Array lead = dice_.integers(shape, 0, 1, expected.dtype);
    value = add(Concat{axis}, {input(lead), value});
    shape[axis] += expected.shape[axis];
    output = tabulate(shape, [&](Index index) {
      if (index[axis] < lead.shape[axis]) return lead.at(index);
      index[axis] -= lead.shape[axis];
      return expected.at(index);
    });
  }
  if (rank > 1 && dice_.one_in(3)) {
    const Order order = dice_.one_in(2) ? with_inner(rank, {1}) : dice_.permutation(rank);
    View view{Shape(rank)};
    for (const int axis : order) view.axes.push_back({function.type(value).shape[axis], axis});
    value = add(view, {value});
    output = permuted(output, order);
  }
  function.add_output(cat("y", expected_.size()), value);
  expected_.emplace_back(std::move(output), tolerance);
}

std::vector<Buffer> Trial::check(Session& session) {
  INFO(listing(function));
  const std::vector<Buffer> before = inputs_, outputs = session.run(inputs_);
  INFO("kernels: " << cat(session.kernels()));
  REQUIRE((inputs_ == before));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto& [expected, tolerance] = expected_[i];
    // WGSL allows its functions several times the error of the CPU's.
    require_close(decode(outputs[i]), expected, device && tolerance > 0 ? std::max(tolerance, 1e-5) : tolerance);
  }
  return outputs;
}

void Trial::check() {
  const auto graph = open_graph(file_of(function));
  if (device) {
    Session session(graph);
    check(session);
    const auto is_double = [](const Value& value) { return value.type.dtype == DType::F64; };
    for (const std::string& kernel : session.kernels())
      REQUIRE((kernel.starts_with("gpu") || std::ranges::any_of(function.values, is_double)));
    return;
  }
  for_instruction_sets([&] {
    Session alone(graph, 1), shared(graph, 3);
    const bool threads_agree = check(alone) == shared.run(inputs_);
    INFO(listing(function) << "kernels: " << cat(shared.kernels()));
    REQUIRE(threads_agree);
    const auto is_empty = [](const auto& expected) { return expected.first.values.empty(); };
    if (alone.certainty != GMILL_SHAPES_EXACT || std::ranges::any_of(expected_, is_empty)) return;
    REQUIRE(alone.allocations_in_executing == 0);
    REQUIRE(shared.allocations_in_executing == 0);
  });
}

}  // namespace gmill::test
