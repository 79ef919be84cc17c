#include "runtime/plan/dim_program.hpp"

#include <algorithm>

#include "runtime/error.hpp"

namespace gmill {

int DimProgram::add_slot(const Dim& dim, int segment) {
  const int slot = slots_[dim] = static_cast<int>(initial_.size());
  initial_.push_back(dim.constant().value_or(0));
  levels_.push_back(segment);
  if (auto symbol = dim.symbol()) segments_[segment].loads.push_back({slot, std::move(symbol)});
  return slot;
}

void DimProgram::bind_in(int segment, const Dim& symbol) {
  expect(symbol.symbol() && !slots_.contains(symbol), "the size ", symbol, " cannot be bound in mid-run");
  add_slot(symbol, segment);
}

int DimProgram::slot(const Dim& dim) {
  if (const auto known = slots_.find(dim); known != slots_.end()) return known->second;
  const Dim::Parts parts = dim.parts();
  if (parts.op == DimOp::Constant || parts.op == DimOp::Symbol) return add_slot(dim, 0);
  const int left = slot(parts.left), right = slot(parts.right), segment = std::max(levels_[left], levels_[right]);
  return segments_[segment].operations.emplace_back(parts.op, add_slot(dim, segment), left, right).slot;
}

int DimProgram::product_slot(const Shape& factors) {
  Dim constant = 1;
  for (const Dim& factor : factors) constant = factor.is_constant() ? constant * factor : constant;
  int product = slot(constant);
  for (const Dim& factor : factors) {
    if (factor.is_constant()) continue;
    const int other = slot(max(factor, 0)), segment = std::max(levels_[product], levels_[other]);
    const auto [known, is_new] = products_.try_emplace({product, other}, initial_.size());
    if (is_new) {
      segments_[segment].operations.push_back({DimOp::Mul, known->second, product, other});
      initial_.push_back(0);
      levels_.push_back(segment);
    }
    product = known->second;
  }
  return product;
}

int DimProgram::known_slot(const Dim& dim) const {
  const auto known = slots_.find(dim);
  if (known == slots_.end()) fail(GMILL_INTERNAL_ERROR, "a step needs the size ", dim, ", which its operator lacks");
  return known->second;
}

void DimProgram::run(int segment, std::span<const int64_t> symbols, std::span<int64_t> slots) const {
  for (const Load& load : segments_[segment].loads) slots[load.slot] = symbols[load.symbol->id];
  for (const auto& [op, slot, left, right] : segments_[segment].operations) {
    const std::optional<int64_t> value = combine_numbers(op, slots[left], slots[right]);
    if (!value) fail(GMILL_INVALID_SHAPE, "the shapes are so large that a size overflows 64 bits");
    slots[slot] = *value;
  }
}

void DimProgram::limit(const Dim& symbol, const Dim& bound) {
  const int own = slot(symbol), other = slot(bound);
  if (levels_[other] >= levels_[own]) return;
  for (Load& load : segments_[levels_[own]].loads) {
    if (load.slot == own && load.limit < 0) load.limit = other;
  }
}

void DimProgram::find_limits(std::span<const int64_t> symbols, bool or_smaller, std::span<Range> limits) const {
  std::ranges::fill(limits, Range{});
  for (const Load& load : segments_[0].loads) {
    const int64_t value = symbols[load.symbol->id];
    limits[load.symbol->id] = {or_smaller ? load.symbol->range.min : value, value};
  }
}

void DimProgram::bound(int segment, std::span<Range> limits, std::span<Range> ranges) const {
  if (segment == 0) std::ranges::transform(initial_, ranges.begin(), [](int64_t value) { return Range{value, value}; });
  for (const auto& [slot, symbol, limit] : segments_[segment].loads) {
    Range& range = limits[symbol->id];
    range = {std::max(range.min, symbol->range.min), std::min(range.max, symbol->range.max)};
    if (limit >= 0) range.max = std::min(range.max, ranges[limit].max);
    // The default limit only keeps arithmetic safe. It is no promise to allocate by.
    if (range.max >= any_size.max) range.max = Range::unlimited;
    range.min = std::min(range.min, range.max);
    ranges[slot] = range;
  }
  for (const auto& [op, slot, left, right] : segments_[segment].operations)
    ranges[slot] = combine_ranges(op, ranges[left], ranges[right]);
}

}  // namespace gmill
