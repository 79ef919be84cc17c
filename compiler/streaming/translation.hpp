// How each operator of an offline function is streamed. These throw, with a clause that says why, if it cannot be.
#pragma once

#include <variant>

#include "compiler/passes/rewriter.hpp"
#include "compiler/streaming/step.hpp"

namespace gmill::streaming {

// Why a value is not determined until the input ends. That matters only if an output needs it.
struct Refusal : std::runtime_error {
  Refusal(const std::string& node, const char* reason) : std::runtime_error(cat(node, ": ", reason)) {}
};

// What the step has for a value of the offline function. A plain tensor does not depend on time.
using Translated = std::variant<Tensor, Flow, Refusal>;

// One node of the offline function, and all that is known when its turn comes.
struct Site {
  Step& step;
  const Function& offline;
  const Dim& length;  // The symbol for the length of the whole input.
  const std::vector<Translated>& values;
  const Node& node;
  int axis;  // Of its first result: the one that runs along time.

  const Shape& shape(ValueId value) const { return offline.type(value).shape; }
  bool follows_length(const Dim& size) const { return mentions(size, {length}); }
  // What an offline size would be if the input ended now.
  Dim timeline(const Dim& size) const;
  // An offline size that must be the same however long the input is.
  int64_t fixed(const Dim& size, const char* what) const;

  // These pass on an input's refusal, by throwing it.
  const Translated& input(size_t index) const;
  const Flow& plain_flow(size_t index) const;
  Tensor timeless(size_t index) const;
};

// movement.cpp
Flow stream_view(const Site& site);
Flow stream_reshape(const Site& site);
Flow stream_padding(const Site& site);

// scans.cpp
Flow stream_window(const Site& site);
Flow stream_recurrent(const Site& site);
Flow stream_cumulative(const Site& site);
Flow stream_iota(const Site& site);

// attention.cpp
Flow stream_attention(const Site& site);
// Turns the low number that a mask puts in place of scores into minus infinity, so that attention is recognised.
Rule hide_wholly;

// Of several flows that are read together. It throws unless they run at one rate.
Flow slowest(Step& step, const std::vector<Flow>& flows);

}  // namespace gmill::streaming
