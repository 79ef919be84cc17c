#include "compiler/onnx/assumptions.hpp"

#include <exception>

#include "runtime/error.hpp"

namespace gmill::onnx {

void Assumptions::search(const std::function<void(Assumptions&)>& attempt) {
  constexpr int max_attempts = 32;
  Assumptions assumptions;
  std::exception_ptr first_error;
  for (int attempts = 1;; ++attempts) {
    try {
      attempt(assumptions);
      return;
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
    if (attempts == max_attempts || !assumptions.advance()) std::rethrow_exception(first_error);
  }
}

bool Assumptions::choose(const Dim& condition) {
  for (const auto& [earlier, answer] : made_) {
    if (earlier == condition) return answer;
  }
  return made_.emplace_back(condition, made_.size() >= plan_.size() || plan_[made_.size()]).second;
}

// Reverses the last answer that was true.
bool Assumptions::advance() {
  while (!made_.empty() && !made_.back().second) made_.pop_back();
  if (made_.empty()) return false;
  plan_.clear();
  for (const auto& [condition, answer] : made_) plan_.push_back(answer);
  plan_.back() = false;
  made_.clear();
  return true;
}

}  // namespace gmill::onnx
