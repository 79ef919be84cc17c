// What a function demands of its sizes. A demand that is provably false throws, one that is provably true is dropped,
// and the rest are checked whenever shapes are set.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/ir/dim.hpp"

namespace gmill {

// Graph files store these values.
enum class Relation : std::uint8_t { Equal, AtMost, AtLeast, EqualOrOne, Count };

struct Requirement {
  Relation relation;
  Dim left, right;
  std::string subject;  // A noun phrase for the left side, such as "the depth of the product at node 'fc1'".
};

bool holds(Relation relation, int64_t left, int64_t right);
std::string describe_failure(const Requirement& requirement, const Dim& left, const Dim& right);

class Constraints {
 public:
  // A body runs only sometimes, so what it demands says nothing about the symbols outside it.
  bool conditional = false;
  // The model's node that is being derived, for messages.
  std::string node;

  // For running a shape rule again, on operands that it has accepted: what it demands is then of no interest.
  static Constraints unheeded() {
    Constraints constraints;
    constraints.conditional = true;
    return constraints;
  }

  void require(Relation relation, const Dim& left, const Dim& right, std::string_view subject);
  void at_most(const Dim& left, const Dim& right, std::string_view subject);
  void at_least(const Dim& left, const Dim& right, std::string_view subject);
  // Returns the simpler of the two.
  Dim equal(const Dim& left, const Dim& right, std::string_view subject);
  void equal(const Shape& left, const Shape& right, std::string_view subject);
  // NumPy's rule: shapes align at their last axes.
  Shape broadcast(const Shape& a, const Shape& b);
  void broadcasts_to(const Shape& from, const Shape& to, std::string_view subject);

  const std::vector<Requirement>& requirements() const { return requirements_; }

 private:
  std::vector<Requirement> requirements_;
  std::unordered_multimap<size_t, size_t> by_hash_;
};

}  // namespace gmill
