// What the calls that give a graph share.
#pragma once

#include "compiler/builder/cancellation.hpp"
#include "compiler/options.hpp"
#include "runtime/api/guard.hpp"

namespace gmill {

// Runs `action(options)` for the graph, and passes a failure on to the callback.
gmill_status compile_with(const gmill_compile_options* options, const char* source, gmill_graph** graph,
                          auto&& action) {
  const gmill_status status = guard([&] {
    required(graph, "graph") = nullptr;
    const CompileOptions defaults;
    const CompileOptions& own = options ? *options : defaults;
    *graph = cancellable({own.cancel, own.cancel_user}, [&] { return action(own); });
  });
  return options ? options->messages.report(status, source) : status;
}

}  // namespace gmill
