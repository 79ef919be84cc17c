// The one operator that only a stream runs. It is addressing alone: see runtime/streams/store.hpp.
#pragma once

#include "runtime/ir/op.hpp"

namespace gmill {

// (state, fresh) -> (joined, next). It joins the two along `axis`, and the next state is `size` frames of that, from
// `start` on. Nothing else may read the state, and `next` must be its output.
struct History {
  static constexpr std::string_view name = "History";
  int axis = 0;
  Dim start, size;

  void fields(auto&& f) { f("axis", axis), f("start", start), f("size", size); }
  Results infer(Types inputs, Constraints& constraints) const;
};

}  // namespace gmill
