// Products, windows and recurrent layers.
#include <algorithm>

#include "compiler/api/builder/handles.hpp"
#include "compiler/lower/convolution.hpp"
#include "compiler/lower/pooling.hpp"
#include "compiler/lower/products.hpp"
#include "compiler/lower/recurrent.hpp"
#include "compiler/lower/shaping.hpp"

using namespace gmill;
using namespace gmill::building;
using namespace gmill::lower;

namespace {

enum class Slider : std::uint8_t { Conv, TransposedConv, Pool };

int64_t at_least_one(int64_t number, const char* name) { return std::max<int64_t>(bounded(number, 0, name), 1); }

gmill_window_options options_for(Slider slider, const gmill_window_options* options) {
  const gmill_window_options given = options ? checked(options) : gmill_window_options{};
  demand(slider == Slider::Pool ? given.groups == 0 : !given.ceil_mode,
         "only convolutions have groups, and only pools a ceil mode");
  demand(slider == Slider::TransposedConv || std::ranges::none_of(given.output_padding, std::identity()),
         "only transposed convolutions have output padding");
  return given;
}

Window padded(Window window, Slider slider, gmill_padding padding, const Dim& size) {
  if (padding == GMILL_PADDING_EXPLICIT) return window;
  if (padding != GMILL_PADDING_SAME && padding != GMILL_PADDING_SAME_LOWER) unknown_kind(padding);
  demand(window.before == 0 && window.after == 0, "only explicit padding takes amounts");
  const ExtraPadding extra = padding == GMILL_PADDING_SAME ? ExtraPadding::After : ExtraPadding::Before;
  if (slider != Slider::TransposedConv) return with_same_padding(window, size, extra);
  window = with_padding(window, std::max<int64_t>(window.span() - window.stride, 0), extra);
  // A filter that is shorter than its stride leaves the last outputs to the bias.
  window.after = window.after + std::min<int64_t>(window.span() - window.stride, 0);
  return window;
}

std::vector<Window> windows_of(Slider slider, Tensor x, const Shape& taps, const gmill_window_options& options) {
  demand(std::ssize(taps) == spatial_rank(x), "the window ", taps, " does not suit the spatial axes of ", x.shape());
  std::vector<Window> windows;
  for (int i = 0; i < std::ssize(taps); ++i) {
    const Window window{.size = bounded(fixed_size(taps[i], "a window's size"), 1, "a window's size"),
                        .stride = at_least_one(options.strides[i], "a stride"),
                        .dilation = at_least_one(options.dilations[i], "a dilation"),
                        .before = bounded(options.before[i], 0, "a padding"),
                        .after = bounded(options.after[i], 0, "a padding")};
    Window& added = windows.emplace_back(padded(window, slider, options.padding, x.size(2 + i)));
    added.after = added.after - bounded(options.output_padding[i], 0, "an output padding");
  }
  return windows;
}

Tensor convolved(gmill_builder& b, Slider slider, const gmill_value* x, const gmill_value* weights,
                 const gmill_value* bias, const gmill_window_options* options) {
  const gmill_window_options given = options_for(slider, options);
  const Tensor input = b.read_floats(x), filters = b.read_like(weights, "weights", input);
  expect_rank(filters, spatial_rank(input) + 2, "the weights");
  const int64_t groups = at_least_one(given.groups, "the number of groups");
  const Dim divided = filters.size(0);
  b.core.constraints().equal(divided, floor_div(divided, groups) * groups, "axis 0 of the weights, in whole groups,");
  const std::vector<Window> windows = windows_of(slider, input, sizes_of(filters, 2, filters.rank()), given);
  return (slider == Slider::Conv ? conv : conv_transpose)(input, filters, b.read_optional(bias, "bias", input), windows,
                                                          groups);
}

Cell core_cell(gmill_cell kind) {
  switch (kind) {
    case GMILL_CELL_RNN_TANH: return Cell::RnnTanh;
    case GMILL_CELL_RNN_RELU: return Cell::RnnRelu;
    case GMILL_CELL_GRU: return Cell::GruResetAfter;
    case GMILL_CELL_GRU_RESET_BEFORE: return Cell::Gru;
    case GMILL_CELL_LSTM: return Cell::Lstm;
  }
  unknown_kind(kind);
}

// For each gate in the order that Cell describes, where the caller has it.
std::vector<int64_t> gate_places(Cell cell, const char* order) {
  if (gate_count(cell) == 1) {
    demand(!order, "a plain RNN has no gates to order");
    return {0};
  }
  const std::string_view ours = cell == Cell::Lstm ? "iofg" : "zrn";
  const std::string_view theirs = order ? order : cell == Cell::Lstm ? "ifog" : "rnz";
  demand(std::ranges::is_permutation(ours, theirs), "the gate order '", theirs, "' must have each letter of '", ours,
         "' once");
  std::vector<int64_t> places;
  for (const char gate : ours) places.push_back(static_cast<int64_t>(theirs.find(gate)));
  return places;
}

Tensors one_direction(gmill_builder& b, Cell cell, Tensor x, const gmill_recurrent_options& options, bool reverse) {
  const Tensor state_weights = b.read_like(options.state_weights, "state_weights", x);
  expect_rank(state_weights, 2, "'state_weights'");
  const Dim width = state_weights.size(1), rows = width * gate_count(cell);
  const auto shaped = [&](const gmill_value* value, const char* role, const Shape& shape) {
    if (!value) return full(b.core, x.dtype(), shape, 0);
    const Tensor tensor = b.read_like(value, role, x);
    b.core.constraints().equal(tensor.shape(), shape, cat("'", role, "'"));
    return tensor;
  };
  const auto gated = [&](const gmill_value* value, const char* role, const Shape& shape) {
    const Tensor all = shaped(value, role, shape);
    Tensors gates;
    for (const int64_t place : gate_places(cell, options.gate_order))
      gates.push_back(slice(all, 0, width * place, width));
    return concat(gates, 0);
  };
  required(options.input_weights, "input_weights");
  demand(cell == Cell::Lstm || !options.memory, "only an LSTM has a memory");
  return recurrent(x, {.cell = cell,
                       .reverse = reverse,
                       .input_weights = gated(options.input_weights, "input_weights", {rows, x.size(2)}),
                       .state_weights = gated(options.state_weights, "state_weights", {rows, width}),
                       .input_bias = gated(options.input_bias, "input_bias", {rows}),
                       .state_bias = gated(options.state_bias, "state_bias", {rows}),
                       .hidden = shaped(options.hidden, "hidden", {x.size(1), width}),
                       .memory = shaped(options.memory, "memory", {x.size(1), width})});
}

}  // namespace

