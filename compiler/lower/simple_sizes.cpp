#include "compiler/lower/simple_sizes.hpp"

#include "runtime/ops/dims.hpp"

namespace gmill::lower {
namespace {

// Spends one of the budget on each mention of a symbol.
bool fits(const Dim& size, int& budget) {
  if (size.is_constant()) return true;
  if (size.symbol()) return --budget >= 0;
  const Dim::Parts parts = size.parts();
  return fits(parts.left, budget) && fits(parts.right, budget);
}

Dim replacement(Builder& builder, const Dim& size) {
  constexpr int most_mentions = 64;
  if (int budget = most_mentions; fits(size, budget)) return size;
  const Dim symbol = builder.symbol("derived size", {std::max<int64_t>(size.range().min, 0), size.range().max});
  builder.add(BindDims{{symbol}}, {size_as(builder, size)});
  return symbol;
}

}  // namespace

Tensor SimpleSizes::operator()(Tensor x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim size = x.size(axis);
    if (size.is_constant()) continue;
    if (!replacements_.contains(size)) replacements_.emplace(size, replacement(x.builder(), size));
    if (const Dim& simple = replacements_.at(size); simple != size) x = slice(x, axis, 0, simple);
  }
  return x;
}

}  // namespace gmill::lower
