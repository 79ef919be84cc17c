// Slices, sliding windows, reshapes and padding along time.
#include "compiler/builder/movement.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/builder/producers.hpp"
#include "compiler/streaming/translation.hpp"
#include "runtime/ops/movement.hpp"

namespace gmill::streaming {
namespace {

// Only `start`, `axis` and the source that they belong to may follow the length of the input.
void expect_rest_fixed(const Site& site, View view, int source, int axis) {
  if (source >= 0) view.starts[source] = 0;
  view.axes[axis].size = 0;
  if (mentions(view, {site.length})) fail(GMILL_UNSUPPORTED, "what it reads depends on the length of the input");
}

// The frames that the axes of a view reach, as timelines that count from its start. `skipped` is left out.
std::pair<Dim, Dim> reach(const Site& site, const View& view, int source, int skipped = -1) {
  Dim lowest, highest;
  for (int axis = 0; axis < std::ssize(view.axes); ++axis) {
    if (axis == skipped || view.axes[axis].source != source) continue;
    const Dim last = max(site.timeline(view.axes[axis].size) - 1, 0);
    const int64_t step = site.fixed(view.axes[axis].step, "its step");
    (step < 0 ? lowest : highest) = (step < 0 ? lowest : highest) + last * step;
  }
  return {lowest, highest};
}

Flow repeat_along_time(const Site& site, View view) {
  const Tensor x = site.timeless(0);
  expect_rest_fixed(site, view, -1, site.axis);
  if (view.axes[site.axis].source >= 0) fail(GMILL_UNSUPPORTED, "it takes its frames from a table of limited length");
  const Dim clock = site.step.time.define(site.step.time.started * max(site.timeline(view.axes[site.axis].size), 0));
  view.axes[site.axis].size = site.step.time.count(clock);
  return {emit(view, {x}), site.axis, clock, clock};
}

// A part that is joined before or after a flow: a tensor that does not depend on time, or a view of one end of a flow.
struct Margin {
  View view;
  Tensor fill;
  const Flow* source = nullptr;
  Dim size;           // A timeline, like the next.
  Dim first;          // Where its view starts: after the start of the source, or before its end.
  Dim spare;          // The frames that the source has beyond those that it must have.
  int64_t reach = 0;  // The most that it must have.
};

Margin margin_of(const Site& site, size_t index, bool is_leading) {
  const ValueId part = site.node.inputs[index];
  const Dim& size = site.shape(part)[site.axis];
  Margin margin{.size = is_leading ? site.fixed(size, "its leading padding") : max(site.timeline(size), 0)};
  if (const Tensor* fixed = std::get_if<Tensor>(&site.values[part])) {
    margin.view = View::identity(site.shape(part));
    margin.fill = *fixed;
    return margin;
  }
  const Node* maker = site.offline.producer(part);
  if (!maker || !maker->op.as<View>() || site.step.time.rate(margin.size).gain != 0) {
    site.input(index);
    fail(GMILL_UNSUPPORTED, "it joins two sequences end to end");
  }
  const Site inner{site.step, site.offline, site.length, site.values, *maker, site.axis};
  margin.view = *maker->op.as<View>();
  if (std::holds_alternative<Tensor>(inner.input(0))) {
    expect_rest_fixed(site, margin.view, -1, site.axis);
    margin.fill = inner.timeless(0);
    return margin;
  }
  margin.source = &inner.plain_flow(0);
  const int source = margin.source->axis;
  expect_rest_fixed(site, margin.view, source, site.axis);
  const auto [lowest, highest] = reach(site, margin.view, source);
  const Dim& start = margin.view.starts[source];
  if (is_leading == site.follows_length(start))
    fail(GMILL_UNSUPPORTED,
         is_leading ? "it puts the end of the input at its start" : "it puts the start of the input at its end");
  margin.first = is_leading ? start.value() : max(site.timeline(site.shape(maker->inputs[0])[source] - start), 1);
  if (site.step.time.rate(margin.first).gain != 0) fail(GMILL_UNSUPPORTED, "it reads the middle of the input");
  const Dim needed = is_leading ? margin.first + highest + 1 : margin.first - lowest;
  margin.spare = margin.source->clock - needed;
  margin.reach = site.step.time.range(needed).max;
  return margin;
}

// All of a margin comes in the one call in which the clock `gate` turns from 0 to 1. In the others its view is empty,
// but still lies on real frames, since the optimiser may compute a repeated one even so.
Tensor emitted(Step& step, Margin margin, int axis, const Dim& gate, bool is_leading) {
  Timelines& time = step.time;
  margin.view.axes[axis].size = time.count(time.define(gate * margin.size));
  if (!margin.source) return emit(margin.view, {margin.fill});
  const Dim &clock = margin.source->clock, count = time.count(clock);
  const auto [frames, offset] = step.locate(*margin.source, clock - margin.reach);
  Dim& start = margin.view.starts[margin.source->axis];
  if (is_leading) {
    start = offset + time.per_call(min(time.before(time.define(max(margin.reach - clock, 0))), count)) + margin.first;
  } else {
    start = offset + margin.reach + count - time.per_call(time.after(time.define(margin.first)), margin.reach);
  }
  return emit(margin.view, {frames});
}

Dim product(const Shape& shape, size_t first, size_t last) {
  return element_count({shape.begin() + static_cast<int>(first), shape.begin() + static_cast<int>(last)});
}

Dim exact_quotient(const Dim& dividend, const Dim& divisor) {
  const Dim quotient = floor_div(dividend, divisor);
  if (quotient * divisor != dividend) fail(GMILL_UNSUPPORTED, "it mixes time with another axis");
  return quotient;
}

}  // namespace

Flow stream_view(const Site& site) {
  View view = *site.node.op.as<View>();
  if (std::holds_alternative<Tensor>(site.input(0))) return repeat_along_time(site, view);
  Flow flow = std::get<Flow>(site.input(0));
  expect_rest_fixed(site, view, flow.axis, site.axis);
  ViewAxis& along = view.axes[site.axis];
  const AxisRead read = view.reads(site.offline.types(site.node.inputs), site.axis)[0];
  if (read.kind == AxisRead::Pointwise && read.axis == flow.axis) {
    along.size = flow.chunk.size(flow.axis);
    return {emit(view, {flow.chunk}), site.axis, flow.clock, flow.touched, flow.outer, flow.inner};
  }

  flow = site.plain_flow(0);
  Timelines& time = site.step.time;
  if (along.source != flow.axis) fail(GMILL_UNSUPPORTED, "it spreads a few frames over all of time");
  const int64_t stride = site.fixed(along.step, "its step");
  if (stride <= 0) fail(GMILL_UNSUPPORTED, "it reverses time");
  const int64_t start = site.fixed(view.starts[flow.axis], "its start");
  const auto [lowest, highest] = reach(site, view, flow.axis, site.axis);
  const Dim readable = floor_div(flow.clock - start - highest - 1, stride) + 1;
  const Dim clock = time.define(time.started * max(min(readable, site.timeline(along.size)), 0));
  if (time.rate(clock * stride) != time.rate(flow.clock)) fail(GMILL_UNSUPPORTED, "it keeps only a share of the input");

  const auto [frames, offset] = site.step.locate(flow, clock * stride + start + lowest);
  view.starts[flow.axis] = offset - lowest;
  along.size = time.count(clock);
  if (flow.touched) flow.touched = ceil_div(*flow.touched - start - lowest, stride);
  return {emit(view, {frames}), site.axis, clock, flow.touched};
}

Flow stream_reshape(const Site& site) {
  if (std::holds_alternative<Tensor>(site.input(0)))
    fail(GMILL_UNSUPPORTED, "its shape depends on the length of the whole input");
  const Flow& flow = std::get<Flow>(site.input(0));
  const Shape &from = site.shape(site.node.inputs[0]), &to = site.shape(site.node.outputs[0]);
  const Dim outer = exact_quotient(product(from, 0, flow.axis) * flow.outer, product(to, 0, site.axis));
  const Dim width = flow.inner * product(from, flow.axis + 1, from.size());
  const Dim new_width = product(to, site.axis + 1, to.size());

  // The fewest frames that make a whole number of new ones.
  int64_t taken = 1, given = 1;
  Dim inner = 1;
  const int64_t common = std::gcd(width.typical(), new_width.typical());
  if (common > 0 && width * (new_width.typical() / common) == new_width * (width.typical() / common)) {
    taken = new_width.typical() / common;
    given = width.typical() / common;
  } else {
    inner = exact_quotient(width, new_width);
  }
  Timelines& time = site.step.time;
  const Dim groups = time.define(floor_div(flow.clock, taken)), count = time.count(groups);
  const Tensor whole = site.step.frames(flow, groups * taken, count * taken);
  const Tensor chunk = reshape(whole, with_size(to, site.axis, outer * count * given * inner));
  const auto touched = flow.touched ? std::optional(ceil_div(*flow.touched, Dim(taken)) * given) : std::nullopt;
  return {chunk, site.axis, groups * given, touched, outer, inner};
}

Flow stream_padding(const Site& site) {
  const std::vector<ValueId>& parts = site.node.inputs;
  const auto is_flow = [&](ValueId part) { return std::holds_alternative<Flow>(site.values[part]); };
  const auto middle = static_cast<size_t>(std::ranges::find_if(parts, is_flow) - parts.begin());
  if (middle == parts.size()) {
    for (size_t i = 0; i < parts.size(); ++i)
      if (site.follows_length(site.shape(parts[i])[site.axis])) site.input(i);
  }
  const Flow& flow = site.plain_flow(middle);
  Timelines& time = site.step.time;

  // Nothing comes until the leading margins can.
  std::vector<Margin> margins(parts.size());
  Dim begun = time.started, ended = time.flushing, leading;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i == middle) continue;
    const Margin& margin = margins[i] = margin_of(site, i, i < middle);
    Dim& gate = i < middle ? begun : ended;
    if (margin.source) gate = time.define(gate * is_less(-1, margin.spare));
    if (i < middle) leading = leading + margin.size;
  }
  const Dim passed = time.define(begun * flow.clock);
  Tensors chunks;
  Dim clock = passed;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Dim gate = i < middle ? begun : begun * ended;
    chunks.push_back(i == middle ? site.step.delayed(flow, passed)
                                 : emitted(site.step, margins[i], site.axis, gate, i < middle));
    clock = clock + time.define(gate * margins[i].size);
  }
  return {concat(chunks, site.axis), site.axis, clock,
          flow.touched ? std::optional(*flow.touched + leading) : std::nullopt};
}

}  // namespace gmill::streaming
