// The C++ header's graphs, contexts and options.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdio>
#include <string_view>

#include "graphmill/graphmill.hpp"

using namespace graphmill;
using namespace std::string_view_literals;
using Catch::Matchers::ContainsSubstring;
using Floats = std::vector<float>;

namespace {

// y = x * gain, for up to four rows of two.
Builder amplifier(const char* name = "main") {
  Builder b(name);
  b.output("y", b.input("x", {{1, 4, "rows"}, 2}) * b.reloadable("gain", describe(Floats{2, 3})));
  return b;
}

Graph amplifier_graph(const CompileOptions& options = {}) {
  Builder b = amplifier();
  return compile({b}, options);
}

Floats amplified(const Graph& graph, const Floats& x, FunctionName function = {}) {
  Context context(graph);
  context.set_batch_size(x.size() / 2, function);
  Floats y(x.size());
  std::array arguments{argument(y), argument(x)};
  context.execute(arguments, {.function = function});
  return y;
}

}  // namespace

TEST_CASE("A lambda defines a context") {
  Context context = make_context([](Builder& b) {
    const Tensor x = b.input("x", {2, 2}), y = b.input("y", {2});
    return std::array{(x * y + 1).relu(), x.linear(b.constant(Floats{1, 10}, {1, 2}))};
  });
  Floats first(4), second(2);
  context(first, second, Floats{1, 2, -3, 4}, std::array{2.F, 3.F});
  CHECK(first == Floats{3, 7, 0, 13});
  CHECK(second == Floats{21, 37});
  CHECK(context.tensor(1).name == "output1"sv);
}

TEST_CASE("Slices write through to an in-out argument, and variables only refer") {
  Context context = make_context([](Builder& b) {
    const Tensor line = b.in_out("line", {4}, type_of<int32_t>);
    line(range(1)) = line(range(0, -1));
    line(0) = 7;
    line(range(0, GMILL_END, 2)) *= 10;
    Tensor other = line;
    other = other + 1;
    CHECK(other.shape() == std::vector<int64_t>{4});
    return other.sum();
  });
  std::vector<int32_t> total(1), line{1, 2, 3, 4};
  context(total, line);
  CHECK(line == std::vector<int32_t>{70, 1, 20, 3});
  CHECK(total[0] == 98);
}

TEST_CASE("Compact constants") {
  const Floats values{5, 6};
  Context context = make_context([&](Builder& b) {
    const Tensor coded =
        b.indexed_constant(describe(std::array<uint8_t, 1>{0b0110}, GMILL_INDEXED1, {2, 2}), describe(values));
    const Tensor coo = b.coo_constant({2, 2}, describe(std::array{0, 0, 1, 0}, {2, 2}), describe(values));
    const Tensor csr =
        b.csr_constant({2, 2}, describe(std::array{0, 0, 2}), describe(std::array{0, 1}), describe(values));
    return coded + 10 * coo + 100 * csr;
  });
  Floats y(4);
  context(y);
  CHECK(y == Floats{55, 6, 566, 605});
}

TEST_CASE("A failure throws its status and message") {
  Builder b;
  b.set_label("mixer");
  CHECK_THROWS_WITH(b.input("x", {2}) + b.input("y", {3}), ContainsSubstring("binary in 'mixer'"));
  CHECK_THROWS_WITH(Tensor().relu(), ContainsSubstring("'builder' is null"));
  CHECK_THROWS_WITH(compile_memory(std::as_bytes(std::span("no model"))), ContainsSubstring("ONNX"));
  CHECK_THROWS_WITH(compile_file("absent.onnx"), ContainsSubstring("absent.onnx"));
  gmill_status status = GMILL_OK;
  try {
    Graph::open("absent.gmill");
  } catch (const Error& error) {
    status = error.status();
  }
  CHECK(status == GMILL_IO_ERROR);
}

TEST_CASE("A graph describes itself") {
  const Graph graph = amplifier_graph();
  CHECK(graph.function_names().at(0) == "main"sv);
  CHECK(graph.argument_names().size() == 2);
  CHECK(graph.input_names().at(0) == "x"sv);
  CHECK(graph.output_names().at(0) == "y"sv);
  CHECK(graph.argument_intents() == std::vector{GMILL_INTENT_OUT, GMILL_INTENT_IN});
  CHECK(graph.argument_interleave_factors().at(1).empty());
  CHECK(graph.size_limits(graph.argument_position("x"), 0) == std::pair<int64_t, int64_t>(1, 4));
  gmill_tensor x = graph.tensor(1);
  x.shape[0] = 3;
  graph.fill_strides(1, x);
  CHECK(x.strides[0] == 2);
  CHECK(allocation_size(x) == 24);
  CHECK(name_of(x.type) == "float32"sv);
  CHECK(graph.reloadable(graph.reloadable_count() - 1).name == "gain"sv);
}

