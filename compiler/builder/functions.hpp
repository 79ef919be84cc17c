// Questions about a whole function, and cutting pieces out of one.
#pragma once

#include <unordered_set>

#include "runtime/run/constants.hpp"

namespace gmill {

// Collects the symbols that sizes mention.
class SymbolSet {
 public:
  void add(const Dim& dim);
  // With those of its bodies.
  void add(const Op& op);
  void add(const Constraints& constraints);
  // Whether any of `symbols` has been met.
  bool meets(const Shape& symbols) const;

 private:
  std::unordered_set<Dim, DimHash> seen_;
};

// Whether a size or an operator has any of the symbols.
bool mentions(const Dim& dim, const Shape& symbols);
bool mentions(const Op& op, const Shape& symbols);

// The symbols that the function's own nodes bind in mid-run.
Shape bound_symbols(const Function& function);

// By value: how often nodes, outputs and updates name it.
std::vector<int> use_counts(const Function& function);

// Keeps the inputs, and whatever the outputs, updates and requirements need.
Function pruned(Function function);

// A function without inputs whose one output is the constant `value`. It takes time only for the nodes that it copies.
Function constant_expression(const Function& function, ValueId value);
// Computes a constant.
std::shared_ptr<const Weight> evaluate_constant(const Function& function, ValueId value);

}  // namespace gmill
