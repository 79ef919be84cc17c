// Convolutions, pools, products, normalisations and attention.
#include "compiler/coreml/ops/operations.hpp"
#include "compiler/lower/attention.hpp"
#include "compiler/lower/convolution.hpp"
#include "compiler/lower/norms.hpp"
#include "compiler/lower/pooling.hpp"
#include "compiler/lower/products.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::ops {
namespace {

// Nothing unless the padding is automatic.
std::optional<ExtraPadding> same_padding(const Call& n) {
  return n.choice<std::optional<ExtraPadding>>(
      "pad_type", {{"valid", {}}, {"custom", {}}, {"same", ExtraPadding::After}, {"same_lower", ExtraPadding::Before}});
}

std::vector<Window> read_windows(const Call& n, const Integers& taps) {
  const int count = static_cast<int>(taps.size());
  const Integers strides = n.integers("strides", count, 1), dilations = n.integers("dilations", count, 1);
  const Integers pads =
      n.text("pad_type", "") == "custom" ? n.integers("pad", 2 * count, 0) : Integers(2 * taps.size());
  const std::optional<ExtraPadding> same = same_padding(n);
  std::vector<Window> windows;
  for (int i = 0; i < count; ++i) {
    const Window window{taps[i], strides[i], dilations[i], pads[2UL * i], pads[2UL * i + 1]};
    windows.push_back(same ? with_same_padding(window, n.x().size(2 + i), *same) : window);
  }
  return windows;
}

std::vector<Window> filter_windows(const Call& n) {
  expect_rank(n["weight"], spatial_rank(n.x()) + 2, "the weights");
  Integers taps;
  for (const Dim& size : sizes_of(n["weight"], 2, n.x().rank()))
    taps.push_back(fixed_size(size, "the size of the kernel"));
  return read_windows(n, taps);
}

Tensor convolve(const Call& n) {
  return conv(n.x(), n["weight"], n.optional("bias"), filter_windows(n), n.positive("groups", 1));
}

Tensor transposed_conv(const Call& n) {
  const Tensor x = n.x();
  std::vector<Window> windows = filter_windows(n);
  const std::optional<Integers>& declared = n.value("x").declared;
  const std::optional<ExtraPadding> same = same_padding(n);
  for (int axis = 2; axis < x.rank(); ++axis) {
    Window& window = windows[axis - 2];
    // The output_shape goes with the size that the model was converted for. The margins that it implies suit any.
    const bool is_declared = declared && std::ssize(*declared) == x.rank() && (*declared)[axis] != open_size;
    const Dim input = is_declared ? (*declared)[axis] : x.size(axis);
    const Dim output = n.has("output_shape") ? n.integers("output_shape", x.rank(), 0)[axis]
                       : same                ? input * window.stride
                                             : transposed_size(window, input);
    const Dim cropped = (input - 1) * window.stride + window.span() - output;
    if (same) window = with_padding(window, max(cropped, 0), *same);
    window.after = cropped - window.before;
  }
  return conv_transpose(x, n["weight"], n.optional("bias"), windows, n.positive("groups", 1));
}

Pooling read_pooling(const Call& n) {
  expect(n.has("kernel_sizes"), "it lacks the parameter 'kernel_sizes'");
  return {read_windows(n, n.integers("kernel_sizes", spatial_rank(n.x()), 1)), n.flag("ceil_mode") && !same_padding(n)};
}

Tensor linear(const Call& n) {
  const DType dtype = n.x().dtype();
  const Tensor product = matmul(n.x(), transposed_if(true, cast(n["weight"], dtype)));
  return n.has("bias") ? product + cast(n["bias"], dtype) : product;
}

Tensor multiply(const Call& n) {
  const DType dtype = is_float(n["y"].dtype()) ? n["y"].dtype() : n.x().dtype();
  return matmul(transposed_if(n.flag("transpose_x"), cast(n.x(), dtype)),
                transposed_if(n.flag("transpose_y"), cast(n["y"], dtype)));
}

Tensor contract(const Call& n) {
  n.text("equation");  // It checks that there is one. Its letters keep their case.
  return einsum(n.value("equation").strings[0], n.tensors("values"));
}

Tensor gamma(const Call& n) { return n.has("gamma") ? n["gamma"] : n.builder().scalar(DType::F32, 1); }
Tensor beta(const Call& n) { return n.has("beta") ? n["beta"] : n.builder().scalar(DType::F32, 0); }
double epsilon(const Call& n) { return n.real("epsilon", 1e-5); }

Tensor normalize_layer(const Call& n) {
  const Tensor x = n.x();
  const Axes axes = n.axes(x.rank());
  expect(!axes.empty(), "it has no axes");
  Shape shape(x.rank() - axes[0], 1);
  for (const int axis : axes) shape[axis - axes[0]] = x.size(axis);
  const auto spread = [&](const char* name) { return n.has(name) ? reshape(n[name], shape) : Tensor(); };
  return layer_norm(x, axes, epsilon(n), spread("gamma"), spread("beta"));
}

Tensor normalize_length(const Call& n) {
  const Tensor x = n.x();
  expect_rank_from(x, 3, "the input");
  return l2_normalize(x, axis_range(x.rank() - 3, x.rank()), n.real("epsilon", 1e-6));
}

Tensor normalize_locally(const Call& n) {
  return local_response_norm(n.x(), n.positive("size"), n.real("alpha", 1e-4), n.real("beta", 0.75), n.real("k", 1));
}

Tensor attend(const Call& n) {
  const Tensor q = n["query"];
  expect_rank_from(q, 3, "the queries");
  const int outer = q.rank() - 3;
  // The axes ahead of the heads become one batch.
  const auto in_heads = [&](Tensor x) {
    x = with_rank(x, q.rank());
    if (outer > 1) x = broadcast_to(x, joined(sizes_of(q, 0, outer), sizes_of(x, outer, x.rank())));
    return merge_axes(x, 0, outer);
  };
  AttentionOptions options;
  if (const Tensor mask = n.optional("attn_mask"))
    options.mask = in_heads(mask.dtype() == DType::Bool ? restrict_mask({}, mask, DType::F32) : mask);
  const Tensor y = attention(in_heads(q), in_heads(n["key"]), in_heads(n["value"]), options);
  return outer == 1 ? y : reshape(y, joined(sizes_of(q, 0, outer), sizes_of(y, 1, 4)));
}

constexpr Operation table[] = {
    {"avg_pool",
     [](const Call& n) { return average_pool(n.x(), read_pooling(n), !n.flag("exclude_padding_from_average")); }},
    {"batch_norm",
     [](const Call& n) { return batch_norm(n.x(), epsilon(n), gamma(n), beta(n), n["mean"], n["variance"]); }},
    {"conv", convolve},
    {"conv_transpose", transposed_conv},
    {"einsum", contract},
    {"instance_norm", [](const Call& n) { return instance_norm(n.x(), epsilon(n), gamma(n), beta(n)); }},
    {"l2_norm", normalize_length},
    {"l2_pool", [](const Call& n) { return lp_pool(n.x(), read_pooling(n), 2); }},
    {"layer_norm", normalize_layer},
    {"linear", linear},
    {"local_response_norm", normalize_locally},
    {"matmul", multiply},
    {"max_pool", [](const Call& n) { return max_pool(n.x(), read_pooling(n)); }},
    {"scaled_dot_product_attention", attend},
    {"softmax", [](const Call& n) { return softmax(n.x(), {n.axis(n.x().rank(), -1)}); }},
};

}  // namespace

Operations layer_operations() { return table; }

}  // namespace gmill::coreml::ops
