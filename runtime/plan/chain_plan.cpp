#include "runtime/plan/chain_plan.hpp"

#include <algorithm>

#include "runtime/ops/coded.hpp"
#include "runtime/ops/conv_steps.hpp"
#include "runtime/ops/map.hpp"
#include "runtime/ops/pool.hpp"

namespace gmill {
namespace {

// A smaller tensor stays in cache as it is. The weights of a chain are all read again for each few lines.
constexpr int64_t least_link_bytes = 256 << 10, most_weight_bytes = 256 << 10, band_bytes = 64 << 10;

struct Candidate {
  Link link;
  double bytes, window_bytes, weight_bytes;  // For one image.
};

// Of the axes from `first` on. A size that is left open is taken to be large, since only then is a chain of use.
double likely_count(const Shape& shape, int first) {
  const double open_size = shape.size() == 3 ? 16384 : 128;
  double count = 1;
  for (const Dim& size : std::span(shape).subspan(first))
    count *= std::clamp(static_cast<double>(size.range().max), 1.0, size.is_constant() ? 0x1p62 : open_size);
  return count;
}

class Finder {
 public:
  explicit Finder(const PlacedFunction& placed) : placed_(placed), touches_(placed.buffers.size()) {
    for (const Task& task : placed.tasks) {
      for (const auto* values : {&task.node.inputs, &task.node.outputs})
        for (const ValueId value : *values) ++touches_[placed.placements[value].buffer];
    }
  }

  std::vector<ChainPlan> find() && {
    std::vector<Candidate> run;
    for (size_t task = 1; task <= placed_.tasks.size(); ++task) {
      if (const auto candidate = task < placed_.tasks.size() ? link_to(task) : std::nullopt) {
        run.push_back(*candidate);
      } else {
        split(task - 1 - run.size(), run);
        run.clear();
      }
    }
    return std::move(chains_);
  }

 private:
  const Shape& shape_of(ValueId value) const { return placed_.values[value].type.shape; }
  const Buffer& buffer_of(ValueId value) const { return placed_.buffers[placed_.placements[value].buffer]; }

  bool is_channels_last(ValueId value) const {
    const Shape& shape = shape_of(value);
    const Layout& layout = placed_.placements[value].layout;
    const int rank = static_cast<int>(shape.size());
    return rank > 2 && layout.offset == 0 && same_strides(shape, layout, dense(shape, with_inner(rank, {1})));
  }

  // Winograd's tiles do not come in lines.
  bool works_in_bands(const Node& node) const {
    if (const Conv* conv = node.op.as<Conv>()) {
      const Shape& weights = shape_of(node.inputs[1]);
      return !may_suit_winograd(*conv, {weights[1].value(), weights[2].value()}, weights[0].value());
    }
    if (const CodedConv* conv = node.op.as<CodedConv>())
      return std::ranges::all_of(conv->windows, [](const Window& window) { return window.size == 1; });
    return node.op.as<Pool>() || (node.op.as<Map>() && !node.op.as<Map>()->program.empty());
  }

  int64_t weight_bytes(const Node& node) const {
    int64_t bytes = 0;
    for (const ValueId value : node.inputs)
      bytes += buffer_of(value).kind == Buffer::Constant ? buffer_of(value).bytes.typical() : 0;
    return bytes;
  }

  std::optional<Candidate> link_to(size_t task) const {
    const Node &writer = placed_.tasks[task - 1].node, &reader = placed_.tasks[task].node;
    if (reader.inputs.empty() || writer.outputs.size() != 1 || reader.inputs[0] != writer.outputs[0]) return {};
    const ValueId value = reader.inputs[0];
    const Buffer& buffer = buffer_of(value);
    // A state's output may be the very memory of its input.
    const Buffer::Kind home = reader.outputs.empty() ? Buffer::Input : buffer_of(reader.outputs[0]).kind;
    if (home != Buffer::Workspace && (home != Buffer::Output || !placed_.states.empty())) return {};
    if (buffer.bytes.range().max < least_link_bytes || buffer.kind != Buffer::Workspace ||
        touches_[placed_.placements[value].buffer] != 2 || !works_in_bands(writer) || !works_in_bands(reader) ||
        !is_channels_last(value) || !is_channels_last(reader.outputs[0]) ||
        std::max(weight_bytes(writer), weight_bytes(reader)) > most_weight_bytes)
      return {};

    const Shape &shape = shape_of(value), &result = shape_of(reader.outputs[0]);
    int axis = 2;
    while (axis + 1 < std::ssize(shape) && shape[axis] == 1 && result[axis] == 1) ++axis;
    std::vector<TensorType> types;
    for (const ValueId input : reader.inputs) types.push_back(placed_.values[input].type);
    const AxisRead images = reader.op.reads(types, 0)[0], lines = reader.op.reads(types, axis)[0];
    const bool keeps_images = shape[0] == 1 ? result[0] == 1 : images.kind == AxisRead::Pointwise && images.axis == 0;
    if (shape.size() != result.size() || !keeps_images || lines.axis != axis ||
        (lines.kind != AxisRead::Pointwise && lines.kind != AxisRead::Windowed))
      return {};
    const Window window = lines.kind == AxisRead::Windowed ? lines.window : Window{};
    const double line_bytes =
        likely_count(shape, axis + 1) * static_cast<double>(shape[1].typical() * size_of(types[0].dtype));
    const double bytes = line_bytes * likely_count(shape, axis) / likely_count(shape, axis + 1);
    const double window_bytes = 2 * (static_cast<double>(window.span()) * line_bytes + band_bytes);
    if (bytes < least_link_bytes || window_bytes > bytes) return {};
    return Candidate{{axis, window}, bytes, window_bytes, static_cast<double>(weight_bytes(reader))};
  }

  // A run that does not fit is cut where that sends the least through memory.
  void split(size_t first, std::span<const Candidate> run) {
    if (run.empty()) return;
    double bytes = 0, windows = 0, weights = 0;
    for (const Candidate& each : run.first(std::min(run.size(), most_links)))
      bytes += each.bytes, windows += each.window_bytes, weights += each.weight_bytes;
    if (run.size() <= most_links && windows <= window_allowance(0) + bytes / 8 && weights <= most_weight_bytes) {
      ChainPlan& chain = chains_.emplace_back(first);
      for (const Candidate& each : run) chain.links.push_back(each.link);
      return;
    }
    const auto head = run.first(std::min(run.size(), most_links + 1));
    const auto cut = static_cast<size_t>(std::ranges::min_element(head, {}, &Candidate::bytes) - head.begin());
    split(first, run.first(cut));
    split(first + cut + 1, run.subspan(cut + 1));
  }

  const PlacedFunction& placed_;
  std::vector<int> touches_;
  std::vector<ChainPlan> chains_;
};

}  // namespace

std::vector<ChainPlan> find_chains(const PlacedFunction& placed) { return Finder(placed).find(); }

}  // namespace gmill
