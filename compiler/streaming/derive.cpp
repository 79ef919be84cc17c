#include "compiler/streaming/derive.hpp"

#include <algorithm>

#include "compiler/builder/functions.hpp"
#include "compiler/builder/producers.hpp"
#include "compiler/passes/rules.hpp"
#include "compiler/streaming/periodic.hpp"
#include "compiler/streaming/translation.hpp"
#include "runtime/ops/attention.hpp"
#include "runtime/ops/cumulative.hpp"
#include "runtime/ops/dims.hpp"
#include "runtime/ops/movement.hpp"
#include "runtime/ops/recurrent.hpp"

namespace gmill::streaming {
namespace {

constexpr const char* reads_everything = "it needs all of time at once";
constexpr const char* needs_length = "it depends on the length of the whole input";

Axes time_axes_of(const Shape& shape, const Dim& length) {
  Axes axes;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    if (mentions(shape[axis], {length})) axes.push_back(axis);
  return axes;
}

// The view that makes an input, if that only repeats a timeless tensor along time. It then suits any flow.
const Node* repeater(const Site& site, size_t input, const AxisRead& read) {
  const Node* maker = site.offline.producer(site.node.inputs[input]);
  if (!maker || !maker->op.as<View>() || read.kind != AxisRead::Pointwise) return nullptr;
  View view = *maker->op.as<View>();
  view.axes[read.axis].size = 0;
  const bool repeats = view.axes[read.axis].source < 0 && !mentions(view, {site.length});
  return repeats && std::holds_alternative<Tensor>(site.values[maker->inputs[0]]) ? maker : nullptr;
}

// For an operator whose frames each read just the same frame of its inputs.
std::vector<Translated> stream_frames(const Site& site, const AxisMap& reads) {
  std::vector<Flow> flows;
  std::vector<const Node*> repeaters;
  for (size_t i = 0; i < reads.size(); ++i) {
    if (repeaters.emplace_back(repeater(site, i, reads[i]))) continue;
    const Flow* flow = std::get_if<Flow>(&site.input(i));
    if (flow && (reads[i].kind != AxisRead::Pointwise || reads[i].axis != flow->axis))
      fail(GMILL_UNSUPPORTED, reads_everything);
    if (flow) flows.push_back(*flow);
  }
  for (size_t i = 0; i < reads.size() && flows.empty(); ++i)
    if (repeaters[i]) flows.push_back(site.plain_flow(i));
  if (flows.empty() || mentions(site.node.op, {site.length})) fail(GMILL_UNSUPPORTED, needs_length);
  Flow joint = slowest(site.step, flows);
  Tensors inputs;
  for (size_t i = 0; i < reads.size(); ++i) {
    if (repeaters[i]) {
      View view = *repeaters[i]->op.as<View>();
      view.axes[reads[i].axis].size = joint.outer * site.step.time.count(joint.clock) * joint.inner;
      inputs.push_back(emit(view, {std::get<Tensor>(site.values[repeaters[i]->inputs[0]])}));
    } else {
      const Flow* flow = std::get_if<Flow>(&site.input(i));
      inputs.push_back(flow ? site.step.delayed(*flow, joint.clock) : site.timeless(i));
    }
  }
  std::vector<Translated> results;
  for (const Tensor result : site.step.builder.add(site.node.op, inputs)) {
    joint.chunk = result;
    const Axes time_axes = time_axes_of(site.shape(site.node.outputs[results.size()]), site.length);
    if (time_axes.empty()) fail(GMILL_UNSUPPORTED, reads_everything);
    joint.axis = time_axes[0];
    results.emplace_back(site.step.add(joint));
  }
  return results;
}

// Null if the frames are independent.
auto* translator_for(const Site& site, const AxisMap& reads) {
  const Op& op = site.node.op;
  if (op.as<View>()) return stream_view;
  if (op.as<Reshape>()) return stream_reshape;
  if (op.as<Iota>()) return stream_iota;
  if (op.as<Concat>() && op.as<Concat>()->axis == site.axis) return stream_padding;
  if (op.as<Cumulative>() && op.as<Cumulative>()->axis == site.axis) return stream_cumulative;
  if (op.as<Recurrent>() && site.axis == 0) return stream_recurrent;
  if (!reads.empty() && reads[0].kind == AxisRead::Windowed) return stream_window;
  const bool runs_over_queries = op.as<Attention>() && site.axis + 2 == std::ssize(site.shape(site.node.outputs[0]));
  return runs_over_queries && std::holds_alternative<Flow>(site.input(1)) ? stream_attention : nullptr;
}

class Deriver {
 public:
  Deriver(const Function& offline, const Dim& length, Step& step)
      : offline_(offline), length_(length), step_(step), late_sizes_(bound_symbols(offline)) {}

