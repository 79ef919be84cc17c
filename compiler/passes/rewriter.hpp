// A pass copies a function, node by node, through a fresh builder. Rules then offer something better for each copy.
//
// A rule never changes a node. It returns another tensor with the same elements, and whatever else needed the old
// nodes keeps them. So a rule cannot break a result that lies inside its pattern, and use counts only decide profit.
#pragma once

#include <functional>
#include <span>

#include "compiler/builder/builder.hpp"

namespace gmill {

class Rewriter;

// Gives a replacement for y, which a node makes, or else an absent tensor.
using Rule = Tensor(const Rewriter& rewriter, Tensor y);
using Rules = std::span<Rule* const>;

class Rewriter {
 public:
  // Adds the copy of a node, given the copies of its inputs.
  using Translation = std::function<Tensors(Builder& builder, const Node& node, const Tensors& inputs)>;

  explicit Rewriter(const Function& function);

  // Call it once. Constants are all copied first, so a translation may look ahead to them.
  Function sweep(Rules rules, const Translation& translate = {});
  // Whether any rule has applied.
  bool changed() const { return changed_; }

  Tensor copy_of(ValueId original) const { return copies_[original]; }
  // How often x is read: by the copies so far that are still needed, and by all that is yet to be copied.
  int uses(Tensor x) const;
  bool is_single_use(Tensor x) const { return uses(x) <= 1; }
  // False where the last bit of the result at hand could show, because it goes on to be rounded or compared.
  bool may_round() const { return may_round_; }

 private:
  void copy(const Node& node, Rules rules, const Translation& translate);
  Tensor improve(Tensor y, int uses, Rules rules);
  void count(ValueId value, int change);
  void pass_on_sources();

  const Function& original_;
  const std::vector<int> original_uses_;
  const std::vector<bool> constant_, exact_;

  Builder builder_;
  Tensors copies_;
  std::vector<int> uses_;
  std::vector<int> born_, died_;  // Nodes that have become needed, or ceased to be.
  bool may_round_ = false, changed_ = false;
};

Function rewrite(const Function& function, Rules rules);
// Sweeps again while rules apply, since the inner nodes of a replacement wait for the next sweep.
Function rewrite_repeatedly(Function function, Rules rules);

// View, Reshape or Concat.
bool is_movement(const Op& op);

}  // namespace gmill
