#include "runtime/streams/progress.hpp"

#include <algorithm>

namespace gmill {

Progress::Progress(const StreamForm& form, std::span<int64_t> symbols)
    : form_(form),
      symbols_(symbols),
      dims_(static_cast<int>(form.definitions.size()) + 1),
      counters_(form.counters.size()) {
  for (int i = 0; i < std::ssize(form.definitions); ++i) {
    const auto& [symbol, value, bound] = form.definitions[i];
    values_.push_back(dims_.slot(value));
    bounds_.push_back(dims_.slot(bound));
    dims_.bind_in(i + 1, symbol);
  }
  for (const Counter& counter : form.counters) next_.push_back(dims_.slot(counter.next));
}

void Progress::set(const Dim& symbol, int64_t value) {
  const auto& [id, name, range] = *symbol.symbol();
  if (value < range.min || value > range.max) {
    fail(GMILL_INVALID_SHAPE, "the size '", name, "' would be ", value, ", but must be from ", range.min, " to ",
         range.max);
  }
  symbols_[id] = value;
}

void Progress::work_out(bool for_bounds) {
  if (slots_.empty()) slots_ = dims_.initial_slots();
  for (size_t i = 0; i < counters_.size(); ++i) set(form_.counters[i].symbol, counters_[i]);
  dims_.run(0, symbols_, slots_);
  for (size_t i = 0; i < values_.size(); ++i) {
    const Dim& symbol = form_.definitions[i].symbol;
    const Range range = symbol.symbol()->range;
    set(symbol, for_bounds ? std::clamp(slots_[bounds_[i]], range.min, range.max) : slots_[values_[i]]);
    dims_.run(static_cast<int>(i) + 1, symbols_, slots_);
  }
}

bool Progress::advance() {
  bool has_changed = false;
  for (size_t i = 0; i < counters_.size(); ++i)
    has_changed |= std::exchange(counters_[i], slots_[next_[i]]) != slots_[next_[i]];
  return has_changed;
}

}  // namespace gmill
