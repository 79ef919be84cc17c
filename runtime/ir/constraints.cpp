#include "runtime/ir/constraints.hpp"

#include "runtime/error.hpp"

namespace gmill {
namespace {

bool proves_less(const Dim& a, const Dim& b) {
  return a.range().max < b.range().min || (!a.is_constant() && !b.is_constant() && (b - a).range().min > 0);
}

bool proves_unequal(const Dim& a, const Dim& b) { return proves_less(a, b) || proves_less(b, a); }

bool is_proved(Relation relation, const Dim& left, const Dim& right) {
  if (relation == Relation::AtMost) return proves_at_most(left, right);
  if (relation == Relation::AtLeast) return proves_at_most(right, left);
  return left == right || (relation == Relation::EqualOrOne && left == 1);
}

bool is_refuted(Relation relation, const Dim& left, const Dim& right) {
  if (relation == Relation::AtMost) return proves_less(right, left);
  if (relation == Relation::AtLeast) return proves_less(left, right);
  return proves_unequal(left, right) && (relation == Relation::Equal || proves_unequal(left, 1));
}

}  // namespace

bool holds(Relation relation, int64_t left, int64_t right) {
  if (relation == Relation::AtMost) return left <= right;
  if (relation == Relation::AtLeast) return left >= right;
  return left == right || (relation == Relation::EqualOrOne && left == 1);
}

std::string describe_failure(const Requirement& requirement, const Dim& left, const Dim& right) {
  constexpr const char* wording[] = {"", "at most ", "at least ", "1 or "};
  const std::string formula = requirement.left == left ? "" : cat(" (", requirement.left, ")");
  return cat(requirement.subject, formula, " is ", left, ", but must be ",
             wording[static_cast<int>(requirement.relation)], right);
}

void Constraints::require(Relation relation, const Dim& left, const Dim& right, std::string_view subject) {
  if (is_proved(relation, left, right)) return;
  const size_t hash = left.hash() * 31 + right.hash();
  for (auto [entry, end] = by_hash_.equal_range(hash); entry != end; ++entry) {
    const Requirement& known = requirements_[entry->second];
    if (known.relation == relation && known.left == left && known.right == right) return;
  }
  Requirement requirement{relation, left, right, std::string(subject)};
  if (is_refuted(relation, left, right)) fail(GMILL_INVALID_SHAPE, describe_failure(requirement, left, right));
  if (!node.empty()) requirement.subject += cat(" at node '", node, "'");
  by_hash_.emplace(hash, requirements_.size());
  requirements_.push_back(std::move(requirement));
  if (conditional || relation == Relation::EqualOrOne) return;
  if (relation != Relation::AtLeast) assume_non_negative(right - left);
  if (relation != Relation::AtMost) assume_non_negative(left - right);
}

void Constraints::at_most(const Dim& left, const Dim& right, std::string_view subject) {
  require(Relation::AtMost, left, right, subject);
}

void Constraints::at_least(const Dim& left, const Dim& right, std::string_view subject) {
  require(Relation::AtLeast, left, right, subject);
}

Dim Constraints::equal(const Dim& left, const Dim& right, std::string_view subject) {
  require(Relation::Equal, left, right, subject);
  return right.is_constant() ? right : left;
}

void Constraints::equal(const Shape& left, const Shape& right, std::string_view subject) {
  if (left.size() != right.size()) fail(GMILL_INVALID_SHAPE, subject, " is ", left, ", but must be ", right);
  for (size_t axis = 0; axis < left.size(); ++axis) {
    if (left[axis] != right[axis]) equal(left[axis], right[axis], cat("axis ", axis, " of ", subject));
  }
}

Shape Constraints::broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    result[result.size() - back] = gmill::broadcast(a[a.size() - back], b[b.size() - back]);
  }
  broadcasts_to(a, result, "an operand");
  broadcasts_to(b, result, "an operand");
  return result;
}

void Constraints::broadcasts_to(const Shape& from, const Shape& to, std::string_view subject) {
  if (from.size() > to.size()) fail(GMILL_INVALID_SHAPE, subject, " of shape ", from, " does not broadcast to ", to);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const Dim& target = to[to.size() - from.size() + axis];
    if (from[axis] == target || from[axis] == 1) continue;
    require(Relation::EqualOrOne, from[axis], target, cat("axis ", axis, " of ", subject));
  }
}

}  // namespace gmill
