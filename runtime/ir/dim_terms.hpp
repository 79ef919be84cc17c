// The inside of a Dim, for the files that implement it.
#pragma once

#include <span>

#include "runtime/ir/dim.hpp"

namespace gmill {

// A factor that polynomial arithmetic cannot see into.
struct Atom {
  DimOp op = DimOp::Symbol;
  std::shared_ptr<Symbol> symbol;
  std::vector<Dim> operands;
  Range range;  // Unused for a symbol, whose range may still narrow.
  size_t hash = 0;
  int64_t weight = 1, depth = 0;  // The size and the height of its expression tree.
};

struct Term {
  int64_t coefficient = 1;
  std::vector<std::shared_ptr<const Atom>> atoms;  // Sorted.
};

struct Dim::Terms {
  std::vector<Term> terms;  // Sorted by degree, then by atoms. None is constant.
  size_t hash = 0;
  int64_t weight = 0, depth = 0;
};

struct DimAlgebra {
  static int64_t constant_term(const Dim& dim) { return dim.constant_; }
  static std::span<const Term> terms(const Dim& dim) {
    return dim.terms_ ? dim.terms_->terms : std::span<const Term>();
  }
  // Its terms, after its constant as a term without atoms.
  static std::vector<Term> all_terms(const Dim& dim);
  static int64_t weight(const Dim& dim) { return dim.terms_ ? dim.terms_->weight : 1; }
  // Null unless the size is exactly one atom.
  static const Atom* atom(const Dim& dim);

  static Dim sum(std::vector<Term> terms);
  static Dim opaque(DimOp op, std::vector<Dim> operands);
  static Dim from_atom(Atom atom);
};

std::strong_ordering order(const Atom& a, const Atom& b);
// Throws on overflow.
int64_t checked(DimOp op, int64_t a, int64_t b);

}  // namespace gmill
