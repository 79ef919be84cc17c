// Polynomials in canonical form.
#include <algorithm>
#include <bit>

#include "runtime/error.hpp"
#include "runtime/ir/dim_terms.hpp"

namespace gmill {
namespace {

// Far above what real models reach. They bound the work on any one size, and the stack that it takes.
constexpr int64_t max_weight = 1 << 16, max_depth = 128;

size_t mix(size_t hash, size_t value) { return std::rotl(hash ^ value, 27) * 0x9e3779b97f4a7c15U + 1; }

std::strong_ordering order_monomials(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() <=> b.atoms.size();
  return std::lexicographical_compare_three_way(a.atoms.begin(), a.atoms.end(), b.atoms.begin(), b.atoms.end(),
                                                [](const auto& x, const auto& y) { return order(*x, *y); });
}

void limit(int64_t weight, int64_t depth = 0) {
  if (weight > max_weight || depth > max_depth)
    fail(GMILL_UNSUPPORTED, "a size is too complicated an expression; fix the input shapes");
}

std::string to_string(const Atom& atom) {
  if (atom.symbol) return atom.symbol->name;
  if (atom.op == DimOp::FloorDiv) return cat("floor((", atom.operands[0], ")/", atom.operands[1], ")");
  const std::string list = gmill::to_string(atom.operands);
  const char* name = atom.op == DimOp::Min ? "min" : atom.op == DimOp::Max ? "max" : "broadcast";
  return cat(name, "(", list.substr(1, list.size() - 2), ")");
}

}  // namespace

std::strong_ordering order(const Atom& a, const Atom& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.op != b.op) return a.op <=> b.op;
  if (a.symbol) return a.symbol->id <=> b.symbol->id;
  if (a.hash != b.hash) return a.hash <=> b.hash;
  return std::lexicographical_compare_three_way(a.operands.begin(), a.operands.end(), b.operands.begin(),
                                                b.operands.end(),
                                                [](const Dim& x, const Dim& y) { return order(x, y); });
}

std::strong_ordering order(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const auto left = DimAlgebra::terms(a), right = DimAlgebra::terms(b);
  return std::lexicographical_compare_three_way(
      left.begin(), left.end(), right.begin(), right.end(), [](const Term& x, const Term& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient : order_monomials(x, y);
      });
}

int64_t checked(DimOp op, int64_t a, int64_t b) {
  const auto result = combine_numbers(op, a, b);
  if (!result) fail(GMILL_INVALID_SHAPE, "a size overflows 64 bits");
  return *result;
}

std::vector<Term> DimAlgebra::all_terms(const Dim& dim) {
  std::vector<Term> all;
  if (dim.constant_ != 0) all.push_back({dim.constant_, {}});
  all.insert(all.end(), terms(dim).begin(), terms(dim).end());
  return all;
}

const Atom* DimAlgebra::atom(const Dim& dim) {
  const auto all = terms(dim);
  const bool alone = dim.constant_ == 0 && all.size() == 1 && all[0].coefficient == 1 && all[0].atoms.size() == 1;
  return alone ? all[0].atoms[0].get() : nullptr;
}

Dim DimAlgebra::sum(std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return std::is_lt(order_monomials(a, b)); });
  Dim result;
  Dim::Terms merged;
  for (Term& term : terms) {
    if (term.atoms.empty()) {
      result.constant_ = checked(DimOp::Add, result.constant_, term.coefficient);
    } else if (!merged.terms.empty() && std::is_eq(order_monomials(merged.terms.back(), term))) {
      merged.terms.back().coefficient = checked(DimOp::Add, merged.terms.back().coefficient, term.coefficient);
    } else {
      merged.terms.push_back(std::move(term));
    }
  }
  std::erase_if(merged.terms, [](const Term& term) { return term.coefficient == 0; });
  for (const Term& term : merged.terms) {
    merged.hash = mix(merged.hash, term.coefficient);
    for (const auto& atom : term.atoms) {
      merged.hash = mix(merged.hash, atom->hash);
      merged.weight += atom->weight;
      merged.depth = std::max(merged.depth, atom->depth);
    }
  }
  limit(merged.weight, merged.depth);
  if (!merged.terms.empty()) result.terms_ = std::make_shared<Dim::Terms>(std::move(merged));
  return result;
}

Dim DimAlgebra::from_atom(Atom atom) { return sum({{1, {std::make_shared<const Atom>(std::move(atom))}}}); }

