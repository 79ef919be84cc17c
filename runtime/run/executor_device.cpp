// The part of Executor that shares a run with a device.
#include "runtime/run/executor.hpp"

namespace gmill {

void Executor::run_with_device(size_t first, size_t last) {
  for (size_t task = first; task < last; ++task) {
    device::check(device_->visit(task, machine_.is_profiling ? &costs_[task].nanoseconds : nullptr));
    if (machine_.checks_values) device::check(device_->fetch(task));
    if (!is_on_device(task) || machine_.checks_values) run_stages(task, task + 1);
  }
}

std::string Executor::kernel(size_t task) const {
  if (is_on_device(task)) return device_->kernel(task);
  const char* own = stages_[task].step->kernel();
  return device_ ? cat(own, " on the CPU: ", device_->why_not(task)) : own;
}

}  // namespace gmill
