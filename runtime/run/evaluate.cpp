#include "runtime/run/evaluate.hpp"

#include "runtime/run/executor.hpp"

namespace gmill {
namespace {

// One past the highest id among the symbols that the function and its bodies bind.
size_t symbol_count(const Function& function) {
  size_t count = 0;
  for (const Node& node : function.nodes) {
    for (const Dim& symbol : node.op.binds()) count = std::max<size_t>(count, symbol.symbol()->id + 1);
    for (const Body& body : bodies_of(node.op)) count = std::max(count, symbol_count(*body));
  }
  return count;
}

}  // namespace

std::vector<std::shared_ptr<const Weight>> evaluate(const Function& function,
                                                    std::span<const std::span<const std::byte>> inputs,
                                                    CancelCallback cancel) {
  const Schedule schedule(function);
  Machine machine(kernels::baseline_kernels(), 1);
  machine.canceller.callback = cancel;
  std::vector<int64_t> symbols(symbol_count(function));
  Executor executor(schedule, machine, symbols);
  for (size_t i = 0; i < inputs.size(); ++i) {
    executor.set_input(i, {const_cast<std::byte*>(inputs[i].data()), inputs[i].size()});
  }
  executor.run();

  std::vector<std::shared_ptr<const Weight>> weights;
  for (size_t i = 0; i < function.outputs.size(); ++i) {
    const Operand result = executor.output(i);
    TensorType type = function.type(function.outputs[i].value);
    type.shape.assign(result.shape.begin(), result.shape.begin() + result.rank);
    const std::span<const std::byte> bytes = executor.output_memory(i);
    weights.push_back(
        std::make_shared<Weight>(std::move(type), bytes, std::make_shared<Block>(executor.release_output(i))));
  }
  return weights;
}

}  // namespace gmill