TEST_CASE("Graphs are saved, opened, combined and reloaded") {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  const Graph graph = amplifier_graph(CompileOptions().set_output_fd(fileno(file.get())));
  CHECK(amplified(Graph::open_fd(fileno(file.get()), 0, graph.data().size()), {1, 1}) == Floats{2, 3});
  CHECK(amplified(Graph::open_memory(graph.data()), {1, 1, 2, 2}) == Floats{2, 3, 4, 6});
  CHECK(amplified(graph.reload({describe(Floats{5, 7}, {2}, "gain")}), {1, 1}) == Floats{5, 7});
  CHECK(amplified(combine({{graph}, {graph, "other"}}), {1, 1}, "other") == Floats{2, 3});
  Builder left = amplifier("left"), right = amplifier("right");
  CHECK(amplified(compile({left, right}), {1, 1}, "right") == Floats{2, 3});
}

TEST_CASE("Options keep what they are given") {
  CompileOptions options;
  options.set_output_path("a").set_target_system(GMILL_TARGET_AVX2).set_optimization_preference(GMILL_OPTIMIZE_SIZE);
  options.set_generate_debug_info(false).set_intermediate_type(GMILL_FLOAT16).set_message_mask(GMILL_MESSAGE_INFO);
  options.set_target_single_thread(true).set_message_callback(nullptr, &options);
  CHECK(options.output_path() == "a"sv);
  CHECK(options.output_fd() == -1);
  CHECK(options.target_system() == GMILL_TARGET_AVX2);
  CHECK(options.optimization_preference() == GMILL_OPTIMIZE_SIZE);
  CHECK_FALSE(options.generate_debug_info());
  CHECK(options.intermediate_type() == GMILL_FLOAT16);
  CHECK(options.message_mask() == GMILL_MESSAGE_INFO);
  CHECK(options.target_single_thread());
  CHECK(options.message_callback().second == &options);
  CHECK_THROWS_WITH(options.set_input_shape("x", {2}, {1}), ContainsSubstring("from 2 to 1"));
  CHECK_THROWS_WITH(amplifier_graph(options.pin_input("x", describe(Floats{1}))), ContainsSubstring("may not"));
}

TEST_CASE("A host can cap memory and cancel a call") {
  Context context(amplifier_graph());
  const auto at_once = [](void* /*user*/) { return true; };
  CHECK_THROWS_WITH(amplifier_graph(CompileOptions().set_cancel_callback(at_once, nullptr)),
                    ContainsSubstring("cancelled"));
  context.set_cancel_callback(at_once, nullptr);
  Floats x{1, 1}, y(2);
  context.set_batch_size(1);
  CHECK_THROWS_WITH(context(y, x), ContainsSubstring("cancelled"));
  set_memory_limit(memory_in_use());
  CHECK_THROWS_AS(amplifier_graph(), Error);
  set_memory_limit(SIZE_MAX);
}

TEST_CASE("A context runs in each of its ways") {
  Context context(amplifier_graph(CompileOptions().set_target_single_thread(true)));
  CHECK_FALSE(context.real_time_guarantee());
  context.prepare();
  CHECK(context.real_time_guarantee());
  CHECK(context.thread_count() == 1);
  int64_t sizes[] = {1, 2};
  std::array<gmill_shape, 2> shapes{{{}, {2, sizes}}};
  CHECK(context.set_dynamic_shapes(shapes) == GMILL_SHAPES_EXACT);
  const Floats x{1, 1}, other{2, 2};
  Floats y(2), z(2);
  std::array arguments{argument(y), argument(x), argument(z), argument(other)};

  SECTION("in a batch") {
    context.execute_batch(2, arguments);
    CHECK(z == Floats{4, 6});
  }
  SECTION("on its own thread") {
    gmill_status status = GMILL_INTERNAL_ERROR;
    context.execute_async(std::span(arguments).first(2), [&](gmill_status given, const char*) { status = given; });
    context.wait();
    CHECK(status == GMILL_OK);
  }
  SECTION("on tensors, with a profile") {
    context.set_argument_type(GMILL_ARGUMENT_TENSOR);
    context.set_profiling(true);
    context(describe(y, {1, 2}), describe(x, {1, 2}));
    CHECK(context.steps().at(0).operation == "Map(Mul)"sv);
  }
  CHECK(y == Floats{2, 3});
}

TEST_CASE("A stream holds an in-out argument") {
  const Graph graph = make_graph({}, [](Builder& b) {
    const Tensor x = b.input("x", {1}), total = b.in_out("total", {1});
    total += x;
    return total;
  });
  REQUIRE(can_stream(graph));
  const Floats start{10}, x{1};
  Floats y(1);

  SECTION("as a stream") {
    Stream stream(graph, 1);
    const auto pushed = [&] {
      std::array outputs{describe(y)};
      stream.push({describe(x)}, outputs);
      return y[0];
    };
    CHECK(stream.input_count() + stream.output_count() + stream.state_count() == 3);
    CHECK(stream.state(0).name == "total"sv);
    stream.set_initial_state(describe(start, {1}, "total"));
    CHECK(pushed() == 11);
    std::vector<std::byte> room(stream.snapshot_size());
    const std::span saved = stream.snapshot(room);
    CHECK(pushed() == 12);
    stream.restore(saved);
    CHECK(pushed() == 12);
    stream.reset();
    CHECK(pushed() == 11);
    CHECK_FALSE(stream.steps().empty());
  }
  SECTION("as a context") {
    StreamingContext context(graph, {describe(start, {1}, "total")});
    for (const float expected : {11.F, 12.F}) {
      context(y, x, Floats());
      CHECK(y[0] == expected);
    }
  }
}
