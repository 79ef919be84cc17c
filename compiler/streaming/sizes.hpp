// Replacing and adding the symbols in sizes.
#pragma once

#include <functional>

#include "compiler/builder/functions.hpp"

namespace gmill::streaming {

// Gives what stands for a symbol, which may be the symbol itself.
using Replacement = std::function<Dim(const Dim& symbol)>;

Dim substitute(const Dim& dim, const Replacement& replace);
Op substitute(const Op& op, const Replacement& replace);

// A symbol for a function that is already built, and whose own symbols count from 0.
class NewSymbols {
 public:
  Dim make(std::string name, Range range = any_size) {
    return Dim(std::make_shared<Symbol>(next_++, std::move(name), range));
  }

 private:
  int next_ = 1 << 30;
};

}  // namespace gmill::streaming
