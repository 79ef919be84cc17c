#include "compiler/lower/products.hpp"

#include "compiler/lower/reductions.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill::lower {
namespace {

Tensor multiply_matrices(Tensor a, Tensor b) {
  if (a.dtype() == DType::F32) return a.builder().add(MatMul{}, {a, b})[0];
  a.builder().constraints().equal(a.size(-1), b.size(-2), "the depth of the product");
  const Tensor terms = unsqueeze(a, {a.rank()}) * unsqueeze(b, {b.rank() - 2});
  const int depth = terms.rank() - 2;
  return squeeze(sum(terms, {depth}), {depth});
}

}  // namespace

Tensor matmul(Tensor a, Tensor b) {
  expect_rank_from(a, 1, "the left operand");
  expect_rank_from(b, 1, "the right operand");
  expect(a.dtype() == b.dtype(), "cannot multiply ", a.dtype(), " by ", b.dtype());
  const bool row = a.rank() == 1, column = b.rank() == 1;
  const Tensor product = multiply_matrices(widen(row ? unsqueeze(a, {0}) : a), widen(column ? unsqueeze(b, {1}) : b));
  Axes added;
  if (row) added.push_back(product.rank() - 2);
  if (column) added.push_back(product.rank() - 1);
  return cast(squeeze(product, added), a.dtype());
}

}  // namespace gmill::lower
