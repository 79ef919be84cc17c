#include "runtime/graph/machine_choice.hpp"

#include <algorithm>
#include <cstdlib>

#include "kernels/select.hpp"

namespace gmill {

const kernels::Kernels& chosen_kernels(std::string_view target) {
  const char* variable = std::getenv("GRAPHMILL_MAX_ISA");
  const std::string_view cap = variable ? variable : "";
  const std::span<const kernels::InstructionSet> sets = kernels::instruction_sets();
  if (!cap.empty() && std::ranges::count(sets, cap, &kernels::InstructionSet::name) == 0) {
    std::vector<std::string> names;
    for (const auto& set : sets) names.emplace_back(set.name);
    fail(GMILL_INVALID_ARGUMENT, "GRAPHMILL_MAX_ISA is '", cap, "', but must be one of ", names);
  }
  const kernels::Kernels* widest = nullptr;
  for (const auto& [name, kernels] : sets) {
    if (kernels) widest = kernels;
    if (!widest) fail(GMILL_UNSUPPORTED, "Graphmill needs a CPU with ", name);
    if (cap == name || target == name) break;
  }
  return *widest;
}

int chosen_thread_count(const Graph& graph, size_t count) {
  constexpr size_t most_threads = 1024;
  const bool is_single = graph.module().single_thread;
  if (is_single && count > 1) fail(GMILL_INVALID_ARGUMENT, "the graph was compiled for a single thread, not ", count);
  if (count > most_threads)
    fail(GMILL_INVALID_ARGUMENT, "a context takes at most ", most_threads, " threads, not ", count);
  return count > 0 ? static_cast<int>(count) : is_single ? 1 : available_cores();
}

std::shared_ptr<device::Session> open_session(const gmill_device* device, uint32_t flags) {
  if (flags & ~uint32_t{GMILL_DEVICE_FLOAT16_STORAGE})
    fail(GMILL_INVALID_ARGUMENT, "the flags ", flags, " are not known");
  if (!device && flags != 0) fail(GMILL_INVALID_ARGUMENT, "float16 storage needs a GPU");
  if (!device) return nullptr;
  expect_same_version(device->version);
  device::Session* session = nullptr;
  device::check(device->open_session(device, flags, &session));
  return std::shared_ptr<device::Session>(session);
}

void expect_same_version(std::string_view version) {
  if (version != GMILL_VERSION)
    fail(GMILL_UNSUPPORTED, "the back end is of Graphmill ", version, ", but the runtime is of " GMILL_VERSION);
}

}  // namespace gmill
