// Ranking and selecting elements by their values. Positions are int64.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

struct Ranked {
  Tensor values, positions;
};

// The best come first, and ties go to the lower position.
Ranked top_k(Tensor x, int axis, const Dim& count, bool largest);
// Keeps the axis, with size 1.
Tensor position_of_extreme(Tensor x, int axis, bool largest, bool last);

// Where a boolean vector is true.
Tensor true_positions(Tensor mask);
// [rank, count]: the coordinates of places in the row-major order of `shape`.
Tensor unravel(Tensor places, const Shape& shape);
// The same for the elements of x that are not zero.
Tensor nonzero(Tensor x);

// The distinct slices along an axis.
struct Distinct {
  Tensor firsts;   // Where each first occurs.
  Tensor inverse;  // Which of them each slice is.
  Tensor counts;
};
// In lexical order, or else in the order of their first occurrence.
Distinct distinct_slices(Tensor x, int axis, bool sorted);

// [batch, classes, at most `limit`]: the boxes that non-maximum suppression keeps, and then -1. See Suppress.
Tensor best_boxes(Tensor boxes, Tensor scores, const Dim& limit, Tensor overlap, Tensor least_score);
// The same as [count, 3]: the batch, class and box of each.
Tensor suppress_overlaps(Tensor boxes, Tensor scores, const Dim& limit, Tensor overlap, Tensor least_score);

}  // namespace gmill::lower
