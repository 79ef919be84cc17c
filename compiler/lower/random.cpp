#include "compiler/lower/random.hpp"

#include <numbers>

#include "compiler/lower/norms.hpp"
#include "compiler/lower/reductions.hpp"
#include "runtime/ops/bits.hpp"

namespace gmill::lower {

Tensor uniform(Builder& builder, const Shape& shape, int64_t seed) { return builder.add(Random{shape, seed}, {})[0]; }

Tensor standard_normal(Builder& builder, const Shape& shape, int64_t seed) {
  // The Box-Muller transform.
  const Tensor pairs = uniform(builder, joined({2}, shape), seed);
  return sqrt(log(index(pairs, 0, 0)) * -2) * map(Opcode::Cos, {index(pairs, 0, 1) * (2 * std::numbers::pi)});
}

Tensor categorical(Tensor logits, const Dim& samples, int64_t seed) {
  expect_rank(logits, 2, "the log-probabilities");
  const Tensor shares = unsqueeze(cumulative(Reduction::Sum, softmax(cast(logits, DType::F32), {1}), 1), {1});
  const Tensor drawn =
      uniform(logits.builder(), {logits.size(0), samples, 1}, seed) * slice(shares, 2, logits.size(1) - 1, 1);
  return squeeze(sum(cast(less(shares, drawn), DType::I64), {2}), {2});
}

}  // namespace gmill::lower
