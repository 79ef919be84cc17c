// Chooses the kernels, threads and device of a context or a stream.
#pragma once

#include "runtime/graph/graph.hpp"
#include "runtime/run/machine.hpp"

namespace gmill {

// The widest that the CPU has, and that GRAPHMILL_MAX_ISA and a graph's target allow.
const kernels::Kernels& chosen_kernels(std::string_view target = {});

// The threads for a graph when a caller asks for `count`, where 0 asks for the default.
int chosen_thread_count(const Graph& graph, size_t count);

// Null for no device. `flags` joins gmill_device_flags.
std::shared_ptr<device::Session> open_session(const gmill_device* device, uint32_t flags);

// Of a back end or a device.
void expect_same_version(std::string_view version);

}  // namespace gmill
