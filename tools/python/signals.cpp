#include "tools/python/signals.hpp"

#include <nanobind/nanobind.h>

namespace gmill::tools {
namespace {

namespace nb = nanobind;

// Reading the clock takes as long as a small step, and taking the GIL from another thread takes 5 ms.
constexpr unsigned polls_per_reading = 16;
constexpr std::chrono::milliseconds interval{100};

unsigned long main_thread = 0;
bool handlers_are_running = false;

// No other runs handlers, and a daemon thread that took the GIL at exit would be ended in the middle of a call.
bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

[[gnu::noinline]] bool check_if_due(SignalWatch& watch) {
  const auto now = std::chrono::steady_clock::now();
  if (watch.last_check == decltype(now)()) watch.last_check = now;
  if (now - watch.last_check < interval || !is_main_thread() || handlers_are_running) return false;
  watch.last_check = now;
  const nb::gil_scoped_acquire held;
  handlers_are_running = true;
  const bool has_raised = PyErr_CheckSignals() != 0;
  handlers_are_running = false;
  return has_raised;
}

}  // namespace

void find_main_thread() {
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

bool is_in_signal_handler() { return is_main_thread() && handlers_are_running; }

bool SignalWatch::poll(void* watch) {
  SignalWatch& own = *static_cast<SignalWatch*>(watch);
  return ++own.polls % polls_per_reading == 0 && check_if_due(own);
}

}  // namespace gmill::tools
