// Numbers that follow the progress of a stream, such as how many frames of a tensor are determined so far.
//
// A timeline is a size made of `pushed`, `started`, `flushing` and earlier timelines. Each is periodic in the end, but
// for a steady gain, so a short table gives all its values. Tables decide what algebra cannot: that two branches keep
// step, or that a history never changes its length. They also let a stream's position stay small for ever.
#pragma once

#include <unordered_map>

#include "compiler/streaming/sizes.hpp"
#include "runtime/ir/stream_form.hpp"

namespace gmill::streaming {

struct Rate {
  int64_t gain = 0, period = 1;  // In lowest terms.
  bool operator==(const Rate&) const = default;
};

class Timelines {
 public:
  explicit Timelines(NewSymbols& symbols);

  const Dim pushed;    // Input frames so far.
  const Dim started;   // 0 before the first call, and then 1.
  const Dim flushing;  // 1 once the input has ended.
  const Dim chunk;     // The frames of one call. It is no timeline.

  // The simplest size with the same values. Throws if they never become periodic.
  Dim define(const Dim& timeline);

  // Whether it starts at 0 and never falls, as a count of frames must.
  bool is_clock(const Dim& timeline) const;
  Rate rate(const Dim& timeline) const;
  // These are for a timeline that has no gain: over all its values, and over those between calls.
  Range range(const Dim& timeline) const;
  Range open_range(const Dim& timeline) const;
  int64_t initial(const Dim& timeline) const;
  // `touched` counts the frames that the input so far has any effect on. Without it, there is no limit.
  Timing timing(const Dim& clock, const std::optional<Dim>& touched) const;

  // Its value as a call begins, and as it ends.
  Dim before(const Dim& timeline) const;
  Dim after(const Dim& timeline) const;
  // A symbol for a size made of those two, which must not grow with the position. It is never negative.
  Dim per_call(const Dim& value, const Dim& bound = 0);
  // The same for `before`, unless that is constant. It may be negative, where nothing is read.
  Dim at_start(const Dim& timeline);
  // The frames that a clock gains in one call.
  Dim count(const Dim& clock);
  // The most by which `end`, after a call, can exceed what `start` was before it.
  Dim most_between(const Dim& start, const Dim& end) const;

  // Gives the form the counters and definitions that its step needs.
  void describe(StreamForm& form) const;

 private:
  struct Moment {
    int64_t pushed;
    bool started, flushing;
  };

  struct Table {
    int64_t period = 1, gain = 0, initial = 0;
    std::vector<int64_t> open, flushed;  // By frames pushed. Their last `period` entries repeat.

    int64_t settling() const { return std::ssize(open) - period; }
    int64_t at(Moment moment) const;
    Rate rate() const;
    bool is_clock() const;
    bool equals(const Table& other) const;
  };

  struct Known {
    Table table;
    Dim before;
  };

  std::vector<int64_t> evaluate(const Dim& timeline, const std::vector<Moment>& moments) const;
  // What it gains in `period` frames, in the end.
  int64_t final_gain(const Dim& timeline, int64_t period) const;
  int64_t period_of(const Dim& timeline) const;
  Table work_out_table(const Dim& timeline) const;
  Table tabulate(const Dim& timeline) const;
  bool is_sum_of_clocks(const Dim& timeline) const;
  Dim add_definition(const char* name, Range range, const Dim& value, const Dim& bound = 0);

  NewSymbols& symbols_;
  const Dim position_, was_started_;
  std::unordered_map<Dim, Known, DimHash> known_;  // By symbol.
  std::vector<std::pair<Dim, Table>> simplest_;
  std::vector<Definition> definitions_;
  // Layer after layer asks about the same few timelines, whose tables may be long.
  mutable std::unordered_map<Dim, Table, DimHash> recent_;
  mutable int64_t recent_length_ = 0;
};

}  // namespace gmill::streaming
