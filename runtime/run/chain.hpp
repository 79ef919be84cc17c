// Runs a chain of steps depth first. The steps do not know of it: each runs its usual tasks, a band at a time, and the
// base of each linking tensor is moved so that the lines in use fall within a small window of scratch memory.
#pragma once

#include <atomic>
#include <vector>

#include "runtime/ir/step.hpp"
#include "runtime/plan/chain_plan.hpp"

namespace gmill {

class Chain final : public Step {
 public:
  // `bases` are all that the steps use, among `base_count`.
  Chain(const ChainPlan& plan, std::vector<int> bases, size_t base_count, Canceller& canceller);

  // For each step in turn, as it is resized. `before` is the padding of its link's window.
  void set_member(size_t index, const Step& step, const Sizes& sizes, const Work& work, int64_t before);
  // It has no tasks if the steps cannot go depth first at these sizes.
  Work resize(const Sizes& sizes) override;
  void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const override;
  const char* kernel() const override { return "chain"; }

  // Of the time that runs have taken since `is_timed` was set.
  int64_t take_nanoseconds(size_t index) { return members_[index].nanoseconds.exchange(0); }
  bool is_timed = false;

 private:
  // A tensor, as images of lines. Positions in it count elements.
  struct Lines {
    int64_t count = 0, size = 0;
  };
  struct Member {
    const Step* step = nullptr;
    Work work;
    int base = 0;  // Of its result.
    int64_t element_size = 0, elements = 0, period_bands = 0;
    // How it reads the member before it.
    Lines input, output;
    int64_t before = 0;
    // Of its result's window.
    int64_t capacity = 0, offset = 0;
    mutable std::atomic<int64_t> nanoseconds = 0;

    int64_t band_at(int64_t element) const;
    int64_t start_of(int64_t band) const;
  };
  class Runner;

  const ChainPlan& plan_;
  std::vector<int> bases_;
  size_t base_count_;
  Canceller& canceller_;
  std::vector<Member> members_;
  int64_t bands_ = 0, tasks_ = 0, steps_scratch_ = 0;
};

}  // namespace gmill
