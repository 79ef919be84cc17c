// Lets Ctrl-C stop a long call, by running Python's signal handlers from the C API's cancel callback.
#pragma once

#include <chrono>

namespace gmill::tools {

// With the GIL, when the module is imported.
void find_main_thread();

// Whether this thread is in a handler that interrupted a call.
bool is_in_signal_handler();

// Assign a new one before each call, so that a short call is never interrupted.
struct SignalWatch {
  // A gmill_cancel_fn. It is true once a handler has raised, and leaves that exception set.
  static bool poll(void* watch);

  unsigned polls = 0;
  std::chrono::steady_clock::time_point last_check;
};

}  // namespace gmill::tools
