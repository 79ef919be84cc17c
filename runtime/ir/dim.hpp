// Symbolic sizes: polynomials over symbols and over the floor, min, max and broadcast of other sizes.
//
// The form is canonical enough that sizes derived along different routes compare equal. `==` is structural: false
// means "not proved equal". What cannot be proved becomes a run-time check (see Constraints).
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/types.hpp"

namespace gmill {

// Both ends are included. Arithmetic on ranges saturates, and the extreme values mean "no limit".
struct Range {
  static constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();
  int64_t min = -unlimited;
  int64_t max = unlimited;
};

// The default range of an axis.
inline constexpr Range any_size{0, std::numeric_limits<int32_t>::max()};

// A number that is bound by the shape of an input, or in mid-run by the data. Ids count from 0 within a graph.
struct Symbol {
  int id = 0;
  std::string name;
  Range range = any_size;  // Narrows as constraints are found, and is checked whenever the symbol is bound.
};

// Graph files store these values.
enum class DimOp : std::uint8_t { Constant, Symbol, Add, Mul, FloorDiv, Min, Max, Broadcast, Count };

class Dim {
 public:
  struct Parts;

  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor): numbers are sizes
  explicit Dim(std::shared_ptr<Symbol> symbol);

  bool is_constant() const { return !terms_; }
  std::optional<int64_t> constant() const { return terms_ ? std::nullopt : std::optional(constant_); }
  // Throws unless the size is constant.
  int64_t value() const;
  // Null unless the size is exactly one symbol.
  std::shared_ptr<Symbol> symbol() const;
  Range range() const;
  // A plausible value for cost models, with symbols taken to be moderately large.
  int64_t typical() const;
  size_t hash() const;
  // The outermost operation, for code that walks the expression.
  Parts parts() const;

  friend bool operator==(const Dim& a, const Dim& b) { return std::is_eq(order(a, b)); }
  // An arbitrary but repeatable order. To compare values, see proves_at_most.
  friend std::strong_ordering order(const Dim& a, const Dim& b);

 private:
  friend struct DimAlgebra;
  struct Terms;

  int64_t constant_ = 0;
  std::shared_ptr<const Terms> terms_;
};

struct Dim::Parts {
  DimOp op;
  Dim left, right;  // Unused for a constant or a symbol.
};

struct DimHash {
  size_t operator()(const Dim& dim) const { return dim.hash(); }
};

using Shape = std::vector<Dim>;

// These throw on overflow.
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim operator*(const Dim& a, const Dim& b);
// Division by zero gives zero.
Dim floor_div(const Dim& a, const Dim& b);
// For a positive divisor.
Dim ceil_div(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// Whichever is not 1. It assumes that they are compatible, which Constraints::broadcast also checks.
Dim broadcast(const Dim& a, const Dim& b);
Dim combine(DimOp op, const Dim& a, const Dim& b);

// Conditions are sizes of 0 or 1.
Dim is_less(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
Dim select(const Dim& condition, const Dim& then, const Dim& otherwise);

bool proves_at_most(const Dim& a, const Dim& b);
// Narrows the range of the only symbol in `dim`, if it can, given that `dim` is not negative.
void assume_non_negative(const Dim& dim);

Dim element_count(const Shape& shape);
bool is_static(const Shape& shape);
std::string to_string(const Dim& dim);

// The same operations on numbers, where nothing means overflow, and on ranges.
std::optional<int64_t> combine_numbers(DimOp op, int64_t a, int64_t b);
Range combine_ranges(DimOp op, Range a, Range b);

}  // namespace gmill
