// What the opaque handles of the C API hold.
#pragma once

#include "runtime/api/guard.hpp"
#include "runtime/context.hpp"

struct gmill_graph {
  std::shared_ptr<const gmill::Graph> graph;
};

struct gmill_context : gmill::Context {
  using Context::Context;
};

namespace gmill {

template <class T>
std::span<T> required_array(T* items, size_t count, const char* name) {
  return count == 0 ? std::span<T>() : std::span(&required(items, name), count);
}

}  // namespace gmill
