// Works out the sizes of a call from the shapes of its inputs and from how far the stream has come.
#pragma once

#include "runtime/ir/stream_form.hpp"
#include "runtime/plan/dim_program.hpp"

namespace gmill {

class Progress {
 public:
  // The form and the symbols must outlive it. It throws if the form's definitions are out of order.
  Progress(const StreamForm& form, std::span<int64_t> symbols);

  // Gives each defined symbol its value for a call, or else the one to prepare for.
  void work_out(bool for_bounds = false);
  // After that: where to find a size, and its value. Slots are added before the first `work_out`.
  int slot(const Dim& size) { return dims_.slot(size); }
  int64_t operator[](int slot) const { return slots_[slot]; }

  // The counters, which are all that it remembers.
  std::span<int64_t> counters() { return counters_; }
  std::span<const int64_t> counters() const { return counters_; }
  // After a call. Returns whether any counter has changed.
  bool advance();

  // Throws if the value is out of the symbol's range, on which shape rules have relied.
  void set(const Dim& symbol, int64_t value);

 private:
  const StreamForm& form_;
  std::span<int64_t> symbols_;
  DimProgram dims_;  // Each definition begins a segment.
  std::vector<int> values_, bounds_, next_;
  std::vector<int64_t> slots_, counters_;
};

}  // namespace gmill
