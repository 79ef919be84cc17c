// Attention in which each query sees a band of keys around itself, or all those up to it.
#include "runtime/ops/attention.hpp"

#include <algorithm>
#include <limits>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/streaming/diagonals.hpp"
#include "compiler/streaming/periodic.hpp"
#include "compiler/streaming/translation.hpp"
#include "runtime/ops/lines.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::streaming {
namespace {

constexpr const char* sees_future = "its queries see keys at any distance ahead";
constexpr const char* not_a_band = "its mask is not a function of the distance from query to key";
constexpr float hidden = -std::numeric_limits<float>::infinity();
// Exporters hide a key by adding this or less, which leaves it a weight of exactly zero.
constexpr float hiding = -1e4F;

// One position of a constant along `axis`, without computing the others. Absent if that cannot be done.
Tensor one_row(Tensor x, int axis, const Dim& row) {
  if (x.size(axis) == 1) return x;
  if (auto map = producer<Map>(x)) {
    for (Tensor& input : map.inputs) {
      const int own = axis - (x.rank() - input.rank());
      if (own >= 0) input = one_row(input, own, row);
      if (!input) return {};
    }
    return emit(*map.op, map.inputs);
  }
  const Tensor sliced = slice(x, axis, row, 1);
  auto view = producer<View>(sliced);
  if (!view || element_count(view.inputs[0].shape()).value() <= 1 << 24) return sliced;
  View rest = *view.op;
  const auto outer = producer<View>(x);
  const int source = outer ? outer->axes[axis].source : -1;
  if (source < 0 || std::ranges::count(rest.axes, source, &ViewAxis::source) > 0) return {};
  const Tensor inner = one_row(view.inputs[0], source, std::exchange(rest.starts[source], 0));
  return inner ? emit(rest, {inner}) : Tensor();
}

// What is added to the scores of the keys from `back` before a query to `ahead` after it.
struct Band {
  std::optional<int64_t> back;  // Without a limit, nothing is added.
  int64_t ahead = 0;
  Shape heads;  // The leading axes of the biases.
  std::vector<float> biases;

  bool operator==(const Band&) const = default;
  int64_t width() const { return *back + ahead + 1; }
  float at(int64_t head, int64_t distance) const {
    if (distance > ahead || (back && -distance > *back)) return hidden;
    return back ? biases[head * width() + *back + distance] : 0;
  }
};

// Absent if the mask is no band.
std::optional<Band> band_of_mask(const Site& site, int64_t frames, std::optional<int64_t> causal_offset) {
  Builder builder;
  const Tensor mask = sample(site.offline, site.node.inputs[3], site.length, frames, builder);
  if (!mask) fail(GMILL_UNSUPPORTED, "its mask depends on the data");
  if (!has_constant_diagonals(mask)) return std::nullopt;
  const int64_t keys = mask.size(-1).value(), queries = mask.size(-2).value(), middle = queries / 2;
  const auto row = [&](int64_t query) {
    const Tensor one = one_row(mask, mask.rank() - 2, query);
    if (!one || queries == 1 || keys <= middle) fail(GMILL_UNSUPPORTED, not_a_band);
    std::vector<float> values = floats_of(one);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      if (values[i] <= hiding || (causal_offset && i % keys > query + *causal_offset)) values[i] = hidden;
    return values;
  };

  const std::vector<float> central = row(middle);
  Range seen{keys, -1};
  for (int64_t i = 0; i < std::ssize(central); ++i)
    if (central[i] != hidden) seen = {std::min(seen.min, i % keys), std::max(seen.max, i % keys)};
  if (seen.max == keys - 1) fail(GMILL_UNSUPPORTED, sees_future);
  // A query that sees no key would weigh all of them alike.
  if ((seen.min > middle || seen.max < middle) && !site.node.op.as<Attention>()->zero_masked_rows)
    fail(GMILL_UNSUPPORTED, "some of its queries see no key");
  seen = {std::min(seen.min, middle), std::max(seen.max, middle)};
  Band band{.ahead = seen.max - middle, .heads = mask.shape()};
  band.heads.resize(mask.rank() - 2);
  if (seen.min > 0) band.back = middle - seen.min;
  for (auto head = central.begin(); band.back && head != central.end(); head += keys)
    band.biases.insert(band.biases.end(), head + seen.min, head + seen.max + 1);

  // These two rows cross every diagonal.
  for (const int64_t query : {int64_t{0}, queries - 1}) {
    const std::vector<float> values = row(query);
    for (int64_t i = 0; i < std::ssize(values); ++i)
      if (values[i] != band.at(i / keys, i % keys - query)) return std::nullopt;
  }
  return band;
}

Band band_of(const Site& site, const Attention& op) {
  const auto offset = op.causal ? std::optional(site.fixed(op.causal_offset, "its causal offset")) : std::nullopt;
  if (site.node.inputs.size() == 3) {
    if (!offset || *offset < 0) fail(GMILL_UNSUPPORTED, sees_future);
    return {.ahead = *offset};
  }
  // A mask that is cut from a stored one exists only for short inputs.
  const Range lengths = site.length.range();
  for (int64_t frames = std::min<int64_t>(1 << 17, lengths.max);; frames /= 2) {
    try {
      const std::optional<Band> band = band_of_mask(site, frames, offset);
      if (!band) break;
      // A band that follows the length of the input shows at a second one.
      if (band != band_of_mask(site, std::clamp(lengths.min, frames - frames / 8, frames), offset)) break;
      return *band;
    } catch (const Error&) {
      if (frames <= lengths.min || lengths.min > 1 << 10) throw;
    }
  }
  fail(GMILL_UNSUPPORTED, not_a_band);
}

// The mask for `queries` that begin `shift` keys into `keys`, as a view of one line.
Tensor band_mask(Builder& builder, const Band& band, const Dim& queries, const Dim& keys, const Dim& shift) {
  Shape shape = band.heads;
  shape.emplace_back(band.width());
  const int last = static_cast<int>(band.heads.size());
  const Tensor line = pad(builder.constant(DType::F32, shape, band.biases.data()), last, queries + shift, keys,
                          PadMode::Constant, builder.scalar(DType::F32, hidden));
  View view = View::identity(line.shape());
  view.starts[last] = queries + *band.back;
  view.axes[last] = {queries, last, -1};
  view.axes.push_back({keys, last});
  return emit(view, {line});
}

}  // namespace

