// Convolution, pooling, padding and resizing.
#include "compiler/coreml/network/call.hpp"
#include "compiler/lower/boxes.hpp"
#include "compiler/lower/convolution.hpp"
#include "compiler/lower/pooling.hpp"
#include "compiler/lower/reductions.hpp"
#include "compiler/lower/resize.hpp"
#include "compiler/lower/shaping.hpp"

namespace gmill::coreml::layers {
namespace {

// The windows of a layer, with the padding that is given by amount.
struct Sliding {
  std::vector<Window> windows;
  std::optional<ExtraPadding> same;

  void check() const {
    for (const Window& window : windows) {
      for (const int64_t number : {window.size, window.stride, window.dilation})
        expect(number >= 1 && number <= any_size.max, "its window has a size, stride or dilation of ", number);
    }
  }

  std::vector<Window> over(Tensor x) const {
    check();
    expect_rank(x, static_cast<int>(windows.size()) + 2, "the input");
    std::vector<Window> padded = windows;
    for (int i = 0; same && i + 2 < x.rank(); ++i) padded[i] = with_same_padding(windows[i], x.size(i + 2), *same);
    return padded;
  }

  // For a transposed convolution, whose output's sizes may be given.
  std::vector<Window> under(Tensor x, const Numbers& sizes) const {
    std::vector<Window> cropped = Sliding{windows}.over(x);
    expect(sizes.empty() || sizes.size() + 2 == x.rank(), "its output's shape has ", sizes.size(), " sizes");
    for (int i = 0; (same || !sizes.empty()) && i + 2 < x.rank(); ++i) {
      Window& window = cropped[i];
      const Dim size = x.size(i + 2), wanted = sizes.empty() ? size * window.stride : sizes[i];
      const Dim excess = transposed_size(window, size) - wanted;
      const Dim before = with_padding(window, max(excess, 0), same.value_or(ExtraPadding::After)).before;
      window.before = window.before + before;
      window.after = window.after + excess - before;
    }
    return cropped;
  }

