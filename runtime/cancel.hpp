// How a host stops work that is under way.
#pragma once

#include <atomic>
#include <thread>

#include "runtime/error.hpp"

namespace gmill {

struct CancelCallback {
  gmill_cancel_fn function = nullptr;
  void* user = nullptr;

  bool wants_to_stop() const { return function && function(user); }
};

// Only the thread that executes may ask the host, so the others learn the answer from it.
class Canceller {
 public:
  // Between steps, on the thread that executes.
  void poll() {
    if (!callback.function) return;
    asker_ = std::this_thread::get_id();
    is_cancelled_.store(false, std::memory_order_relaxed);
    if (callback.wants_to_stop()) stop();
  }

  // Within a long task, on any thread.
  void poll_in_task() {
    if (!callback.function) return;
    if (is_cancelled_.load(std::memory_order_relaxed)) stop();
    if (asker_ == std::this_thread::get_id() && callback.wants_to_stop()) stop();
  }

  CancelCallback callback;

 private:
  [[noreturn]] void stop() {
    is_cancelled_.store(true, std::memory_order_relaxed);
    fail(GMILL_CANCELLED, "the host cancelled the call");
  }

  std::thread::id asker_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace gmill
