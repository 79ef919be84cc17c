// What the opaque handles of the C API hold.
#pragma once

#include "runtime/api/arrays.hpp"
#include "runtime/context/context.hpp"

struct gmill_graph {
  std::shared_ptr<const gmill::Graph> graph;
};

struct gmill_context : gmill::Context {
  using Context::Context;
};
