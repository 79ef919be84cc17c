// What the steps of one context run on: kernels, threads, allocators, and scratch memory for each thread.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/backends/delegate.hpp"
#include "runtime/backends/device.hpp"
#include "runtime/cancel.hpp"
#include "runtime/ir/step.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads/pool.hpp"

namespace gmill {

// What a host may provide.
struct Host {
  HostExecutor executor;
  Allocator workspace, outputs;
  BackendChoice backend;
  std::shared_ptr<device::Session> device;
};

class Machine {
 public:
  Machine(const kernels::Kernels& kernels, int threads, const Host& host = {})
      : kernels_(kernels), threads_(threads), host_(host) {}

  const kernels::Kernels& kernels() const { return kernels_; }
  int threads() const { return threads_; }
  const Host& host() const { return host_; }

  // False once any step has been sized for the present count.
  bool try_to_set_threads(int threads) {
    if (!scratch_.data()) threads_ = threads;
    return threads_ == threads;
  }

  // Makes sure that a step can run. Threads start only when a step is first worth sharing.
  void provide(int64_t scratch, bool is_shared) {
    if (is_shared && !pool_) pool_ = std::make_unique<ThreadPool>(threads_, host_.executor);
    const int64_t stride = std::max(scratch_stride_, round_up(scratch, alignment));
    const int64_t size = stride * (pool_ ? threads_ : 1);
    if (!scratch_.data() || size > scratch_.size()) {
      Block larger;
      larger.reserve(size, {});
      larger.make_resident(residency_);
      scratch_ = std::move(larger);
    }
    scratch_stride_ = stride;
  }

  // For the scratch memory, from now on.
  void keep_resident(Residency residency) {
    scratch_.make_resident(residency);
    residency_ = std::max(residency_, residency);
  }

  // What stands in the way of the real-time guarantee, or null.
  const char* real_time_obstacle() const {
    if (host_.workspace.reallocate || host_.outputs.reallocate) return "every call asks the allocation callbacks";
    if (host_.backend.backend) return "a back end allocates as it runs";
    if (host_.device) return "a call waits for the device";
    return is_profiling ? "profiling reads the clock" : nullptr;
  }

  void run_alone(const Step& step, const Frame& frame, int64_t tasks) const {
    step.run(frame, 0, tasks, scratch_.data());
  }

  void run_shared(const Step& step, const Frame& frame, int64_t tasks) const {
    pool_->run(tasks, [&](int64_t first, int64_t last, int thread) {
      step.run(frame, first, last, scratch_.data() + thread * scratch_stride_);
    });
  }

  // Gives the canceller a turn before each slice.
  void run_in_slices(const Step& step, const Frame& frame, int64_t tasks, bool is_shared, int64_t slices) {
    const int64_t length = round_up(ceil_div(tasks, slices), is_shared ? threads_ : 1);
    for (int64_t start = 0; start < tasks; start += length) {
      canceller.poll();
      const auto run = [&](int64_t first, int64_t last, int thread) {
        step.run(frame, start + first, start + last, scratch_.data() + thread * scratch_stride_);
      };
      const int64_t count = std::min(length, tasks - start);
      is_shared ? pool_->run(count, run) : run(0, count, 0);
    }
  }

  Canceller canceller;
  bool is_profiling = false;
  bool checks_values = false;  // For NaNs and infinities.

 private:
  const kernels::Kernels& kernels_;
  int threads_;
  Host host_;
  std::unique_ptr<ThreadPool> pool_;
  Block scratch_;
  int64_t scratch_stride_ = 0;
  Residency residency_ = Residency::Lazy;
};

}  // namespace gmill
