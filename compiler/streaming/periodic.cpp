#include "compiler/streaming/periodic.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "compiler/builder/constants.hpp"
#include "compiler/builder/elementwise.hpp"
#include "compiler/builder/movement.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/passes/rewriter.hpp"
#include "compiler/streaming/step.hpp"
#include "runtime/ops/bits.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/scatter.hpp"

namespace gmill::streaming {
namespace {

Replacement at_length(const Dim& length, int64_t frames) {
  return [=](const Dim& symbol) { return symbol == length ? frames : std::max<int64_t>(symbol.range().min, 1); };
}

// Asks about one node of the function at several lengths of the input.
class Sampler {
 public:
  Sampler(const Function& function, const Node& node, const Dim& length)
      : function_(function), node_(node), length_(length) {}

  int64_t size(const Dim& dim, int64_t frames) const { return substitute(dim, at_length(length_, frames)).value(); }

  // Both are empty if the input depends on the data.
  std::vector<int64_t> integers(int input, int64_t frames) const { return read(input, frames, integers_of); }
  std::vector<float> floats(int input, int64_t frames) const { return read(input, frames, floats_of); }

  // Lengths of unlike phases, at which `size` is large enough to show a pattern.
  std::vector<int64_t> lengths(const Dim& dim) const {
    int64_t frames = 64;
    while (size(dim, frames) < 4096 && frames < any_size.max / 4) frames *= 2;
    return {frames, frames + 1, frames + frames / 3 + 2};
  }

  // The ratio of the rates at which two sizes grow, in lowest terms.
  std::pair<int64_t, int64_t> ratio(const Dim& a, const Dim& b) const {
    constexpr int64_t start = 1 << 20, span = int64_t{720720} * 1024 * 25 * 7;  // It has every usual factor.
    const int64_t up = size(a, start + span) - size(a, start), down = size(b, start + span) - size(b, start);
    const int64_t common = std::max<int64_t>(std::gcd(up, down), 1);
    return {up / common, down / common};
  }

 private:
  template <class T>
  std::vector<T> read(int input, int64_t frames, std::vector<T> (*elements)(Tensor)) const {
    Builder builder;
    const Tensor value = sample(function_, node_.inputs[input], length_, frames, builder);
    return value ? elements(value) : std::vector<T>();
  }

