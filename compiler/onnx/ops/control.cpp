// If, Loop and Scan.
#include <algorithm>

#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

// A branch of an If, imported as a body.
struct Branch {
  std::unique_ptr<Builder> builder;
  Values results;
  std::optional<Error> error;  // Why it cannot run on these shapes.

  Branch(const Call& n, const Graph& graph) {
    try {
      Assumptions::search([&](Assumptions& assumptions) {
        builder = std::make_unique<Builder>(n.builder());
        results = n.import(graph, {}, *builder, assumptions);
      });
    } catch (const Error& failure) {
      if (failure.status() != GMILL_INVALID_SHAPE && failure.status() != GMILL_INVALID_FILE) throw;
      error = failure;
    }
  }

  Builder& with_outputs() {
    for (size_t i = 0; i < results.size(); ++i) builder->output(cat("result", i), results[i].tensor);
    return *builder;
  }
};

bool are_alike(const Value& a, const Value& b) {
  return a.tensor && b.tensor && a.tensor.dtype() == b.tensor.dtype() && a.tensor.rank() == b.tensor.rank();
}

Values branch(const Call& n) {
  Builder& builder = n.builder();
  const Tensor condition = reshape(cast(n[0], DType::Bool), {});
  const auto graph = [&](bool which) -> const Graph& { return n.graph(which ? "then_branch" : "else_branch"); };
  if (const std::optional<double> known = builder.uniform_value(condition)) return n.import(graph(*known != 0));

  const auto assume = [&](bool which, std::string_view reason) {
    builder.constraints().equal(builder.to_dims(condition, {0, 1})[0], which ? 1 : 0,
                                cat("the condition (", reason, ")"));
    return n.import(graph(which));
  };
  Branch yes(n, graph(true)), no(n, graph(false));
  if (yes.error && no.error) throw Error(*yes.error);
  if (const std::optional<Error>& error = yes.error ? yes.error : no.error) {
    return assume(!yes.error, cat("its other branch fails at ", error->what()));
  }
  if (std::ranges::equal(yes.results, no.results, are_alike)) {
    return to_values(builder.choose(condition, yes.with_outputs(), no.with_outputs()));
  }
  const std::optional<Shape> on_shapes = builder.known_dims(condition);
  if (!on_shapes) demand_pin(condition, "its branches differ in rank or type, so its condition");
  return assume(n.assumptions().choose(on_shapes->front()),
                "it decides a rank, so compile for this shape to change it");
}

constexpr Operator table[] = {
    {"If", branch},
};

}  // namespace

Operators control_operators() { return table; }

}  // namespace gmill::onnx