  Shape taps() const {
    Shape shape;
    for (const Window& window : windows) shape.emplace_back(window.size);
    return shape;
  }
};

// Of a list for the height and the width, which may be left out.
template <class T>
T pair_item(const google::protobuf::RepeatedField<T>& pair, int i, T otherwise) {
  expect(pair.empty() || pair.size() == 2, "it has a list of ", pair.size(), " numbers for its two axes");
  return pair.empty() ? otherwise : pair[i];
}

const nn::Integers& border(const nn::Borders& borders, int i) {
  expect(borders.axes().empty() || borders.axes_size() == 2, "its borders must be given for two axes");
  return borders.axes().empty() ? nn::Integers::default_instance() : borders.axes(i);
}

Sliding sliding_2d(const auto& p) {
  Sliding sliding;
  for (const int i : {0, 1}) {
    const nn::Integers& padding = border(p.valid().borders(), i);
    sliding.windows.push_back(
        {pair_item<int64_t>(p.sizes(), i, 3), pair_item<int64_t>(p.strides(), i, 1), 1, padding.a(), padding.b()});
  }
  if (p.has_same()) sliding.same = option(p.same().value(), {ExtraPadding::After, ExtraPadding::Before});
  return sliding;
}

Sliding sliding_3d(const auto& p) {
  enum Padding : std::uint8_t { Custom, Valid, Same };
  const Padding padding = option(p.padding(), {Custom, Valid, Same});
  const int64_t used = padding == Custom;
  return {{{p.depth(), p.stride_depth(), 1, p.front() * used, p.back() * used},
           {p.height(), p.stride_height(), 1, p.top() * used, p.bottom() * used},
           {p.width(), p.stride_width(), 1, p.left() * used, p.right() * used}},
          padding == Same ? std::optional(ExtraPadding::After) : std::nullopt};
}

int64_t groups_of(const auto& p) {
  expect(p.groups() >= 0 && p.groups() <= any_size.max, "it has ", p.groups(), " groups");
  return std::max<int64_t>(p.groups(), 1);
}

Tensor convolved(const Call& n, const auto& p, const Sliding& sliding, Tensor x, Tensor weights) {
  const Tensor bias = p.is_biased() ? n.weights(p.bias(), {p.outputs()}) : Tensor();
  if (p.transposed()) return conv_transpose(x, weights, bias, sliding.under(x, p.output_shape()), groups_of(p));
  return conv(x, weights, bias, sliding.over(x), groups_of(p));
}

Tensor convolution(const Call& n) {
  const auto& p = n.parameters<nn::Convolution>();
  Sliding sliding = sliding_2d(p);
  for (const int i : {0, 1}) sliding.windows[i].dilation = pair_item<int64_t>(p.dilations(), i, 1);
  const Shape channels =
      p.transposed() ? Shape{p.kernel_channels(), p.outputs() / groups_of(p)} : Shape{p.outputs(), p.kernel_channels()};
  const Tensor weights =
      n.has(1) ? n.real(1) : n.weights(p.weights(), joined(channels, sliding.taps()), p.transposed());
  return on_images(n.real(), [&](Tensor x) { return convolved(n, p, sliding, x, weights); });
}

Tensor convolution_3d(const Call& n) {
  const auto& p = n.parameters<nn::Convolution3D>();
  Sliding sliding = sliding_3d(p);
  for (const int i : {0, 1, 2})
    sliding.windows[i].dilation = std::array{p.dilation_depth(), p.dilation_height(), p.dilation_width()}[i];
  // The schema has the first two the other way round when it is transposed, but coremltools writes them so.
  const Shape channels =
      p.transposed() ? Shape{p.inputs(), p.outputs() / groups_of(p)} : Shape{p.outputs(), p.inputs() / groups_of(p)};
  return convolved(n, p, sliding, n.real(), n.weights(p.weights(), joined(channels, sliding.taps()), p.transposed()));
}

enum class Pool : std::uint8_t { Max, Average, L2 };

Tensor pooled(Tensor x, Pool kind, const Pooling& pooling, bool exclude_padding) {
  if (kind == Pool::L2) return lp_pool(x, pooling, 2);
  return kind == Pool::Max ? max_pool(x, pooling) : average_pool(x, pooling, !exclude_padding);
}

Tensor pooled_whole(const Call& n, Pool kind, int first_axis) {
  const Tensor x = n.real();
  const Axes axes = axis_range(n.axis(first_axis), x.rank());
  return kind == Pool::L2 ? lp_norm(x, axes, 2) : reduce(kind == Pool::Max ? Reduction::Max : Reduction::Mean, x, axes);
}

Tensor pooling(const Call& n) {
  const auto& p = n.parameters<nn::Pooling>();
  const Pool kind = option(p.kind(), {Pool::Max, Pool::Average, Pool::L2});
  if (p.global()) return pooled_whole(n, kind, height_axis);
  Sliding sliding = sliding_2d(p);
  for (int i = 0; i < 2 && p.has_include_last_pixel(); ++i)
    sliding.windows[i].before = sliding.windows[i].after = pair_item<int64_t>(p.include_last_pixel().amounts(), i, 0);
  return on_images(n.real(), [&](Tensor x) {
    return pooled(x, kind, {sliding.over(x), p.has_include_last_pixel()}, p.exclude_padding());
  });
}

Tensor pooling_3d(const Call& n) {
  const auto& p = n.parameters<nn::Pooling3D>();
  return pooled(n.real(), option(p.kind(), {Pool::Max, Pool::Average}), {sliding_3d(p).over(n[0])},
                p.exclude_padding());
}

Tensor global_pooling_3d(const Call& n) {
  return pooled_whole(n, option(n.parameters<nn::Number>().value(), {Pool::Max, Pool::Average}), -3);
}

Tensor padding(const Call& n) {
  const auto& p = n.parameters<nn::Padding>();
  const PadMode mode = p.has_reflection() ? PadMode::Reflect : p.has_replication() ? PadMode::Edge : PadMode::Constant;
  Tensor x = n.real();
  for (const int i : {0, 1}) {
    const nn::Integers& amounts = border(p.borders(), i);
    x = pad(x, n.axis(height_axis + i), amounts.a(), amounts.b(), mode, n.scalar(p.constant().a()));
  }
  return x;
}

Tensor constant_pad(const Call& n) {
  const auto& p = n.parameters<nn::Fill>();
  Tensor x = n.real();
  Shape amounts = n.sizes_or(1, p.sizes());
  expect(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2L * x.rank(), "it has ", amounts.size(), " amounts");
  amounts.insert(amounts.begin(), 2L * x.rank() - amounts.size(), 0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto amount = [&](const Dim& given) { return p.pads_to_sizes() ? max(given - x.size(axis), 0) : given; };
    x = pad(x, axis, amount(amounts[2L * axis]), amount(amounts[2L * axis + 1]), PadMode::Constant,
            n.scalar(p.value()));
  }
  return x;
}

Tensor crop(const Call& n) {
  const auto& p = n.parameters<nn::Bordered>();
  Tensor x = n[0];
  for (const int i : {0, 1}) {
    const int axis = n.axis(height_axis + i);
    const nn::Integers& amounts = border(p.borders(), i);
    if (n.has(1)) expect_rank(n[1], x.rank(), "the second input");
    x = n.has(1) ? slice(x, axis, pair_item<int64_t>(p.offsets(), i, 0), n[1].size(axis))
                 : slice(x, axis, amounts.a(), x.size(axis) - amounts.a() - amounts.b());
  }
  return x;
}

Tensor upsample(const Call& n) {
  const auto& p = n.parameters<nn::Upsample>();
  const Tensor x = n.real();
  std::vector<ResizedAxis> axes;
  for (const int i : {0, 1}) {
    const float factor =
        pair_item(p.fractional_factors(), i, static_cast<float>(pair_item<int64_t>(p.factors(), i, 1)));
    axes.push_back(resized_by_about(x, n.axis(height_axis + i), factor));
  }
  if (!p.linear()) return resize(x, axes, {Interpolation::Nearest, Sampling::Asymmetric, Rounding::Down});
  const Sampling sampling = option(p.sampling(), {Sampling::Asymmetric, Sampling::AlignCorners, Sampling::HalfPixel});
  return resize(x, axes, {Interpolation::Linear, sampling});
}

Spacing spacing_of(const nn::Number& mode) {
  return option(mode.value(), {Spacing::Corners, Spacing::CornersOrMiddle, Spacing::FromStart, Spacing::Bins});
}

Tensor resize_bilinear(const Call& n) {
  const auto& p = n.parameters<nn::Resize>();
  const Shape sizes{pair_item<int64_t>(p.sizes(), 0, 1), pair_item<int64_t>(p.sizes(), 1, 1)};
  expect_rank_from(n[0], 2, "the input");
  return resize_linear(n.real(), sizes, spacing_of(p.sampling()));
}

// A region of five numbers starts with its image. One of four is cut from each image.
Tensor crop_resize(const Call& n) {
  const auto& p = n.parameters<nn::CropResize>();
  expect_rank(n[0], 5, "the input");
  expect_rank(n[1], 5, "the regions");
  const Cropping cropping{.height = pair_item<int64_t>(p.sizes(), 0, 1),
                          .width = pair_item<int64_t>(p.sizes(), 1, 1),
                          .spacing = spacing_of(p.sampling()),
                          .centred = option(p.box_form().value(), {false, false, true, true}),
                          .height_first = p.box_form().value() % 2 == 0,
                          .normalized = p.normalized(),
                          .scale = given_or(p.scale(), 1)};
  const Tensor x = merge_axes(n.real(0), 0, 2), regions = merge_axes(n.real(1), 1, 5);
  if (regions.size(1) == 5) return crop_and_resize(x, slice(regions, 1, 1, 4), slice(regions, 1, 0, 1), cropping);
  return crop_and_resize(x, regions, positions(n.builder(), x.size(0), 1, 2), cropping);
}

constexpr Kind table[] = {
    {100, "convolution", convolution},
    {120, "pooling", pooling},
    {190, "crop", crop},
    {200, "padding", padding},
    {210, "upsample", upsample},
    {211, "resizeBilinear", resize_bilinear},
    {212, "cropResize", crop_resize},
    {1155, "constantPad", constant_pad},
    {1465, "pooling3d", pooling_3d},
    {1466, "globalPooling3d", global_pooling_3d},
    {1471, "convolution3d", convolution_3d},
};

}  // namespace

Kinds window_kinds() { return table; }

}  // namespace gmill::coreml::layers
