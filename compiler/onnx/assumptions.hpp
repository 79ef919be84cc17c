// Ranks are fixed at compile time, so an If whose branches give different ranks must be taken to go one way. Which way
// works shows only further on, so importing tries each in turn. Graphs check what was assumed when they run.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "runtime/ir/dim.hpp"

namespace gmill::onnx {

class Assumptions {
 public:
  // Calls `attempt` with other assumptions until it succeeds. If it never does, this throws its first error.
  static void search(const std::function<void(Assumptions&)>& attempt);

  // Whether to take `condition` as true in this attempt.
  bool choose(const Dim& condition);

 private:
  bool advance();

  std::vector<bool> plan_;  // The answers to the first questions. Later ones get true.
  std::vector<std::pair<Dim, bool>> made_;
};

}  // namespace gmill::onnx