  const Function& function_;
  const Node& node_;
  const Dim& length_;
};

// Every `down` frames give `up`, by a Gather or a Resample. The edges repeat.
Tensor periodic_resize(const Sampler& sampler, const Op& op, const Tensors& inputs, int axis) {
  const Dim from = inputs[0].size(axis), to = inputs[1].size(0);
  const auto [up, down] = sampler.ratio(to, from);
  constexpr int64_t longest_period = 1024;
  const int64_t taps = op.as<Gather>() ? 1 : inputs[1].size(1).constant().value_or(0);
  if (std::min({up, down, taps}) < 1 || std::max({up, down, taps}) > longest_period) return {};

  std::vector<int32_t> offsets(up * taps);
  std::vector<float> weights(offsets.size());
  const std::vector<int64_t> lengths = sampler.lengths(min(from, to));
  for (const int64_t frames : lengths) {
    const std::vector<int64_t> indices = sampler.integers(1, frames);
    const std::vector<float> factors = op.as<Gather>() ? std::vector<float>(indices.size()) : sampler.floats(2, frames);
    if (indices.empty() || factors.empty()) return {};
    const size_t middle = indices.size() / offsets.size() / 2;
    for (size_t i = 0; frames == lengths[0] && i < offsets.size(); ++i) {
      offsets[i] = static_cast<int32_t>(indices[middle * offsets.size() + i] - middle * down);
      weights[i] = factors[middle * offsets.size() + i];
    }
    const int64_t last = sampler.size(from, frames) - 1;
    for (size_t i = 0; i < indices.size(); ++i) {
      const int64_t position = static_cast<int64_t>(i / offsets.size()) * down + offsets[i % offsets.size()];
      if (indices[i] != std::clamp<int64_t>(position, 0, last)) return {};
      if (std::abs(factors[i] - weights[i % offsets.size()]) > 1e-6) return {};
    }
  }

  const auto [lowest, highest] = std::ranges::minmax(offsets);
  for (int32_t& offset : offsets) offset -= lowest;
  const Tensor padded = pad(inputs[0], axis, std::max(-lowest, 0), std::max(highest, 0), PadMode::Edge);
  View windows = View::identity(padded.shape());
  windows.starts[axis] = std::max(lowest, 0);
  windows.axes[axis] = {ceil_div(to, Dim(up)), axis, down};
  windows.axes.insert(windows.axes.begin() + axis + 1, {highest - lowest + 1, axis});
  Builder& builder = padded.builder();
  const Tensor runs = emit(windows, {padded}), table = builder.constant(DType::I32, {up, taps}, offsets.data());
  const Tensor phases = op.as<Gather>() ? gather(runs, reshape(table, {up}), axis + 1)
                                        : emit(Resample{axis + 1},
                                               {runs, table, builder.constant(DType::F32, {up, taps}, weights.data())});
  return slice(reshape(phases, with_size(padded.shape(), axis, windows.axes[axis].size * up)), axis, 0, to);
}

// Frames of `size` rows, a `hop` apart, are added into zeros. Its indices go frame by frame, or else row by row.
Tensor overlap_add(const Sampler& sampler, const Tensors& inputs) {
  const Dim rows = inputs[0].size(0), count = inputs[1].size(0), width = inputs[0].size(1);
  const std::vector<int64_t> lengths = sampler.lengths(floor_div(count, 16));
  const std::vector<int64_t> first = sampler.integers(1, lengths[0]);
  if (first.size() < 2 || inputs[0].builder().uniform_value(inputs[0]) != 0.0) return {};
  const auto run = std::ranges::adjacent_find(first, [&](int64_t a, int64_t b) { return b - a != first[1]; });
  if (run == first.end()) return {};
  const int64_t steady = run - first.begin() + 1;
  const bool by_frame = first[1] == 1 && floor_div(count, steady) * steady == count;
  const int64_t size = by_frame ? steady : std::ssize(first) / steady, hop = by_frame ? run[1] : first[1];
  const Dim frames = floor_div(count, size);
  if (hop < 1 || frames * size != count) return {};
  for (const int64_t length : lengths) {
    const std::vector<int64_t> indices = sampler.integers(1, length);
    const int64_t inner = by_frame ? size : std::ssize(indices) / size;
    for (int64_t i = 0; i < std::ssize(indices); ++i)
      if (indices[i] != (by_frame ? i / inner * hop + i % inner : i % inner * hop + i / inner)) return {};
  }

  const Tensor framed = by_frame ? reshape(inputs[2], {frames, size, width})
                                 : permute(reshape(inputs[2], {size, frames, width}), {1, 0, 2});
  const int64_t hops = ceil_div(size, hop);
  const Tensor whole = pad(framed, 1, 0, hops * hop - size);
  Tensor total;
  for (int64_t i = 0; i < hops; ++i) {
    const Tensor shifted = pad(slice(whole, 1, i * hop, hop), 0, i, hops - 1 - i);
    total = total ? total + shifted : shifted;
  }
  const Tensor signal = reshape(total, {total.size(0) * hop, width});
  return slice(pad(signal, 0, 0, max(rows - signal.size(0), 0)), 0, 0, rows);
}

}  // namespace

Tensor sample(const Function& function, ValueId value, const Dim& length, int64_t frames, Builder& builder) {
  std::map<ValueId, Tensor> copies;
  const std::function<Tensor(ValueId)> copy = [&](ValueId id) {
    if (copies.contains(id)) return copies[id];
    if (function.values[id].weight) return builder.weight(function.values[id].weight);
    const Node* node = function.producer(id);
    if (!node || !bodies_of(node->op).empty() || !node->op.binds().empty() || node->op.as<Random>()) return Tensor();
    Tensors inputs;
    for (const ValueId input : node->inputs)
      if (!inputs.emplace_back(copy(input))) return Tensor();
    const Tensors results = builder.add(substitute(node->op, at_length(length, frames)), inputs);
    for (size_t i = 0; i < results.size(); ++i) copies[node->outputs[i]] = results[i];
    return copies[id];
  };
  return copy(value);
}

Function spell_out_periods(const Function& function, const Dim& length) {
  return Rewriter(function).sweep({}, [&](Builder& builder, const Node& node, const Tensors& inputs) {
    const Sampler sampler(function, node, length);
    const auto is_time = [&](int input, int axis) { return mentions(inputs[input].size(axis), {length}); };
    const Gather* gathers = node.op.as<Gather>();
    const Resample* resamples = node.op.as<Resample>();
    Tensor spelled;
    if (resamples || (gathers && inputs[1].rank() == 1)) {
      const int axis = gathers ? gathers->axis : resamples->axis;
      if (is_time(0, axis) && is_time(1, 0)) spelled = periodic_resize(sampler, node.op, inputs, axis);
    } else if (const Scatter* scatter = node.op.as<Scatter>()) {
      if (scatter->combine == Opcode::Add && is_time(0, 0) && is_time(1, 0)) spelled = overlap_add(sampler, inputs);
    }
    return spelled ? Tensors{spelled} : builder.add(node.op, inputs);
  });
}

}  // namespace gmill::streaming
