#include "runtime/graph/step_descriptions.hpp"

#include "runtime/ops/describe.hpp"

namespace gmill {

gmill_step StepDescriptions::describe(const Schedule& schedule, const Executor& executor, size_t index) {
  const PlacedFunction& placed = schedule.placed;
  if (index >= placed.tasks.size())
    fail(GMILL_INVALID_ARGUMENT, "there is no step ", index, " of ", placed.tasks.size());
  const Node& node = placed.tasks[index].node;
  TensorType result = node.outputs.empty() ? TensorType{} : placed.values[node.outputs[0]].type;
  if (const auto known = executor.first_result(index))
    result.shape.assign(known->shape.begin(), known->shape.begin() + known->rank);
  std::string sources;
  for (const std::string& source : node.sources) sources += cat(sources.empty() ? "" : "\n", source);
  const auto keep = [&](const std::string& text) { return texts_.insert(text).first->c_str(); };
  const auto [flops, weight_bytes, activation_bytes, nanoseconds] = executor.costs()[index];
  return {sizeof(gmill_step),
          keep(gmill::describe(node.op)),
          keep(executor.kernel(index)),
          keep(node.outputs.empty() ? "" : cat(result)),
          keep(sources),
          std::uint64_t(flops),
          std::uint64_t(weight_bytes),
          std::uint64_t(activation_bytes),
          std::uint64_t(nanoseconds)};
}

}  // namespace gmill