Tensor hide_wholly(const Rewriter& /*rewriter*/, Tensor y) {
  const auto softmax = producer<Softmax>(y);
  if (!softmax || opcode_of(softmax.inputs[0]) != Opcode::Select) return {};
  Tensors operands = operands_of(softmax.inputs[0]);
  const Tensor mask = operands[0];
  if (mask.rank() < 2 || mask.size(-1).is_constant() || mask.size(-2).is_constant()) return {};
  for (Tensor& operand : operands) {
    const double value = y.builder().uniform_value(operand).value_or(0);
    if (value > hiding || value == hidden || element_count(operand.shape()) != 1) continue;
    operand = y.builder().scalar(y.dtype(), hidden);
    return emit(*softmax.op, {map(Opcode::Select, {operands[0], operands[1], operands[2]})});
  }
  return {};
}

Flow stream_attention(const Site& site) {
  Attention op = *site.node.op.as<Attention>();
  const Flow &q = site.plain_flow(0), &k = site.plain_flow(1), &v = site.plain_flow(2);
  for (const Flow& flow : {q, k, v})
    if (flow.axis != flow.chunk.rank() - 2) fail(GMILL_UNSUPPORTED, "it needs all of time at once");
  const Band band = band_of(site, op);
  Step& step = site.step;
  Timelines& time = step.time;
  Flow keys = slowest(step, {k, v}), seen = keys;
  seen.clock = max(keys.clock - band.ahead * (1 - time.flushing), 0);
  seen.touched = band.back && keys.touched ? std::optional(*keys.touched + *band.back) : std::nullopt;
  const Flow result = slowest(step, {q, seen});

  Tensors inputs{step.delayed(q, result.clock)};
  op.causal = !band.back;
  op.causal_offset = 0;
  if (band.back) {
    const Dim from = time.define(max(result.clock - *band.back, 0));
    const Dim count = time.per_call(time.after(keys.clock) - time.before(from), time.most_between(from, keys.clock));
    for (const Flow& flow : {k, v}) inputs.push_back(step.frames(flow, from, count));
    const Dim shift = time.per_call(time.before(time.define(result.clock - from)), *band.back);
    inputs.push_back(band_mask(step.builder, band, time.count(result.clock), count, shift));
  } else {
    for (const Flow& flow : {k, v}) inputs.push_back(step.accumulate(step.delayed(flow, keys.clock), flow.axis));
    inputs[2] = slice(inputs[2], v.axis, 0, inputs[1].size(k.axis));
    const Dim earlier_keys = inputs[1].size(k.axis) - time.count(keys.clock);
    op.causal_offset = earlier_keys - time.at_start(keys.clock - result.clock) + band.ahead;
  }
  return {emit(op, inputs), site.axis, result.clock, result.touched};
}

}  // namespace gmill::streaming