gmill_status gmill_builder_matmul(gmill_builder* builder, const gmill_value* a, const gmill_value* b,
                                  const gmill_value* bias, bool transpose_a, bool transpose_b, gmill_value** result) {
  return build(builder, "matmul", result, [&](gmill_builder& own) {
    const Tensor left = own.read(a, "a"), right = widen(transposed_if(transpose_b, own.read_like(b, "b", left)));
    const Tensor product = matmul(widen(transposed_if(transpose_a, left)), right),
                 shift = own.read_optional(bias, "bias", left);
    if (shift) own.core.constraints().broadcasts_to(shift.shape(), product.shape(), "the bias");
    return cast(shift ? product + widen(shift) : product, left.dtype());
  });
}

gmill_status gmill_builder_conv(gmill_builder* builder, const gmill_value* x, const gmill_value* weights,
                                const gmill_value* bias, const gmill_window_options* options, gmill_value** result) {
  return build(builder, "conv", result,
               [&](gmill_builder& b) { return convolved(b, Slider::Conv, x, weights, bias, options); });
}

gmill_status gmill_builder_conv_transpose(gmill_builder* builder, const gmill_value* x, const gmill_value* weights,
                                          const gmill_value* bias, const gmill_window_options* options,
                                          gmill_value** result) {
  return build(builder, "conv_transpose", result,
               [&](gmill_builder& b) { return convolved(b, Slider::TransposedConv, x, weights, bias, options); });
}

gmill_status gmill_builder_pool(gmill_builder* builder, gmill_pooling kind, const gmill_value* x, size_t count,
                                const int64_t* sizes, const gmill_window_options* options, gmill_value** result) {
  return build(builder, "pool", result, [&](gmill_builder& b) {
    const gmill_window_options given = options_for(Slider::Pool, options);
    const Tensor input = kind == GMILL_POOLING_MAX ? b.read(x) : b.read_floats(x);
    const std::span taps = required_array(sizes, count, "sizes");
    const Pooling pooling{windows_of(Slider::Pool, input, {taps.begin(), taps.end()}, given), given.ceil_mode};
    switch (kind) {
      case GMILL_POOLING_MAX: return max_pool(input, pooling);
      case GMILL_POOLING_AVERAGE: return average_pool(input, pooling, false);
      case GMILL_POOLING_AVERAGE_WITH_PADDING: return average_pool(input, pooling, true);
      case GMILL_POOLING_L2: return lp_pool(input, pooling, 2);
    }
    unknown_kind(kind);
  });
}

gmill_status gmill_builder_recurrent(gmill_builder* builder, gmill_cell kind, const gmill_value* x,
                                     const gmill_recurrent_options* forward, const gmill_recurrent_options* backward,
                                     gmill_value** sequence, gmill_value** hidden, gmill_value** memory) {
  return attempt(builder, "recurrent", [&](gmill_builder& b) {
    required(sequence, "sequence") = nullptr;
    demand(forward || backward, "it has neither a forward nor a backward direction");
    const Tensor input = b.read_floats(x);
    expect_rank(input, 3, "the input");
    std::vector<Tensors> directions;
    if (forward) directions.push_back(one_direction(b, core_cell(kind), input, checked(forward), false));
    if (backward) directions.push_back(one_direction(b, core_cell(kind), input, checked(backward), true));
    const auto joined_result = [&](size_t which) {
      Tensors parts;
      for (const Tensors& results : directions) parts.push_back(results[which]);
      return b.hold(concat(parts, parts[0].rank() - 1));
    };
    *sequence = joined_result(0);
    if (hidden) *hidden = joined_result(1);
    if (memory) *memory = kind == GMILL_CELL_LSTM ? joined_result(2) : nullptr;
  });
}
