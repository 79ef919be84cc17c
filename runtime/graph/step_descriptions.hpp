// Tells a caller about the steps of a context or a stream.
#pragma once

#include <unordered_set>

#include "runtime/run/executor.hpp"

namespace gmill {

class StepDescriptions {
 public:
  gmill_step describe(const Schedule& schedule, const Executor& executor, size_t index);

 private:
  std::unordered_set<std::string> texts_;  // What descriptions point to.
};

}  // namespace gmill
