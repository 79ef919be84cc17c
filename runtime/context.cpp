#include "runtime/context.hpp"

#include <cstdlib>

#include "kernels/select.hpp"

namespace gmill {

const kernels::Kernels& chosen_kernels() {
  const char* variable = std::getenv("GRAPHMILL_MAX_ISA");
  const std::string_view cap = variable ? variable : "";
  const kernels::Kernels* widest = nullptr;
  std::vector<std::string> names;
  for (const auto& [name, kernels] : kernels::instruction_sets()) {
    if (kernels) widest = kernels;
    if (!widest) fail(GMILL_UNSUPPORTED, "Graphmill needs a CPU with ", name);
    if (cap == name) return *widest;
    names.emplace_back(name);
  }
  if (!cap.empty()) fail(GMILL_INVALID_ARGUMENT, "GRAPHMILL_MAX_ISA is '", cap, "', but must be one of ", names);
  return *widest;
}

Context::Context(std::shared_ptr<const Graph> graph) : graph_(std::move(graph)) { set_thread_count(0); }

void Context::set_thread_count(size_t count) {
  constexpr size_t most_threads = 1024;
  const bool is_single = graph_->module().single_thread;
  if (is_single && count > 1) fail(GMILL_INVALID_ARGUMENT, "the graph was compiled for a single thread, not ", count);
  if (count > most_threads)
    fail(GMILL_INVALID_ARGUMENT, "a context takes at most ", most_threads, " threads, not ", count);
  const int threads = count > 0 ? static_cast<int>(count) : is_single ? 1 : available_cores();
  if (machine_ && machine_->threads() == threads) return;

  auto machine = std::make_unique<Machine>(machine_ ? machine_->kernels() : chosen_kernels(), threads);
  machine->is_profiling = machine_ && machine_->is_profiling;
  std::vector<std::unique_ptr<Instance>> instances;
  for (size_t i = 0; i < graph_->module().functions.size(); ++i) {
    instances.push_back(machine_ ? std::make_unique<Instance>(*instances_[i], *machine)
                                 : std::make_unique<Instance>(graph_->schedule(i), *machine));
    if (instances.back()->has_shapes()) instances.back()->executor();
  }
  instances_ = std::move(instances);
  machine_ = std::move(machine);
}

gmill_step Context::describe_step(const char* function, size_t index) {
  Instance& described = instance(function);
  const PlacedFunction& placed = described.schedule().placed;
  if (index >= placed.tasks.size())
    fail(GMILL_INVALID_ARGUMENT, "there is no step ", index, " of ", placed.tasks.size());
  const Executor& executor = described.has_shapes() ? described.executor() : described.executor_as_is();
  const Node& node = placed.tasks[index].node;
  TensorType result = node.outputs.empty() ? TensorType{} : placed.values[node.outputs[0]].type;
  if (const auto known = executor.first_result(index))
    result.shape.assign(known->shape.begin(), known->shape.begin() + known->rank);
  std::string sources;
  for (const std::string& source : node.sources) sources += cat(sources.empty() ? "" : "\n", source);
  const auto keep = [&](const std::string& text) { return texts_.insert(text).first->c_str(); };
  const auto [flops, weight_bytes, activation_bytes, nanoseconds] = executor.costs()[index];
  return {sizeof(gmill_step),
          keep(describe(node.op)),
          executor.stages()[index].step->kernel(),
          keep(node.outputs.empty() ? "" : cat(result)),
          keep(sources),
          std::uint64_t(flops),
          std::uint64_t(weight_bytes),
          std::uint64_t(activation_bytes),
          std::uint64_t(nanoseconds)};
}

}  // namespace gmill
