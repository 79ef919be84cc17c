// Reductions of every element type. Each result keeps the reduced axes, with size 1. Axes are in increasing order.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

using Reducer = Tensor (*)(Tensor x, const Axes& axes);

Tensor reduce(Reduction reduction, Tensor x, const Axes& axes);
inline Tensor sum(Tensor x, const Axes& axes) { return reduce(Reduction::Sum, x, axes); }
inline Tensor mean(Tensor x, const Axes& axes) { return reduce(Reduction::Mean, x, axes); }
inline Tensor product_over(Tensor x, const Axes& axes) { return reduce(Reduction::Product, x, axes); }
inline Tensor min_over(Tensor x, const Axes& axes) { return reduce(Reduction::Min, x, axes); }
inline Tensor max_over(Tensor x, const Axes& axes) { return reduce(Reduction::Max, x, axes); }

Tensor sum_of_squares(Tensor x, const Axes& axes);
Tensor lp_norm(Tensor x, const Axes& axes, double p);
inline Tensor l1_norm(Tensor x, const Axes& axes) { return lp_norm(x, axes, 1); }
inline Tensor l2_norm(Tensor x, const Axes& axes) { return lp_norm(x, axes, 2); }
Tensor log_sum(Tensor x, const Axes& axes);
Tensor log_sum_exp(Tensor x, const Axes& axes);
// Of a population, and in x's own type.
Tensor variance(Tensor x, const Axes& axes);

// These keep x's shape. `reduction` is Sum or Product. An exclusive result leaves out its own position, and a
// reverse one starts from the end.
Tensor cumulative(Reduction reduction, Tensor x, int axis, bool exclusive = false, bool reverse = false);
Tensor cumulative_log_sum_exp(Tensor x, int axis);

// x in a type that Reduce and Scatter can combine, and back. `ordered` says that values will be compared, not added.
Tensor to_accumulator(Tensor x, bool ordered);
Tensor from_accumulator(Tensor x, DType dtype, bool ordered);

}  // namespace gmill::lower
