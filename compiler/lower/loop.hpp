// Computations that repeat.
#pragma once

#include <functional>
#include <map>

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

struct Iteration {
  Tensors carried;  // For the next iteration. Their sizes may change, but not their ranks.
  Tensors emitted;  // The loop stacks each along a new first axis.
  Tensor proceed;   // Optional. False ends the loop.
  // For some of `emitted`, an axis whose size may vary. The loop may then give a stack of one: their concatenation.
  std::map<size_t, int> ragged_axes;
};

// `count` numbers the iteration. It and `carried` belong to the body's builder, which must capture what else it reads.
// It may be called several times, and only the last call's results are kept.
using LoopBody = std::function<Iteration(Tensor count, const Tensors& carried)>;

// Runs the body `limit` times, or fewer if its `proceed` says so.
Iteration loop(Builder& builder, const Dim& limit, Tensors initial, const LoopBody& body);

// The slice of an outer tensor's first axis that belongs to an iteration.
inline Tensor slice_for(Tensor count, Tensor x) { return gather(count.builder().capture(x), count, 0); }

}  // namespace gmill::lower
