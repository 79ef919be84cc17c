// Lets a host stop the compile on this thread. Builders are made in too many places to hand each of them its callback.
#pragma once

#include <utility>

#include "runtime/cancel.hpp"

namespace gmill {

// It is no Error, since the compiler catches those to try another way.
struct CompileCancelled {};

inline constinit thread_local CancelCallback compile_cancel_callback;

inline void poll_cancellation() {
  if (compile_cancel_callback.wants_to_stop()) throw CompileCancelled();
}

// Runs `action`, and fails with GMILL_CANCELLED if a poll within it is told to stop.
auto cancellable(CancelCallback callback, auto&& action) {
  struct Scope {
    CancelCallback outer;
    ~Scope() { compile_cancel_callback = outer; }
  };
  const Scope scope{std::exchange(compile_cancel_callback, callback)};
  try {
    return action();
  } catch (const CompileCancelled&) {
    fail(GMILL_CANCELLED, "the host cancelled the compile");
  }
}

}  // namespace gmill
