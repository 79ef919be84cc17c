// What the steps of one context run on: kernels, threads, and scratch memory for each thread.
#pragma once

#include "kernels/kernels.hpp"
#include "runtime/ir/step.hpp"
#include "runtime/memory.hpp"
#include "runtime/threads/pool.hpp"

namespace gmill {

class Machine {
 public:
  Machine(const kernels::Kernels& kernels, int threads) : kernels_(kernels), threads_(threads) {}

  const kernels::Kernels& kernels() const { return kernels_; }
  int threads() const { return threads_; }

  // Makes sure that a step can run. Threads start only when a step is first worth sharing.
  void provide(int64_t scratch, bool is_shared) {
    if (is_shared && !pool_) pool_ = std::make_unique<ThreadPool>(threads_);
    const int64_t stride = std::max(scratch_stride_, round_up(scratch, alignment));
    scratch_.reserve(stride * (pool_ ? threads_ : 1));
    scratch_stride_ = stride;
  }

  void run_alone(const Step& step, const Frame& frame, int64_t tasks) const {
    step.run(frame, 0, tasks, scratch_.data());
  }

  void run_shared(const Step& step, const Frame& frame, int64_t tasks) const {
    pool_->run(tasks, [&](int64_t first, int64_t last, int thread) {
      step.run(frame, first, last, scratch_.data() + thread * scratch_stride_);
    });
  }

  bool is_profiling = false;

 private:
  const kernels::Kernels& kernels_;
  int threads_;
  std::unique_ptr<ThreadPool> pool_;
  Block scratch_;
  int64_t scratch_stride_ = 0;
};

}  // namespace gmill
