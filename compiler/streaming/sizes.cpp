#include "compiler/streaming/sizes.hpp"

namespace gmill::streaming {

Dim substitute(const Dim& dim, const Replacement& replace) {
  if (dim.is_constant()) return dim;
  if (dim.symbol()) return replace(dim);
  const auto [op, left, right] = dim.parts();
  return combine(op, substitute(left, replace), substitute(right, replace));
}

Op substitute(const Op& op, const Replacement& replace) {
  std::vector<Attribute> attributes = op.attributes();
  for (Attribute& attribute : attributes)
    for (Dim& dim : attribute.dims) dim = substitute(dim, replace);
  return op.with(attributes);
}

}  // namespace gmill::streaming
