// Shapes that change, sizes and branches that the data decide, arguments that are updated, and allocation.
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <thread>

#include "runtime/ops/attention.hpp"
#include "runtime/ops/control.hpp"
#include "runtime/ops/conv.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/matmul.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/pool.hpp"
#include "runtime/ops/recurrent.hpp"
#include "runtime/ops/search.hpp"
#include "tests/support/allocations.hpp"
#include "tests/support/trial.hpp"

namespace gmill::test {
namespace {

using Values = std::vector<double>;

Dim symbol(int id, Range range = any_size) { return Dim(std::make_shared<Symbol>(Symbol{id, cat("s", id), range})); }
ValueId add(Function& function, const Op& op, const std::vector<ValueId>& operands) {
  return function.add_node(op, operands)[0];
}
Map binary(Opcode opcode) { return {{{opcode, DType::F32, {input_operand(0), input_operand(1)}}}}; }
Array list(const Values& values, DType dtype = DType::F32) { return {{std::ssize(values)}, values, dtype}; }
Array flag(bool value) { return {{}, {value ? 1.0 : 0.0}, DType::Bool}; }
bool mentions(const Error& error, std::string_view text) {
  return std::string_view(error.what()).find(text) != std::string_view::npos;
}

// A block that the compiler cannot prove unused.
void* kept(void* block) {
  void* volatile same = block;
  return same;
}

// A network with a step of every kind whose plan follows its sizes, from an image [batch, 3, height, width].
Function network(const Shape& image) {
  Dice dice(0);
  Function f{"main"};
  const auto packed = [&](const Index& shape) { return add(f, Pack{}, {add_weight(f, dice.floats(shape, 0.2))}); };
  const auto square = [](int64_t stride) { return std::vector(2, Window{3, stride, 1, 1, 1}); };
  const Program tanh{{Opcode::Tanh, DType::F32, {input_operand(0)}}};
  ValueId x = f.add_input("image", {DType::F32, image});
  x = add(f, Conv{square(1), false, tanh}, {x, packed({1, 27, 4})});
  x = add(f, Conv{square(1)}, {x, packed({1, 36, 32})});
  x = add(f, Pool{Reduction::Max, square(2)}, {x});
  x = add(f, Conv{square(1), false, binary(Opcode::Add).program}, {x, packed({1, 288, 32}), x});
  x = add(f, Conv{square(1), true}, {x, packed({1, 9, 32})});
  const Shape shape = f.type(x).shape;
  const Dim& batch = shape[0];
  const Dim pixels = shape[2] * shape[3];
  x = add(f, View{Shape(3), {{batch, 0}, {pixels, 2}, {32, 1}}}, {add(f, Reshape{{batch, 32, pixels}}, {x})});
  x = add(f, Norm{{2}, 0.01F}, {x});
  x = add(f, Concat{2}, {add(f, Attention{0.1F}, {x, x, x}), add(f, MatMul{tanh}, {x, packed({32, 16})})});
  const ValueId mean = add(f, Reduce{Reduction::Mean, {1}}, {x});
  const ValueId hidden = add(f, View{Shape(3), {{batch, 0}, {12, 2}}}, {mean});
  x = add(f, View{Shape(3), {{pixels, 1}, {batch, 0}, {48, 2}}}, {x});
  f.add_output("y", add(f, Softmax{{0}}, {add(f, Recurrent{}, {x, packed({12, 48}), hidden, hidden})}));
  return f;
}

Function dynamic_network() { return network({symbol(0, {1, 9}), 3, symbol(1, {1, 99}), symbol(2, {1, 99})}); }

Body body_of(const Dim& size, const std::function<ValueId(Function&, ValueId)>& result) {
  Function body;
  body.constraints.conditional = true;
  body.add_output("y", result(body, body.add_input("x", {DType::F32, {size}})));
  return std::make_shared<const Function>(std::move(body));
}

Function branch(const Dim& size, const If& op) {
  Function f{"main"};
  f.add_output("y", add(f, op, {f.add_input("condition", {DType::Bool, {}}), f.add_input("x", {DType::F32, {size}})}));
  return f;
}

}  // namespace

TEST_CASE("The trap sees allocations: the program's, the library's and those of other threads") {
  CHECK(allocations_in([] {}) == 0);
  CHECK(allocations_in([] { std::free(kept(std::malloc(1))); }) == 1);
  CHECK(allocations_in([] { ::operator delete(kept(::operator new(1))); }) == 1);
  // A sanitizer's hooks are counted for each thread, and miss some functions.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  CHECK(allocations_in([] { std::free(kept(std::aligned_alloc(64, 64))); }) == 1);
  const auto in_thread = [](int count) {
    return allocations_in([&] {
      std::thread([=] {
        for (int i = 0; i < count; ++i) std::free(kept(std::malloc(1)));
      }).join();
    });
  };
  CHECK(in_thread(1000) >= 1000);
#endif

  const auto graph = open_graph(file_of(dynamic_network()));
  gmill_context* context = nullptr;
  CHECK(allocations_in([&] { gmill_context_make(graph.get(), &context); }) > 0);
  gmill_context_destroy(context);
}

TEST_CASE("After its largest shapes, a context takes smaller ones with no allocation, and agrees with fixed shapes") {
  const auto graph = open_graph(file_of(dynamic_network()));
  for_instruction_sets([&] {
    for (const int threads : {1, 3}) {
      Session session(graph, threads);
      session.run({Dice(0).floats({2, 3, 24, 33})});
      for_seeds(12, [&](Dice& dice) {
        const Array image = dice.floats({dice.size(2), 3, dice.size(24), dice.size(33)});
        CAPTURE(threads, image.shape);
        const Array given = decode(session.run({image})[0]);
        CHECK(session.allocations_in_setting_shapes == 0);
        CHECK(session.allocations_in_executing == 0);
        require_close(given, decode(Session(network({image.shape.begin(), image.shape.end()})).run({image})[0]), 1e-5);
      });
    }
  });
}

TEST_CASE("Shapes may grow and shrink in any order, and one that is refused leaves the context as it was") {
  const auto graph = open_graph(file_of(dynamic_network()));
  Session session(graph, 3);
  for_seeds(12, [&](Dice& dice) {
    const Array image = dice.floats({dice.size(2), 3, dice.size(30), dice.size(30)});
    const Error error = failure_of([&] { session.run({dice.floats({1, 3, 100, 1})}); });
    CHECK(error.status() == GMILL_INVALID_SHAPE);
    CHECK(mentions(error, "image"));
    CHECK((session.run({image}) == Session(graph).run({image})));
  });
}

TEST_CASE("Contexts of one graph run side by side") {
  const auto graph = open_graph(file_of(dynamic_network()));
  const Array image = Dice(0).floats({1, 3, 20, 20});
  std::vector<Buffer> results[3];
  {
    std::vector<std::jthread> threads;
    for (auto& result : results) threads.emplace_back([&] { result = Session(graph, 2).run({image}); });
  }
  for (const auto& result : results) CHECK((result == Session(graph).run({image})));
}

TEST_CASE("The data can decide a size in mid-run") {
  Function f{"main"};
  const Dim length = symbol(0);
  const ValueId x = f.add_input("x", {DType::F32, {length}}), keep = f.add_input("keep", {DType::Bool, {length}});
  const ValueId squares = add(f, binary(Opcode::Mul), {x, x});
  const ValueId kept = add(f, Gather{}, {squares, add(f, NonZero{symbol(1)}, {keep})});
  f.add_output("y", add(f, Concat{}, {kept, squares}));
  Session session(f);
  for_seeds(40, [&](Dice& dice) {
    const Array values = dice.integers({dice.between(0, 40)}, -9, 9, DType::F32);
    const Array flags = dice.integers(values.shape, 0, dice.below(2), DType::Bool);
    Values expected;
    for (const bool takes_all : {false, true}) {
      for (size_t i = 0; i < values.values.size(); ++i) {
        if (takes_all || flags.values[i] != 0) expected.push_back(values.values[i] * values.values[i]);
      }
    }
    CHECK(decode(session.run({values, flags})[0]).values == expected);
    CHECK(session.certainty != GMILL_SHAPES_EXACT);
  });
}

TEST_CASE("A size from the data that is out of its range fails the call, and only that call") {
  Function f{"main"};
  const Dim length = symbol(0, {0, 5});
  f.add_node(BindDims{{length}}, {f.add_input("length", {DType::I64, {1}})});
  f.add_output("y", add(f, Iota{length}, {}));
  Session session(f);
  for (const double wrong : {-1, 6}) {
    CHECK(failure_of([&] { session.run({list({wrong}, DType::I64)}); }).status() == GMILL_INVALID_DATA);
    CHECK(decode(session.run({list({3}, DType::I64)})[0]).values == Values{0, 1, 2});
  }
  CHECK(session.certainty == GMILL_SHAPES_BOUNDED);
}

TEST_CASE("An index out of range fails the call, from any thread, and names its node") {
  Function f{"main"};
  const std::vector operands{add_weight(f, Dice(0).floats({4, 500})), f.add_input("indices", {DType::I32, {400}})};
  f.add_output("y", f.add_node(Gather{}, operands, {"lookup"})[0]);
  for (const int threads : {1, 3}) {
    Session session(f, threads);
    for_seeds(6, [&](Dice& dice) {
      Array indices = dice.integers({400}, -4, 3, DType::I32);
      CHECK(failure_of([&] { session.run({indices}); }).status() == GMILL_OK);
      indices.values[dice.below(400)] = dice.pick({-5, 4, INT32_MAX, INT32_MIN});
      const Error error = failure_of([&] { session.run({indices}); });
      CHECK(error.status() == GMILL_INVALID_DATA);
      CHECK(mentions(error, "lookup"));
    });
  }
}

TEST_CASE("If runs the branch that its condition chooses") {
  const Dim size = symbol(0);
  const Body square = body_of(size, [](Function& f, ValueId x) { return add(f, binary(Opcode::Mul), {x, x}); });
  const Body same = body_of(size, [](Function&, ValueId x) { return x; });
  const Body twice = body_of(size, [](Function& f, ValueId x) { return add(f, Concat{}, {x, x}); });
  const auto run = [](Session& session, bool condition, const Values& x) {
    return decode(session.run({flag(condition), list(x)})[0]).values;
  };
  SECTION("with results of one shape") {
    Session session(branch(size, {square, same, {{size}}}));
    CHECK(run(session, true, {2, 3}) == Values{4, 9});
    CHECK(run(session, false, {2, 3, 4}) == Values{2, 3, 4});
    CHECK(run(session, true, {}).empty());
    CHECK(run(session, true, {5}) == Values{25});
    CHECK(session.allocations_in_executing == 0);
  }
  SECTION("with a size that the branch decides") {
    const Dim decided = symbol(1);
    Session session(branch(size, {square, twice, {{decided}}, {decided}}));
    CHECK(run(session, true, {2, 3}) == Values{4, 9});
    CHECK(run(session, false, {2, 3}) == Values{2, 3, 2, 3});
    CHECK(run(session, false, {}).empty());
  }
  SECTION("and the other's demands on shapes do not count") {
    const Body pair = body_of(size, [](Function& f, ValueId x) { return add(f, Reshape{{2}}, {x}); });
    Session session(branch(size, {pair, same, {{size}}}));
    CHECK(run(session, false, {1, 2, 3}) == Values{1, 2, 3});
    CHECK(failure_of([&] { run(session, true, {1, 2, 3}); }).status() == GMILL_INVALID_SHAPE);
    CHECK(run(session, true, {1, 2}) == Values{1, 2});
  }
}

TEST_CASE("An in-out argument changes only after all that read its old value") {
  Function f{"main"};
  const ValueId history = f.add_input("history", {DType::F32, {4}}), x = f.add_input("x", {DType::F32, {1}});
  const ValueId a = f.add_input("a", {DType::F32, {2, 2}}), b = f.add_input("b", {DType::F32, {2, 2}});
  f.set_update(0, add(f, Concat{}, {x, add(f, View{{0}, {{3, 0}}}, {history})}));
  const ValueId transposed = add(f, View{{0, 0}, {{2, 1}, {2, 0}}}, {a});
  f.set_update(2, add(f, binary(Opcode::Add), {transposed, b}));
  f.set_update(3, a);
  f.add_output("old", history);
  Session session(f);
  std::vector arguments{encode(list({1, 2, 3, 4})), encode(list({9})), encode({{2, 2}, {1, 2, 3, 4}}),
                        encode({{2, 2}, {10, 20, 30, 40}})};
  CHECK(decode(session.run(arguments)[0]).values == Values{1, 2, 3, 4});
  CHECK(decode(session.run(arguments)[0]).values == Values{9, 1, 2, 3});
  CHECK(decode(arguments[0]).values == Values{9, 9, 1, 2});
  CHECK(decode(arguments[2]).values == Values{12, 34, 26, 48});
  CHECK(decode(arguments[3]).values == Values{11, 23, 32, 44});
  CHECK(session.allocations_in_executing == 0);
}

TEST_CASE("Denormals are flushed while a graph runs, and the caller's mode comes back") {
  Function f{"main"};
  const ValueId x = f.add_input("x", {DType::F32, {1}});
  f.add_output("y", add(f, binary(Opcode::Mul), {x, x}));
  CHECK(decode(Session(f).run({list({1e-20})})[0]).values == Values{0});
  const volatile float tiny = 1e-20F;
  CHECK(tiny * tiny > 0);
}

}  // namespace gmill::test
