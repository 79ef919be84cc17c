// Rearrangements that take more than one step, or that resolve the shorthands which model formats share.
#pragma once

#include "compiler/lower/vocabulary.hpp"

namespace gmill::lower {

Tensor swap_axes(Tensor x, int a, int b);
// Swaps the last two axes, if it is asked to and there are two.
Tensor transposed_if(bool asked, Tensor x);
Tensor move_axis(Tensor x, int from, int to);
// Turns `axis` into two, of which the first has size `outer`.
Tensor split_axis(Tensor x, int axis, const Dim& outer);
// Turns the axes from `first` up to `last` into one.
Tensor merge_axes(Tensor x, int first, int last);
// Merges the axes before `axis`, and those from it on.
Tensor as_matrix(Tensor x, int axis);
// Adds leading axes of size 1.
Tensor with_rank(Tensor x, int rank);
// One size may be -1, for whatever the others leave.
Tensor reshape_inferring(Tensor x, Shape shape);

// Negative bounds count from the end, and those out of range are clamped. They must lie within the range of int32,
// whose extremes always stand for the ends of the axis.
Tensor slice_between(Tensor x, int axis, const Dim& start, const Dim& end, const Dim& step = 1);
// x with `update` in place of the box that begins at `starts`.
Tensor assign(Tensor x, const Shape& starts, Tensor update);
Tensors split(Tensor x, int axis, const Shape& sizes);
Tensor stack(const Tensors& parts, int axis);
// Takes a position from each part in turn.
Tensor interleave(const Tensors& parts, int axis);
// The whole axis, `count` times over.
Tensor tile(Tensor x, int axis, const Dim& count);
// Each element, `count` times over.
Tensor repeat(Tensor x, int axis, const Dim& count);
// Pads with zeros to a multiple of `length`, and turns `axis` into [runs, length].
Tensor split_into_runs(Tensor x, int axis, const Dim& length);

// The axes from `first` on count the windows' positions, and one new last axis for each walks its taps.
// x is already padded.
Tensor sliding_windows(Tensor x, int first, const std::vector<Window>& windows);

// Turns `axis` into [frames, length], with frames that start `step` apart.
Tensor overlapping_frames(Tensor x, int axis, const Dim& length, const Dim& step);

// Whether the channel index runs through the channels within each position of a block, or the reverse.
enum class BlockOrder : std::uint8_t { ChannelsInner, ChannelsOuter };
Tensor depth_to_space(Tensor x, int64_t block, BlockOrder order);
Tensor space_to_depth(Tensor x, int64_t block, BlockOrder order);

}  // namespace gmill::lower
