// A size that names the one before it several times, layer after layer, would grow exponentially as an expression.
#pragma once

#include <unordered_map>

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

// For the tensors of one builder.
class SimpleSizes {
 public:
  // x, with each size that has grown too complicated replaced by a symbol that is bound to it in mid-run.
  Tensor operator()(Tensor x);

 private:
  std::unordered_map<Dim, Dim, DimHash> replacements_;
};

}  // namespace gmill::lower
