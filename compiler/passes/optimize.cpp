// The order of the passes, which docs/compiler.md explains.
#include "compiler/passes/passes.hpp"
#include "compiler/passes/rules.hpp"

namespace gmill {
namespace {

using namespace rules;

// These leave constant factors where the model has them, since moving one could hide the x of an activation.
constexpr Rule* tidying[] = {drop_identity,    expand_power,          split_multiply_add,    shorten_casts,
                             join_clamp,       recognise_mean,        centre_before_scaling, scale_after_dividing,
                             sink_view,        sink_view_past_reduce, drop_unread_parts,     flatten_concat,
                             scatter_as_concat};

constexpr Rule* recognition[] = {recognise_activation, recognise_norm, recognise_softmax, recognise_attention,
                                 gather_one_hot,       multiply_codes, pool_codes,        keep_codes};

constexpr Rule* selection[] = {reduce_whole_window, unroll_narrow_pool, unroll_short_sum, compute_only_taps,
                               drop_unread_parts};

constexpr Rule* folding[] = {
    drop_identity,     multiply_by_reciprocal, merge_factors,  absorb_scale_and_bias, merge_biases,
    fold_output_scale, fold_input_scale,       fold_padding,   fold_unfolding,        trim_taps,
    join_only_taps,    multiply_if_shallow,    map_the_table,  sink_view_to_fuse,     sink_reshape_to_fuse,
    drop_unread_parts, flatten_concat,         rearrange_parts};

constexpr Rule* transforms[] = {fold_symmetric_taps, transform_long_filter, drop_unread_parts, sink_view_to_fuse,
                                sink_reshape_to_fuse};
constexpr Rule* shrinking_transforms[] = {fold_symmetric_taps, drop_unread_parts, sink_view_to_fuse,
                                          sink_reshape_to_fuse};

constexpr Rule* elementwise_fusion[] = {fuse_bias, fuse_maps};
constexpr Rule* epilogue_fusion[] = {fuse_epilogue, contract_multiply_adds};

Function simplify(Function function, gmill_optimization preference) {
  function = rewrite_repeatedly(std::move(function), tidying);
  function = merge_recurrences(rewrite(function, recognition));
  function = rewrite_repeatedly(std::move(function), selection);
  function = rewrite_repeatedly(narrow(std::move(function)), folding);
  function = rewrite_repeatedly(std::move(function),
                                preference == GMILL_OPTIMIZE_SPEED ? Rules(transforms) : Rules(shrinking_transforms));
  function = rewrite(function, elementwise_fusion);
  function = rewrite(function, epilogue_fusion);
  return merge_siblings(std::move(function));
}

}  // namespace

Function optimize(Function function, const CompileOptions& options) {
  const gmill_optimization preference = options.optimization;
  if (preference != GMILL_OPTIMIZE_NONE) function = simplify(std::move(function), preference);
  for (Node& node : function.nodes)
    node.op = with_bodies(node.op, [&](Function body) { return optimize(std::move(body), options); });
  function = pack_weights(function, options);
  return fold_constants(std::move(function), preference);
}

}  // namespace gmill
