// A convolution with a long window, as a grouped one between two transforms along that axis.
#include <algorithm>
#include <cmath>

#include "compiler/builder/constants.hpp"
#include "compiler/lower/shaping.hpp"
#include "compiler/passes/bilinear.hpp"
#include "compiler/passes/filter.hpp"
#include "compiler/passes/rules.hpp"
#include "runtime/ops/matmul.hpp"

namespace gmill::rules {
namespace {

constexpr int64_t min_taps = 5, max_inputs = 256;
// Weights may double, or grow to this many elements.
constexpr int64_t few_weights = 1 << 17;

// Costs count multiply-adds. Moving an element takes as long as this many, and so does fetching a weight.
constexpr double move_cost = 16;
constexpr double extra_steps_cost = 1 << 20;
// The estimates are rough, so the gain must be clear.
constexpr double max_cost_ratio = 0.7;

// A convolution, seen along one of its axes.
struct Sizes {
  int64_t taps, length;  // Of the result.
  double channels, outputs, other_taps, other_positions;

  double pairs() const { return channels * outputs * other_taps; }
  double weights() const { return pairs() * static_cast<double>(taps); }
  double weights(const Bilinear& method) const { return pairs() * static_cast<double>(method.inputs * method.block); }

  double cost() const { return weights() * (static_cast<double>(length) * other_positions + move_cost); }

  double cost(const Bilinear& method) const {
    const auto points = static_cast<double>(method.inputs), results = static_cast<double>(method.outputs());
    const double tiles = static_cast<double>(ceil_div(length, method.outputs())) * other_positions;
    // With other axes, the operands must also be transposed.
    const double moves = (other_positions > 1 ? 2 : 1) * (points + results) * (channels + outputs);
    const double transforms = points * (points * channels + results * outputs) + moves * move_cost;
    return tiles * transforms + weights(method) * (tiles + move_cost) + extra_steps_cost;
  }
};

std::optional<Bilinear> cheapest_method(const Sizes& sizes) {
  std::vector<Bilinear> methods;
  if (sizes.taps < winograd_points) methods.push_back({sizes.taps, winograd_points, 1});
  for (int64_t inputs = round_up(sizes.taps + 1, 2); inputs <= max_inputs; inputs += 2)
    methods.push_back({sizes.taps, inputs, 2});
  std::erase_if(methods, [&](const Bilinear& method) {
    return sizes.weights(method) > std::max<double>(2 * sizes.weights(), few_weights) ||
           sizes.cost(method) > max_cost_ratio * sizes.cost();
  });
  const auto best = std::ranges::min_element(methods, {}, [&](const Bilinear& method) { return sizes.cost(method); });
  return best == methods.end() ? std::nullopt : std::optional(*best);
}

Tensor times(const std::vector<float>& matrix, Tensor x) {
  const int64_t depth = x.size(-2).value();
  return emit(MatMul{}, {x.builder().constant(DType::F32, {std::ssize(matrix) / depth, depth}, matrix.data()), x});
}

// [batch, tiles, inputs, channels * the other spatial axes]
Tensor tiles_of(Tensor x, int axis, const Dim& before, int64_t tiles, const Bilinear& method) {
  x = lower::move_axis(x, axis, 1);
  const Shape shape = x.shape();
  const Dim columns = element_count(Shape(shape.begin() + 2, shape.end()));
  const Dim after = (tiles - 1) * method.outputs() + method.inputs - before - shape[1];
  const View overlapping{Shape(3), {{shape[0], 0}, {tiles, 1, method.outputs()}, {method.inputs, 1}, {columns, 2}}};
  return emit(overlapping, {pad(reshape(x, {shape[0], shape[1], columns}), 1, before, after)});
}

// With a group for each block of points.
Tensor transformed_weights(Tensor weights, int axis, const Bilinear& method, const std::vector<float>& matrix) {
  const Dim channels = weights.size(-2), outputs = weights.size(-1), groups = method.inputs / method.block;
  const Dim pairs = floor_div(element_count(weights.shape()), method.taps), taps = floor_div(pairs, channels * outputs);
  const Tensor points = times(matrix, reshape(lower::move_axis(weights, axis - 1, 0), {method.taps, pairs}));
  const Tensor blocks = reshape(points, {groups, method.block, method.block, taps, channels, outputs});
  return reshape(permute(blocks, {0, 3, 1, 4, 2, 5}), {groups, taps * method.block * channels, method.block * outputs});
}

Tensor transformed(Filter filter, int axis, const Bilinear& method, const Shape& result) {
  const Transforms matrices = transforms_of(method);
  const int64_t length = result[axis].value(), tiles = ceil_div(length, method.outputs());
  Window& window = filter.conv.windows[axis - 2];
  const Tensor points = times(matrices.input, tiles_of(filter.x, axis, window.before, tiles, method));

  Shape shape = filter.x.shape();
  shape[0] = shape[0] * tiles, shape[1] = shape[1] * method.inputs, shape[axis] = 1;
  window = {};
  const Tensor weights = transformed_weights(filter.weights, axis, method, matrices.filter);
  const Tensor products = emit(filter.conv, {reshape(points, shape), weights});

  Shape rest(result.begin() + 1, result.end());
  rest.erase(rest.begin() + axis - 1);
  const Tensor y = times(matrices.output, reshape(products, {result[0], tiles, method.inputs, element_count(rest)}));
  // Axes of size 1 come back last, where they cannot keep an epilogue from the product.
  Shape joined{result[0], tiles * method.outputs(), rest[0]};
  int place = 2;
  for (int other = 2; other < std::ssize(result); ++other) {
    if (other == axis || result[other] == 1) continue;
    joined.push_back(result[other]);
    if (other < axis) ++place;
  }
  return reshape(lower::move_axis(slice(reshape(y, joined), 1, 0, length), 1, place), result);
}

}  // namespace

// Only along an axis of fixed length: over a short chunk it would lose.
Tensor transform_long_filter(const Rewriter& rewriter, Tensor y) {
  const std::optional<Filter> filter = filter_of(y);
  if (!filter || filter->conv.depthwise || filter->weights.size(0) != 1 || !rewriter.may_round()) return {};
  const std::vector<Window>& windows = filter->conv.windows;
  const auto longest = std::ranges::max_element(windows, {}, &Window::size);
  const int axis = 2 + static_cast<int>(longest - windows.begin());
  Shape positions = y.shape();
  positions.erase(positions.begin(), positions.begin() + 2);
  if (longest->size < min_taps || longest->stride != 1 || longest->dilation != 1 || !is_static(positions)) return {};

  const auto number = [](const Dim& size) { return static_cast<double>(size.value()); };
  const double channels = number(filter->weights.size(-2)), outputs = number(filter->weights.size(-1));
  const Sizes sizes{longest->size,
                    y.size(axis).value(),
                    channels,
                    outputs,
                    number(element_count(filter->weights.shape())) / (channels * outputs * number(longest->size)),
                    number(element_count(positions)) / number(y.size(axis))};
  const std::optional<Bilinear> method = sizes.cost() > extra_steps_cost ? cheapest_method(sizes) : std::nullopt;
  if (!method) return {};
  // Whole weights count things, such as the valid pixels of a mask, and a model may rely on those sums being exact.
  const bool is_whole = std::ranges::all_of(floats_of(filter->weights), [](float x) { return x == std::trunc(x); });
  return is_whole ? Tensor() : transformed(*filter, axis, *method, y.shape());
}

}  // namespace gmill::rules