  StreamForm run(const std::vector<int>& time_axes) {
    add_inputs(time_axes);
    for (const Node& node : offline_.nodes) add_node(node);
    std::vector<Timing> timings;
    for (const auto& [name, value] : offline_.outputs) {
      if (const Refusal* refusal = std::get_if<Refusal>(&values_[value]))
        fail(GMILL_UNSUPPORTED, "the output '", name, "' cannot stream, because of ", refusal->what());
      const Flow* flow = std::get_if<Flow>(&values_[value]);
      if (!flow) fail(GMILL_UNSUPPORTED, "the output '", name, "' cannot stream: it does not depend on the signal");
      if (!flow->is_plain()) {
        fail(GMILL_UNSUPPORTED, "the output '", name,
             "' cannot stream: it has no axis that is time alone, as when a reshape holds a fixed length");
      }
      step_.builder.output(name, flow->chunk);
      timings.push_back(step_.time.timing(flow->clock, flow->touched));
      timings.back().axis = flow->axis;
    }
    StreamForm form = step_.finish();
    form.time_axes = time_axes;
    form.timings = std::move(timings);
    return form;
  }

 private:
  void add_inputs(const std::vector<int>& time_axes) {
    values_.resize(offline_.values.size());
    const Timelines& time = step_.time;
    for (size_t i = 0; i < time_axes.size(); ++i) {
      const Input& input = offline_.inputs[i];
      TensorType type = offline_.type(input.value);
      if (time_axes[i] >= 0) type.shape[time_axes[i]] = time.chunk;
      const Tensor chunk = step_.builder.input(input.name, type);
      values_[input.value] = chunk;
      if (time_axes[i] >= 0) values_[input.value] = step_.add({chunk, time_axes[i], time.pushed, time.pushed});
    }
    for (size_t value = 0; value < values_.size(); ++value)
      if (const auto& weight = offline_.values[value].weight) values_[value] = step_.builder.weight(weight);
    for (const auto& [relation, left, right, subject] : offline_.constraints.requirements()) {
      const auto is_known = [&](const Dim& size) { return !mentions(size, {length_}) && !mentions(size, late_sizes_); };
      if (is_known(left) && is_known(right)) step_.builder.constraints().require(relation, left, right, subject);
    }
  }

  void add_node(const Node& node) {
    if (node.outputs.empty()) return;
    step_.builder.set_sources(node.sources);
    const std::string name = node.sources.empty() ? cat(node.op.name()) : cat("node '", node.sources.front(), "'");
    Refusal refusal{name, "only the end of the input decides its last state, so choose the other outputs"};
    std::vector<Translated> results;
    try {
      results = translate(node);
    } catch (const Refusal& earlier) {
      refusal = earlier;
    } catch (const Error& error) {
      if (error.status() != GMILL_UNSUPPORTED) throw;
      refusal = {name, error.what()};
    }
    results.resize(node.outputs.size(), refusal);
    for (size_t i = 0; i < results.size(); ++i) values_[node.outputs[i]] = std::move(results[i]);
  }

