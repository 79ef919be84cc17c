// Symbolic sizes, compiled to a list of integer operations, so that changing shapes is quick and allocates nothing.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/ir/dim.hpp"

namespace gmill {

class DimProgram {
 public:
  explicit DimProgram(int segment_count = 1) : segments_(segment_count) {}

  // Must come before any size that has the symbol. The others are known from the start.
  void bind_in(int segment, const Dim& symbol);
  // Where the value of `dim` will be.
  int slot(const Dim& dim);
  // Where the product of the factors will be. Its range is tighter than that of the expanded polynomial.
  int product_slot(const Shape& factors);
  // The same as `slot`, for a size that it already has.
  int known_slot(const Dim& dim) const;
  // The first in which a slot is known.
  int segment_of(int slot) const { return levels_[slot]; }
  // What the slots hold before anything runs: the constants.
  const std::vector<int64_t>& initial_slots() const { return initial_; }

  // Whether the slots of a segment were computed from these values of the symbols.
  bool is_current(int segment, std::span<const int64_t> symbols, std::span<const int64_t> slots) const {
    for (const Load& load : segments_[segment].loads) {
      if (slots[load.slot] != symbols[load.symbol->id]) return false;
    }
    return true;
  }
  // Throws on overflow.
  void run(int segment, std::span<const int64_t> symbols, std::span<int64_t> slots) const;

  // Says that a symbol which is bound in mid-run is at most another size.
  void limit(const Dim& symbol, const Dim& bound);
  // Limits, by symbol, for the present values of those that are known from the start, or else for any smaller too.
  void find_limits(std::span<const int64_t> symbols, bool or_smaller, std::span<Range> limits) const;
  // The ranges of a segment's slots, given the earlier ones. It narrows the limits of its symbols to what it knows.
  void bound(int segment, std::span<Range> limits, std::span<Range> ranges) const;

 private:
  struct Load {
    int slot;
    std::shared_ptr<const Symbol> symbol;
    int limit = -1;
  };
  struct Operation {
    DimOp op;
    int slot, left, right;
  };
  struct Segment {
    std::vector<Load> loads;
    std::vector<Operation> operations;
  };

  int add_slot(const Dim& dim, int segment);

  std::vector<Segment> segments_;
  std::vector<int64_t> initial_;
  std::vector<int> levels_;
  std::unordered_map<Dim, int, DimHash> slots_;
  std::map<std::pair<int, int>, int> products_;
};

}  // namespace gmill