Dim DimAlgebra::opaque(DimOp op, std::vector<Dim> operands) {
  Atom atom{.op = op, .range = operands[0].range(), .hash = static_cast<size_t>(op)};
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i > 0) atom.range = combine_ranges(op, atom.range, operands[i].range());
    atom.hash = mix(atom.hash, operands[i].hash());
    atom.weight += weight(operands[i]);
    if (operands[i].terms_) atom.depth = std::max(atom.depth, operands[i].terms_->depth);
  }
  atom.depth += std::ssize(operands) - 1;  // Walking it takes one operand off at each level.
  if (atom.range.min == atom.range.max) return atom.range.min;
  atom.operands = std::move(operands);
  return from_atom(std::move(atom));
}

Dim::Dim(std::shared_ptr<Symbol> symbol) {
  const size_t hash = mix(0, symbol->id);
  *this = DimAlgebra::from_atom({.symbol = std::move(symbol), .hash = hash});
}

int64_t Dim::value() const {
  if (terms_) fail(GMILL_UNSUPPORTED, "the size ", *this, " must be fixed when the model is compiled");
  return constant_;
}

std::shared_ptr<Symbol> Dim::symbol() const {
  const Atom* atom = DimAlgebra::atom(*this);
  return atom ? atom->symbol : nullptr;
}

size_t Dim::hash() const { return mix(terms_ ? terms_->hash : 0, constant_); }

Dim::Parts Dim::parts() const {
  if (!terms_) return {DimOp::Constant};
  if (const Atom* atom = DimAlgebra::atom(*this)) {
    if (atom->symbol) return {DimOp::Symbol};
    const std::vector<Dim> others(atom->operands.begin(), atom->operands.end() - 1);
    return {atom->op, others.size() == 1 ? others[0] : DimAlgebra::opaque(atom->op, others), atom->operands.back()};
  }
  std::vector<Term> terms = DimAlgebra::all_terms(*this);
  if (terms.size() > 1) {
    const auto middle = terms.begin() + std::ssize(terms) / 2;
    return {DimOp::Add, DimAlgebra::sum({terms.begin(), middle}), DimAlgebra::sum({middle, terms.end()})};
  }
  auto& [coefficient, atoms] = terms[0];
  if (coefficient != 1) return {DimOp::Mul, DimAlgebra::sum({{1, atoms}}), coefficient};
  const auto middle = atoms.begin() + std::ssize(atoms) / 2;
  return {DimOp::Mul, DimAlgebra::sum({{1, {atoms.begin(), middle}}}), DimAlgebra::sum({{1, {middle, atoms.end()}}})};
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked(DimOp::Add, a.value(), b.value());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  std::vector<Term> terms = DimAlgebra::all_terms(a);
  for (Term& term : DimAlgebra::all_terms(b)) terms.push_back(std::move(term));
  return DimAlgebra::sum(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked(DimOp::Mul, a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  const std::vector<Term> left = DimAlgebra::all_terms(a), right = DimAlgebra::all_terms(b);
  limit(std::ssize(left) * DimAlgebra::weight(b) + std::ssize(right) * DimAlgebra::weight(a));
  std::vector<Term> products;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& product = products.emplace_back(checked(DimOp::Mul, x.coefficient, y.coefficient));
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(product.atoms),
                         [](const auto& p, const auto& q) { return std::is_lt(order(*p, *q)); });
    }
  }
  return DimAlgebra::sum(std::move(products));
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a == b ? 0 : a + -b; }

Dim element_count(const Shape& shape) {
  Dim count = 1;
  for (const Dim& size : shape) count = count * size;
  return count;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

std::string to_string(const Dim& dim) {
  std::string text;
  for (const Term& term : DimAlgebra::terms(dim)) {
    std::string product;
    for (const auto& atom : term.atoms) product += cat(product.empty() ? "" : "*", to_string(*atom));
    text += term.coefficient < 0 ? "-" : text.empty() ? "" : "+";
    const std::string magnitude = cat(term.coefficient).substr(term.coefficient < 0 ? 1 : 0);
    text += magnitude == "1" ? product : cat(magnitude, "*", product);
  }
  const int64_t constant = DimAlgebra::constant_term(dim);
  return text.empty() ? cat(constant) : constant == 0 ? text : cat(text, constant > 0 ? "+" : "", constant);
}

}  // namespace gmill
