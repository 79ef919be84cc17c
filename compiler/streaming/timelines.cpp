#include "compiler/streaming/timelines.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/builder/cancellation.hpp"
#include "compiler/builder/functions.hpp"

namespace gmill::streaming {
namespace {

constexpr int64_t longest_table = 1 << 22, far = int64_t{1} << 32, huge = int64_t{1} << 56;

int64_t floor_of(int64_t a, int64_t b) { return combine_numbers(DimOp::FloorDiv, a, b).value(); }

int64_t tabulable(int64_t frames) {
  if (frames > longest_table) fail(GMILL_UNSUPPORTED, "its length does not follow that of the input steadily");
  return frames;
}

}  // namespace

int64_t Timelines::Table::at(Moment moment) const {
  if (!moment.started) return initial;
  const int64_t periods = std::max<int64_t>(moment.pushed - settling(), 0) / period;
  return (moment.flushing ? flushed : open)[moment.pushed - periods * period] + periods * gain;
}

Rate Timelines::Table::rate() const { return {gain / std::gcd(gain, period), period / std::gcd(gain, period)}; }

bool Timelines::Table::is_clock() const {
  for (int64_t t = 0; t < std::ssize(open); ++t) {
    if (open[t] > std::min(flushed[t], at({t + 1, true, false})) || open[t] > at({t + 1, true, true})) return false;
  }
  return initial == 0 && open[0] >= 0;
}

bool Timelines::Table::equals(const Table& other) const {
  if (initial != other.initial || rate() != other.rate()) return false;
  for (int64_t t = std::max(settling(), other.settling()) + std::lcm(period, other.period); t-- > 0;) {
    for (const bool is_flushed : {false, true})
      if (at({t, true, is_flushed}) != other.at({t, true, is_flushed})) return false;
  }
  return true;
}

Timelines::Timelines(NewSymbols& symbols)
    : pushed(symbols.make("pushed", {0, huge})),
      started(symbols.make("started", {0, 1})),
      flushing(symbols.make("flushing", {0, 1})),
      chunk(symbols.make("chunk")),
      symbols_(symbols),
      position_(symbols.make("position")),
      was_started_(symbols.make("started", {0, 1})) {
  known_[pushed] = {{.gain = 1, .open = {0}, .flushed = {0}}, position_};
  known_[started] = {{.open = {1}, .flushed = {1}}, was_started_};
  known_[flushing] = {{.open = {0}, .flushed = {1}}, 0};
  for (const Dim& symbol : {pushed, started, flushing}) simplest_.emplace_back(symbol, known_[symbol].table);
}

std::vector<int64_t> Timelines::evaluate(const Dim& timeline, const std::vector<Moment>& moments) const {
  std::vector<int64_t> values(moments.size(), timeline.constant().value_or(0));
  if (timeline.symbol()) {
    const auto known = known_.find(timeline);
    if (known == known_.end()) fail(GMILL_UNSUPPORTED, "its place in time depends on the size ", timeline);
    for (size_t i = 0; i < values.size(); ++i) values[i] = known->second.table.at(moments[i]);
  } else if (!timeline.is_constant()) {
    const auto [op, left, right] = timeline.parts();
    const std::vector<int64_t> a = evaluate(left, moments), b = evaluate(right, moments);
    for (size_t i = 0; i < values.size(); ++i) values[i] = combine_numbers(op, a[i], b[i]).value_or(huge);
  }
  return values;
}

int64_t Timelines::final_gain(const Dim& timeline, int64_t period) const {
  const std::vector<int64_t> ends = evaluate(timeline, {{far, true, false}, {far + period, true, false}});
  return ends[1] - ends[0];
}

int64_t Timelines::period_of(const Dim& timeline) const {
  if (timeline.is_constant() || timeline.symbol())
    return known_.contains(timeline) ? known_.at(timeline).table.period : 1;
  const auto [op, left, right] = timeline.parts();
  const int64_t period = tabulable(std::lcm(period_of(left), period_of(right)));
  if (op != DimOp::FloorDiv) return period;
  const int64_t divisor = tabulable(right.constant().value_or(huge));
  return tabulable(period * divisor / std::gcd(final_gain(left, period), divisor));
}

Timelines::Table Timelines::tabulate(const Dim& timeline) const {
  if (const auto known = recent_.find(timeline); known != recent_.end()) return known->second;
  poll_cancellation();
  Table table = work_out_table(timeline);
  recent_length_ += std::ssize(table.open);
  if (recent_length_ > longest_table) {
    recent_.clear();
    recent_length_ = std::ssize(table.open);
  }
  return recent_[timeline] = std::move(table);
}

Timelines::Table Timelines::work_out_table(const Dim& timeline) const {
  Table table{.period = period_of(timeline), .initial = evaluate(timeline, {{0, false, false}})[0]};
  table.gain = final_gain(timeline, table.period);
  const auto values = [&](int64_t first, int64_t count, bool is_flushed) {
    std::vector<Moment> moments(count);
    for (int64_t i = 0; i < count; ++i) moments[i] = {first + i, true, is_flushed};
    return evaluate(timeline, moments);
  };
  const auto has_settled = [&](int64_t from, bool is_flushed) {
    const int64_t periods = far / table.period;
    return std::ranges::equal(values(from, table.period, is_flushed),
                              values(from + periods * table.period, table.period, is_flushed),
                              [&](int64_t now, int64_t later) { return now + periods * table.gain == later; });
  };
  int64_t settling = 0;
  substitute(timeline, [&](const Dim& symbol) {
    settling = std::max(settling, known_.at(symbol).table.settling());
    return symbol;
  });
  while (!has_settled(settling, false) || !has_settled(settling, true)) settling = tabulable(2 * settling + 1);

  table.open = values(0, settling + table.period, false);
  table.flushed = values(0, settling + table.period, true);
  const auto last_repeats = [&](const std::vector<int64_t>& row) {
    return row[table.settling() - 1] + table.gain == row.back();
  };
  while (table.settling() > 0 && last_repeats(table.open) && last_repeats(table.flushed)) {
    table.open.pop_back();
    table.flushed.pop_back();
  }
  return table;
}

bool Timelines::is_sum_of_clocks(const Dim& timeline) const {
  if (timeline.symbol()) return known_.at(timeline).table.is_clock();
  const auto [op, left, right] = timeline.parts();
  if (op == DimOp::Mul) return right.constant() > 0 && is_sum_of_clocks(left);
  return op == DimOp::Add && is_sum_of_clocks(left) && is_sum_of_clocks(right);
}

Dim Timelines::add_definition(const char* name, Range range, const Dim& value, const Dim& bound) {
  return definitions_.emplace_back(symbols_.make(name, range), value, bound).symbol;
}

Dim Timelines::define(const Dim& timeline) {
  Table table = tabulate(timeline);
  if (table.equals(tabulate(table.initial))) return table.initial;
  for (const auto& [simplest, known] : simplest_)
    if (known.equals(table)) return simplest;
  if (is_sum_of_clocks(timeline)) return simplest_.emplace_back(timeline, std::move(table)).first;

  const Range range{table.is_clock() ? 0 : -huge, huge};
  const Dim symbol = add_definition("after", range, after(timeline));
  known_[symbol] = {table, add_definition("before", range, before(timeline))};
  return simplest_.emplace_back(symbol, std::move(table)).first;
}

bool Timelines::is_clock(const Dim& timeline) const { return tabulate(timeline).is_clock(); }
Rate Timelines::rate(const Dim& timeline) const { return tabulate(timeline).rate(); }
int64_t Timelines::initial(const Dim& timeline) const { return tabulate(timeline).initial; }

Range Timelines::open_range(const Dim& timeline) const {
  const Table table = tabulate(timeline);
  const auto [min, max] = std::ranges::minmax(table.open);
  return {std::min(min, table.initial), std::max(max, table.initial)};
}

Range Timelines::range(const Dim& timeline) const {
  const auto [min, max] = std::ranges::minmax(tabulate(timeline).flushed);
  const Range open = open_range(timeline);
  return {std::min(min, open.min), std::max(max, open.max)};
}

Timing Timelines::timing(const Dim& clock, const std::optional<Dim>& touched) const {
  const Table table = tabulate(clock);
  const auto [gain, period] = table.rate();
  Timing timing{.frames_out = gain, .frames_in = period};
  timing.delay = std::max<int64_t>(open_range(floor_div(pushed * gain, period) - clock).max, 0);
  for (size_t t = 0; t < table.open.size(); ++t)
    timing.lookahead = std::max(timing.lookahead, table.flushed[t] - table.open[t]);
  if (!touched) return timing;

  // From an input frame, to the one that completes the last output frame that it touches.
  const Table reached = tabulate(*touched);
  for (int64_t t = far, end = far; t < far + std::lcm(table.period, reached.period); ++t) {
    for (end = std::max(end, t); table.at({end, true, false}) < reached.at({t, true, false});) ++end;
    timing.receptive_field = std::max(timing.receptive_field, end - t + 1);
  }
  return timing;
}

Dim Timelines::before(const Dim& timeline) const {
  return substitute(timeline, [&](const Dim& symbol) { return known_.at(symbol).before; });
}

Dim Timelines::after(const Dim& timeline) const {
  return substitute(timeline, [&](const Dim& symbol) {
    return symbol == pushed ? position_ + chunk : symbol == started ? 1 : symbol;
  });
}

Dim Timelines::per_call(const Dim& value, const Dim& bound) {
  if (value.is_constant() || value == chunk || value == flushing) return value;
  for (const Definition& known : definitions_)
    if (known.value == value && known.bound == bound && known.symbol.symbol()->name == "frames") return known.symbol;
  const bool is_few = bound.constant() > 0;
  return add_definition("frames", {0, is_few ? bound.value() : any_size.max}, value, bound);
}

Dim Timelines::at_start(const Dim& timeline) {
  const Range values = open_range(timeline);
  if (values.min == values.max) return values.min;
  const Dim value = before(define(timeline));
  const auto known = std::ranges::find(definitions_, value, &Definition::value);
  return known != definitions_.end() ? known->symbol : add_definition("offset", values, value, values.min);
}

Dim Timelines::count(const Dim& clock) {
  return substitute(
      clock, [&](const Dim& symbol) { return per_call(after(symbol) - before(symbol), most_between(symbol, symbol)); });
}

Dim Timelines::most_between(const Dim& start, const Dim& end) const {
  const auto [gain, period] = rate(end);
  const int64_t lead = range(end * period - pushed * gain).max, lag = open_range(pushed * gain - start * period).max;
  return gain == 0 ? Dim(floor_of(lead + lag, period)) : floor_div(chunk * gain + lead + lag, period);
}

void Timelines::describe(StreamForm& form) const {
  SymbolSet used;
  used.add(form.step.constraints);
  for (const Node& node : form.step.nodes) used.add(node.op);
  for (const Definition& definition : std::views::reverse(definitions_)) {
    if (!used.meets({definition.symbol})) continue;
    used.add(definition.value);
    form.definitions.push_back(definition);
  }
  std::ranges::reverse(form.definitions);

  int64_t settling = 0, period = 1;
  for (const auto& [symbol, known] : known_) {
    if (!used.meets({symbol, known.before})) continue;
    settling = std::max(settling, known.table.settling());
    period = tabulable(std::lcm(period, known.table.period));
  }
  // Whole periods of the steady state make no difference to any call.
  const Dim next = position_ + chunk;
  form.counters.push_back({position_, next - period * floor_div(max(next - settling, 0), period)});
  if (settling == 0 && period == 1) form.counters.back().next = 0;
  if (used.meets({was_started_})) form.counters.push_back({was_started_, 1});
  form.flushing = flushing;
}

}  // namespace gmill::streaming
