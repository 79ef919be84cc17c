// Softmax and the normalisations.
#include "compiler/lower/norms.hpp"

#include <algorithm>

#include "compiler/lower/quantization.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"

namespace gmill::onnx {
namespace {

double epsilon(const Call& n) { return n.real("epsilon", 1e-5); }

// Before opset 13, a line takes in all the axes from the one that is named.
template <Tensor (*function)(Tensor, const Axes&)>
Tensor over_line(const Call& n) {
  if (n.opset() >= 13) return function(n[0], {n.axis(-1)});
  const int axis = n.axis(std::min(1, n[0].rank() - 1));
  return reshape(function(merge_axes(n[0], axis, n[0].rank()), {axis}), n[0].shape());
}

Tensor first_maximum(Tensor x, const Axes& axes) { return hardmax(x, axes[0]); }

Axes trailing_axes(const Call& n) { return axis_range(n.axis(-1), n[0].rank()); }

Values layer_normalization(const Call& n) {
  const Axes axes = trailing_axes(n);
  const Tensor y = cast(layer_norm(n[0], axes, epsilon(n), n[1], n.optional(2)), n[0].dtype());
  if (!n.wants(1) && !n.wants(2)) return {y};
  const DType stash = n.dtype("stash_type", DType::F32);
  const Tensor x = widen(n[0]);
  return {y, cast(mean(x, axes), stash), cast(1 / sqrt(variance(x, axes) + epsilon(n)), stash)};
}

Tensor rms_normalization(const Call& n) {
  return cast(rms_norm(n[0], trailing_axes(n), epsilon(n), n[1]), n[1].dtype());
}

Values batch_normalization(const Call& n) {
  if (!n.flag("training_mode")) return {batch_norm(n[0], epsilon(n), n[1], n[2], n[3], n[4])};
  const Axes axes = joined({0}, axis_range(2, n[0].rank()));
  const Tensor x = widen(n[0]), average = squeeze(mean(x, axes), axes), spread = squeeze(variance(x, axes), axes);
  const double momentum = n.real("momentum", 0.9);
  const auto running = [&](Tensor before, Tensor now) {
    return before * momentum + cast(now, before.dtype()) * (1 - momentum);
  };
  return {batch_norm(n[0], epsilon(n), n[1], n[2], average, spread), running(n[3], average), running(n[4], spread)};
}

Tensor group_normalization(const Call& n) {
  const int64_t groups = n.positive("num_groups");
  // Opset 18 has a scale and a bias for each group.
  const Dim copies = n.opset() < 21 && n[1].size(0) == groups ? floor_div(n[0].size(1), groups) : 1;
  return group_norm(n[0], groups, epsilon(n), repeat(n[1], 0, copies), repeat(n[2], 0, copies));
}

Tensor mean_variance_normalization(const Call& n) {
  Axes axes = resolve_axes(n.integers("axes", {0, 2, 3}), n[0].rank());
  if (axes.empty()) axes = axis_range(0, n[0].rank());
  std::ranges::sort(axes);
  const Tensor x = widen(n[0]);
  return cast((x - mean(x, axes)) / (sqrt(variance(x, axes)) + n.real("epsilon", 1e-9)), n[0].dtype());
}

Tensor local_response(const Call& n) {
  return local_response_norm(n[0], n.positive("size"), n.real("alpha", 1e-4), n.real("beta", 0.75), n.real("bias", 1));
}

// Its last output is the sum that it normalises.
template <bool centred>
Values skip_normalization(const Call& n) {
  const Tensor bias = n.optional(centred ? 4 : 3);
  const Tensor x = (bias ? widen(n[0]) + widen(bias) : widen(n[0])) + widen(n[1]);
  const Axes axes{x.rank() - 1};
  const double floor = n.real("epsilon", 1e-12);
  const Tensor y = centred ? layer_norm(x, axes, floor, n[2], n.optional(3)) : rms_norm(x, axes, floor, n[2]);
  const Tensor spread = centred ? variance(x, axes) : mean(x * x, axes);
  return {cast(y, n[0].dtype()), mean(x, axes), 1 / sqrt(spread + floor), cast(x, n[0].dtype())};
}

Tensor fused_group_norm(const Call& n) {
  expect_rank(n[0], 4, "the input");
  const int channels = n.flag("channels_last", true) ? 3 : 1;
  const Tensor y = group_norm(move_axis(n[0], channels, 1), n.positive("groups"), epsilon(n), n[1], n[2]);
  return move_axis(n.flag("activation") ? map(Opcode::Silu, {y}) : y, 1, channels);
}

// `read` gives the rows of a table, or all of a vector. The second output counts the tokens of each sequence.
Values embed_and_normalize(const Call& n, Tensor places, const std::function<Tensor(size_t input, Tensor rows)>& read) {
  expect_rank(n[0], 2, "the tokens");
  Tensor x = read(2, n[0]) + read(3, places ? places : iota(n.builder(), n[0].size(1)));
  if (n.optional(1)) x = x + read(4, n[1]);
  const Tensor y = layer_norm(x, {2}, n.real("epsilon", 1e-12), read(5, {}), read(6, {}));
  const Tensor counts = n.optional(7) ? squeeze(sum(cast(equal(n[7], 1), DType::I32), {1}), {1})
                                      : full(n.builder(), DType::I32, {n[0].size(0)}, 0);
  return {cast(y, x.dtype()), counts, x};
}

Tensor rows_of(Tensor x, Tensor rows) { return rows ? gather(x, rows, 0) : x; }

Values embed_layer_normalization(const Call& n) {
  return embed_and_normalize(n, n.optional(8), [&](size_t input, Tensor rows) { return rows_of(n[input], rows); });
}

Values quantized_embed_layer_normalization(const Call& n) {
  return embed_and_normalize(n, {}, [&](size_t input, Tensor rows) {
    return dequantize(rows_of(n[input], rows), {n[input + 6], n[input + 11]}, DType::F32);
  });
}

constexpr Operator table[] = {
    {"BatchNormalization", batch_normalization},
    {"GroupNormalization", group_normalization},
    {"Hardmax", over_line<first_maximum>},
    {"InstanceNormalization", [](const Call& n) { return instance_norm(n[0], epsilon(n), n[1], n[2]); }},
    {"LRN", local_response},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", over_line<log_softmax>},
    {"LpNormalization",
     [](const Call& n) { return lp_normalize(n[0], n.axis(-1), static_cast<double>(n.positive("p", 2))); }},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"RMSNormalization", rms_normalization},
    {"SimplifiedLayerNormalization", rms_normalization},  // ONNX Runtime puts this one in the standard domain.
    {"Softmax", over_line<softmax>},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization},
    {"com.microsoft.GroupNorm", fused_group_norm},
    {"com.microsoft.QEmbedLayerNormalization", quantized_embed_layer_normalization},
    {"com.microsoft.SkipLayerNormalization", skip_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization<false>},
};

}  // namespace

Operators norm_operators() { return table; }

}  // namespace gmill::onnx
