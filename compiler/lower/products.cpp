#include "compiler/lower/products.hpp"

#include "compiler/lower/loop.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/search.hpp"
#include "compiler/lower/shaping.hpp"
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

Tensor determinant(Tensor x) {
  expect_rank_from(x, 2, "the input");
  Builder& builder = x.builder();
  const Dim side = builder.constraints().equal(x.size(-2), x.size(-1), "the number of rows");
  const Tensor matrices = merge_axes(cast(x, DType::F64), 0, x.rank() - 2);
  // Gaussian elimination with partial pivoting. A pivot's row is marked as used, in place of being moved.
  const auto eliminate = [&](Tensor count, const Tensors& state) -> Iteration {
    const Tensor rest = state[0], unused = state[1], product = state[2];
    const Tensor column = unsqueeze(gather(rest, count, 2), {2}), row = positions(count.builder(), side, 1, 3);
    const Tensor chosen = position_of_extreme(where(unused, abs(column), -1), 1, true, false),
                 here = equal(row, chosen);
    const Tensor pivot = sum(where(here, column, 0), {1}), pivot_row = sum(where(here, rest, 0), {1});
    const Tensor sign = reduce(Reduction::Product, where(both(unused, less(row, chosen)), -1, 1), {1});
    const Tensor factors = where(equal(pivot, 0), 0, column / pivot);
    return {{rest - factors * pivot_row, both(unused, invert(here)), product * pivot * cast(sign, DType::F64)}};
  };
  const Dim batch = matrices.size(0);
  const Tensors initial{matrices, full(builder, DType::Bool, {batch, side, 1}, 1),
                        full(builder, DType::F64, {batch, 1, 1}, 1)};
  return cast(reshape(loop(builder, side, initial, eliminate).carried[2], sizes_of(x, 0, x.rank() - 2)), x.dtype());
}

}  // namespace gmill::lower