  std::vector<Translated> translate(const Node& node) {
    if (mentions(node.op, late_sizes_)) fail(GMILL_UNSUPPORTED, "its sizes depend on the data");
    const Axes axes = time_axes_of(offline_.type(node.outputs[0]).shape, length_);
    const Site site{step_, offline_, length_, values_, node, axes.empty() ? -1 : axes[0]};
    if (axes.size() == 1) {
      const AxisMap reads = node.op.reads(offline_.types(node.inputs), site.axis);
      const auto translator = translator_for(site, reads);
      return translator ? std::vector<Translated>{step_.add(translator(site))} : stream_frames(site, reads);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) site.input(i);
    if (axes.size() > 1) fail(GMILL_UNSUPPORTED, "it relates every frame to every other");
    if (node.op.as<View>() && std::holds_alternative<Flow>(site.input(0)))
      fail(GMILL_UNSUPPORTED, "it picks a few frames out of the whole input");
    if (node.op.as<Reshape>() && std::holds_alternative<Flow>(site.input(0)))
      fail(GMILL_UNSUPPORTED, "it reshapes to a fixed length, as in an export for one length of input");
    Tensors inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) inputs.push_back(site.timeless(i));
    if (mentions(node.op, {length_})) fail(GMILL_UNSUPPORTED, needs_length);
    const Tensors results = step_.builder.add(node.op, inputs);
    return {results.begin(), results.end()};
  }

  const Function& offline_;
  const Dim& length_;
  Step& step_;
  Shape late_sizes_;
  std::vector<Translated> values_;
};

}  // namespace

Dim Site::timeline(const Dim& size) const {
  return step.time.define(
      substitute(size, [&](const Dim& symbol) { return symbol == length ? step.time.pushed : symbol; }));
}

int64_t Site::fixed(const Dim& size, const char* what) const {
  const std::optional<int64_t> value = timeline(size).constant();
  if (!value) fail(GMILL_UNSUPPORTED, what, " depends on the length of the whole input");
  return *value;
}

const Translated& Site::input(size_t index) const {
  const Translated& value = values[node.inputs.at(index)];
  if (const Refusal* refusal = std::get_if<Refusal>(&value)) throw *refusal;
  return value;
}

const Flow& Site::plain_flow(size_t index) const {
  const Flow* flow = std::get_if<Flow>(&input(index));
  if (!flow || !flow->is_plain()) fail(GMILL_UNSUPPORTED, "it works along an axis that is not time alone");
  return *flow;
}

Tensor Site::timeless(size_t index) const {
  const Tensor* tensor = std::get_if<Tensor>(&input(index));
  if (!tensor) fail(GMILL_UNSUPPORTED, reads_everything);
  return *tensor;
}

Flow slowest(Step& step, const std::vector<Flow>& flows) {
  Flow joint = flows.at(0);
  for (const Flow& flow : flows) {
    if (step.time.rate(flow.clock) != step.time.rate(joint.clock) || flow.outer != joint.outer ||
        flow.inner != joint.inner)
      fail(GMILL_UNSUPPORTED, "its inputs go through time in different ways");
    joint.clock = step.time.define(min(joint.clock, flow.clock));
    joint.touched = joint.touched && flow.touched ? std::optional(max(*joint.touched, *flow.touched)) : std::nullopt;
  }
  return joint;
}

StreamForm derive_stream(Function offline, const std::vector<int>& time_axes) {
  const auto streamed = std::ranges::find_if(time_axes, [](int axis) { return axis >= 0; });
  const Dim length = offline.type(offline.inputs[streamed - time_axes.begin()].value).shape[*streamed];
  // Most other rules would rely on the input being long.
  constexpr Rule* preparation[] = {rules::drop_identity, rules::recognise_softmax, hide_wholly,
                                   rules::recognise_attention, rules::fold_padding};
  offline = spell_out_periods(rewrite(offline, preparation), length);

  NewSymbols symbols;
  Timelines timelines(symbols);
  Needs needs;
  StreamForm form;
  for (const bool is_rehearsal : {true, false}) {
    Step step(timelines, symbols, needs, is_rehearsal);
    form = Deriver(offline, length, step).run(time_axes);
  }
  timelines.describe(form);
  return form;
}

}  // namespace gmill::streaming
