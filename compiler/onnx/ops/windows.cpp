// Convolutions and pools.
#include <algorithm>

#include "compiler/lower/convolution.hpp"
#include "compiler/lower/indexing.hpp"
#include "compiler/lower/pooling.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/onnx/operators.hpp"
#include "compiler/onnx/ops/named_activations.hpp"
#include "compiler/onnx/ops/windows.hpp"

namespace gmill::onnx {
namespace {

// An attribute with `count` numbers, none below `least`, which is also their default.
Integers per_axis(const Call& n, std::string_view name, size_t count, int64_t least) {
  Integers numbers = n.integers(name);
  if (numbers.empty()) numbers.assign(count, least);
  const auto is_valid = [&](int64_t number) { return least <= number && number <= any_size.max; };
  expect(numbers.size() == count && std::ranges::all_of(numbers, is_valid), "its ", name, " must be ", count,
         " numbers of at least ", least, ", not ", numbers);
  return numbers;
}

// Nothing unless the padding is automatic.
std::optional<ExtraPadding> same_padding(const Call& n) {
  return n.choice<std::optional<ExtraPadding>>("auto_pad", {{"NOTSET", {}},
                                                            {"", {}},
                                                            {"VALID", {}},
                                                            {"SAME_UPPER", ExtraPadding::After},
                                                            {"SAME_LOWER", ExtraPadding::Before}});
}

Shape spatial_sizes(Tensor x) { return sizes_of(x, 2, x.rank()); }

Shape kernel_shape(const Call& n, Tensor x) {
  expect_rank_from(x, 3, "the input");
  expect(n.has("kernel_shape"), "it lacks the attribute 'kernel_shape'");
  const Integers sizes = per_axis(n, "kernel_shape", x.rank() - 2, 1);
  return {sizes.begin(), sizes.end()};
}

Pooling read_pooling(const Call& n, Tensor x) {
  // Automatic padding sets the size of the output by itself.
  return {read_windows(n, spatial_sizes(x), kernel_shape(n, x)), n.flag("ceil_mode") && !same_padding(n)};
}

Tensor transposed_conv(const Call& n) {
  const size_t rank = spatial_rank(n[0]);
  std::vector<Window> windows = read_windows(n, spatial_sizes(n[0]), spatial_sizes(n[1]));
  const Integers extra = per_axis(n, "output_padding", rank, 0), wanted = n.integers("output_shape");
  expect(wanted.empty() || wanted.size() >= rank, "its output_shape ", wanted, " is too short");
  for (size_t i = 0; i < rank; ++i) {
    Window& window = windows[i];
    const Dim input = n[0].size(2 + static_cast<int>(i));
    if (!wanted.empty() || same_padding(n)) {
      const Dim output = wanted.empty() ? input * window.stride : wanted[wanted.size() - rank + i];
      const Dim total = (input - 1) * window.stride + window.span() + extra[i] - output;
      window = with_padding(window, max(total, 0), same_padding(n).value_or(ExtraPadding::Before));
      window.after = window.after + min(total, 0);
    }
    window.after = window.after - extra[i];
  }
  return conv_transpose(n[0], n[1], n.optional(2), windows, n.positive("group", 1));
}

// Each element's place among all of x's. Column-major order reverses the spatial axes.
Tensor flat_positions(Tensor x, bool column_major) {
  Axes order = axis_range(0, x.rank());
  if (column_major) std::reverse(order.begin() + 2, order.end());
  return permute(reshape(iota(x.builder(), element_count(x.shape())), sizes_of(x, order)), order);
}

Values maximum_pool(const Call& n) {
  const Pooling pooling = read_pooling(n, n[0]);
  if (!n.wants(1)) return {max_pool(n[0], pooling)};
  // Ties go to the first in row-major order, whichever order numbers them.
  Tensor places = max_pool_labels(n[0], flat_positions(n[0], false), pooling);
  if (n.flag("storage_order")) places = gather(merge_axes(flat_positions(n[0], true), 0, n[0].rank()), places, 0);
  return {max_pool(n[0], pooling), places};
}

Tensor max_unpool(const Call& n) {
  const Tensor x = n[0];
  Shape shape = sizes_of(x, 0, 2);
  for (const Window& window : read_pooling(n, x).windows) {
    shape.push_back(transposed_size(window, x.size(static_cast<int>(shape.size()))));
  }
  if (n.optional(2)) shape = to_sizes(n[2]);
  return reshape(scatter_at(full(n.builder(), x.dtype(), {element_count(shape)}, 0), {n[1]}, x, Combine::Replace),
                 shape);
}

Tensor col2im(const Call& n) {
  const Shape image = to_sizes(n[1]), taps = to_sizes(n[2]);
  expect(image.size() == taps.size(), "its image and its blocks must have as many axes as each other");
  return fold_patches(n[0], image, taps, read_windows(n, image, Shape(image.size(), 1)));
}

Values causal_conv(const Call& n) {
  for (const Tensor operand : {n[0], n[1]}) expect_rank(operand, 3, "each of the input and the weights");
  const Window window{.size = fixed_size(n[1].size(2), "the size of the kernel"),
                      .dilation = n.positive("dilation", 1)};
  const Tensor history = n.optional(3) ? concat({n[3], n[0]}, 2) : pad(n[0], 2, window.span() - 1, 0);
  Tensor y = conv(widen(history), n[1], n.optional(2), {window}, fixed_size(n[1].size(0), "the number of channels"));
  if (n.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) y = map(Opcode::Silu, {y});
  return {cast(y, n[0].dtype()), slice(history, 2, n[0].size(2), window.span() - 1)};
}

Tensor convolve(const Call& n, Tensor x, Tensor weights, Tensor bias) {
  return conv(x, weights, bias, convolution_windows(n, x, weights), n.positive("group", 1));
}

Tensor fused_conv(const Call& n) {
  Tensor y = convolve(n, n[0], n[1], n.optional(2));
  if (n.optional(3)) y = y + n[3];
  if (!n.has("activation")) return y;
  std::vector<float> parameters =
      n.has("activation_params") ? n.attribute("activation_params").floats : std::vector<float>();
  return take_activation(n.text("activation"), parameters, parameters)(y);
}

constexpr Operator table[] = {
    {"AveragePool", [](const Call& n) { return average_windows(n, n[0]); }},
    {"CausalConvWithState", causal_conv},
    {"Col2Im", col2im},
    {"Conv", [](const Call& n) { return convolve(n, n[0], n[1], n.optional(2)); }},
    {"ConvTranspose", transposed_conv},
    {"LpPool",
     [](const Call& n) { return lp_pool(n[0], read_pooling(n, n[0]), static_cast<double>(n.positive("p", 2))); }},
    {"MaxPool", maximum_pool},
    {"MaxUnpool", max_unpool},
    {"com.microsoft.FusedConv", fused_conv},
};

}  // namespace

std::vector<Window> read_windows(const Call& n, const Shape& spatial, const Shape& taps) {
  const size_t rank = spatial.size();
  expect(taps.size() == rank, "a kernel of shape ", taps, " does not suit ", rank, " spatial axes");
  const Integers strides = per_axis(n, "strides", rank, 1), dilations = per_axis(n, "dilations", rank, 1);
  const Integers pads = n.text("auto_pad", "") == "VALID" ? Integers(2 * rank) : per_axis(n, "pads", 2 * rank, 0);
  const std::optional<ExtraPadding> same = same_padding(n);
  std::vector<Window> windows;
  for (size_t i = 0; i < rank; ++i) {
    const Window window{fixed_size(taps[i], "the size of the kernel"), strides[i], dilations[i], pads[i],
                        pads[rank + i]};
    windows.push_back(same ? with_same_padding(window, spatial[i], *same) : window);
  }
  return windows;
}

std::vector<Window> convolution_windows(const Call& n, Tensor x, Tensor weights) {
  expect_rank(weights, spatial_rank(x) + 2, "the weights");
  return read_windows(n, spatial_sizes(x), spatial_sizes(weights));
}

Tensor average_windows(const Call& n, Tensor x) {
  return average_pool(x, read_pooling(n, x), n.flag("count_include_pad"));
}

Operators window_operators() { return table; }

}  // namespace gmill::onnx
