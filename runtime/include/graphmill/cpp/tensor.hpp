// The operations of builder.h, as methods and operators. Include graphmill/graphmill.hpp.
#pragma once

#include <concepts>
#include <optional>

#include "graphmill/builder.h"
#include "graphmill/cpp/arrays.hpp"

namespace graphmill {

class Operand;
struct Direction;
struct Ranked;
struct Recurrence;

// Python's start:stop:step, for one axis of a slice.
constexpr gmill_range range(int64_t start, int64_t stop = GMILL_END, int64_t step = 1) {
  return {start, stop, step, false};
}
inline constexpr gmill_range all = range(0), reversed = range(GMILL_END, -GMILL_END, -1);

// See gmill_window_options.
struct Window {
  int64_t strides[GMILL_MAX_WINDOW_RANK] = {}, dilations[GMILL_MAX_WINDOW_RANK] = {};
  int64_t before[GMILL_MAX_WINDOW_RANK] = {}, after[GMILL_MAX_WINDOW_RANK] = {};
  gmill_padding padding = GMILL_PADDING_EXPLICIT;
  bool ceil_mode = false;
  int64_t groups = 0;
  int64_t output_padding[GMILL_MAX_WINDOW_RANK] = {};
};

// A value of a function under construction, valid while its builder lives. Copies refer to the same value.
class Tensor {
 public:
  // Stands for an optional operand that is absent.
  Tensor() noexcept : Tensor(nullptr, nullptr) {}
  Tensor(gmill_builder* builder, gmill_value* value) noexcept : builder_(builder), value_(value) {}
  Tensor(const Tensor&) = default;

  // Assigning to a variable makes it refer to another value. Assigning to a slice, as in x(0) = y, writes elements.
  Tensor& operator=(const Tensor&) & = default;
  void operator=(const Operand& source) &&;
  // Writes elements, as do += and its like.
  const Tensor& assign(const Operand& source) const;

  gmill_builder* builder() const noexcept { return builder_; }
  gmill_value* get() const noexcept { return value_; }
  gmill_type type() const { return described().type; }
  size_t rank() const { return described().rank; }
  std::vector<int64_t> shape() const {
    const gmill_tensor tensor = described();
    return {tensor.shape, tensor.shape + tensor.rank};
  }

  // ---- Elementwise ----

  Tensor cast(gmill_type to) const { return add(gmill_builder_cast, value_, to); }
  Tensor unary(gmill_unary kind) const { return add(gmill_builder_unary, kind, value_); }
  Tensor abs() const { return unary(GMILL_UNARY_ABS); }
  Tensor sign() const { return unary(GMILL_UNARY_SIGN); }
  Tensor relu() const { return unary(GMILL_UNARY_RELU); }
  Tensor relu6() const { return unary(GMILL_UNARY_RELU6); }
  Tensor ceil() const { return unary(GMILL_UNARY_CEIL); }
  Tensor floor() const { return unary(GMILL_UNARY_FLOOR); }
  Tensor round() const { return unary(GMILL_UNARY_ROUND); }
  Tensor sqrt() const { return unary(GMILL_UNARY_SQRT); }
  Tensor rsqrt() const { return unary(GMILL_UNARY_RSQRT); }
  Tensor reciprocal() const { return unary(GMILL_UNARY_RECIPROCAL); }
  Tensor exp() const { return unary(GMILL_UNARY_EXP); }
  Tensor exp2() const { return unary(GMILL_UNARY_EXP2); }
  Tensor log() const { return unary(GMILL_UNARY_LOG); }
  Tensor erf() const { return unary(GMILL_UNARY_ERF); }
  Tensor sin() const { return unary(GMILL_UNARY_SIN); }
  Tensor cos() const { return unary(GMILL_UNARY_COS); }
  Tensor tan() const { return unary(GMILL_UNARY_TAN); }
  Tensor asin() const { return unary(GMILL_UNARY_ASIN); }
  Tensor acos() const { return unary(GMILL_UNARY_ACOS); }
  Tensor atan() const { return unary(GMILL_UNARY_ATAN); }
  Tensor sinh() const { return unary(GMILL_UNARY_SINH); }
  Tensor cosh() const { return unary(GMILL_UNARY_COSH); }
  Tensor tanh() const { return unary(GMILL_UNARY_TANH); }
  Tensor asinh() const { return unary(GMILL_UNARY_ASINH); }
  Tensor acosh() const { return unary(GMILL_UNARY_ACOSH); }
  Tensor atanh() const { return unary(GMILL_UNARY_ATANH); }
  Tensor sigmoid() const { return unary(GMILL_UNARY_SIGMOID); }
  Tensor silu() const { return unary(GMILL_UNARY_SILU); }
  Tensor hard_swish() const { return unary(GMILL_UNARY_HARD_SWISH); }
  Tensor softplus() const { return unary(GMILL_UNARY_SOFTPLUS); }
  Tensor softsign() const { return unary(GMILL_UNARY_SOFTSIGN); }
  Tensor gelu() const { return unary(GMILL_UNARY_GELU); }
  Tensor gelu_tanh() const { return unary(GMILL_UNARY_GELU_TANH); }
  Tensor gelu_sigmoid() const { return unary(GMILL_UNARY_GELU_SIGMOID); }

  Tensor activation(gmill_activation kind, double alpha, double beta = 0) const {
    return add(gmill_builder_activation, kind, value_, alpha, beta);
  }
  Tensor leaky_relu(double alpha = 0.01) const { return activation(GMILL_ACTIVATION_LEAKY_RELU, alpha); }
  Tensor clamped_relu(double alpha, double beta) const {
    return activation(GMILL_ACTIVATION_CLAMPED_RELU, alpha, beta);
  }
  Tensor thresholded_relu(double alpha = 1) const { return activation(GMILL_ACTIVATION_THRESHOLDED_RELU, alpha); }
  Tensor elu(double alpha = 1) const { return activation(GMILL_ACTIVATION_ELU, alpha); }
  Tensor hard_sigmoid(double alpha = 0.2, double beta = 0.5) const {
    return activation(GMILL_ACTIVATION_HARD_SIGMOID, alpha, beta);
  }
  Tensor scaled_tanh(double alpha, double beta) const { return activation(GMILL_ACTIVATION_SCALED_TANH, alpha, beta); }

  Tensor binary(gmill_binary kind, const Operand& other) const {
    return add(gmill_builder_binary, kind, value_, like(other));
  }
  Tensor pow(const Operand& exponent) const { return binary(GMILL_BINARY_POW, exponent); }
  Tensor minimum(const Operand& other) const { return binary(GMILL_BINARY_MIN, other); }
  Tensor maximum(const Operand& other) const { return binary(GMILL_BINARY_MAX, other); }
  Tensor threshold(const Operand& least) const { return maximum(least); }
  Tensor prelu(const Operand& slopes) const { return binary(GMILL_BINARY_PRELU, slopes); }
  Tensor fma(const Operand& factor, const Operand& addend) const { return ternary(GMILL_TERNARY_FMA, factor, addend); }
  Tensor clip(const Operand& low, const Operand& high) const { return ternary(GMILL_TERNARY_CLIP, low, high); }
  // Two numbers give float32.
  Tensor select(const Operand& if_true, const Operand& if_false) const;

  // ---- Along axes ----

  // An empty list means all the axes.
  Tensor reduce(gmill_reduction kind, List<int64_t> axes = {}, bool keep_axes = false) const {
    constexpr int64_t every[GMILL_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (axes.empty()) return add(gmill_builder_reduce, kind, value_, rank(), every, keep_axes);
    return add(gmill_builder_reduce, kind, value_, axes.size(), axes.data(), keep_axes);
  }
  Tensor sum(List<int64_t> axes = {}, bool keep = false) const { return reduce(GMILL_REDUCTION_SUM, axes, keep); }
  Tensor product(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_PRODUCT, axes, keep);
  }
  Tensor mean(List<int64_t> axes = {}, bool keep = false) const { return reduce(GMILL_REDUCTION_MEAN, axes, keep); }
  Tensor min(List<int64_t> axes = {}, bool keep = false) const { return reduce(GMILL_REDUCTION_MIN, axes, keep); }
  Tensor max(List<int64_t> axes = {}, bool keep = false) const { return reduce(GMILL_REDUCTION_MAX, axes, keep); }
  Tensor sum_of_squares(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_SUM_OF_SQUARES, axes, keep);
  }
  Tensor l1_norm(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_L1_NORM, axes, keep);
  }
  Tensor l2_norm(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_L2_NORM, axes, keep);
  }
  Tensor log_sum(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_LOG_SUM, axes, keep);
  }
  Tensor log_sum_exp(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_LOG_SUM_EXP, axes, keep);
  }
  Tensor arg_min(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_ARG_MIN, axes, keep);
  }
  Tensor arg_max(List<int64_t> axes = {}, bool keep = false) const {
    return reduce(GMILL_REDUCTION_ARG_MAX, axes, keep);
  }
  Tensor cumulative_sum(int64_t axis, bool exclusive = false, bool reverse = false) const {
    return add(gmill_builder_cumulative_sum, value_, axis, exclusive, reverse);
  }
  Tensor softmax(int64_t axis = -1) const { return add(gmill_builder_softmax, value_, axis, false); }
  Tensor log_softmax(int64_t axis = -1) const { return add(gmill_builder_softmax, value_, axis, true); }
  Ranked top_k(int64_t k, int64_t axis = -1, bool largest = true) const;
  Tensor arg_sort(int64_t axis = -1, bool descending = false) const {
    return add(gmill_builder_arg_sort, value_, axis, descending);
  }

  Tensor layer_norm(List<int64_t> axes, Tensor scale = {}, Tensor bias = {}, double epsilon = 1e-5) const {
    return normalize(GMILL_NORMALIZATION_LAYER, epsilon, axes, scale, bias);
  }
  Tensor rms_norm(List<int64_t> axes, Tensor scale = {}, double epsilon = 1e-5) const {
    return normalize(GMILL_NORMALIZATION_RMS, epsilon, axes, scale);
  }
  Tensor l2_normalize(List<int64_t> axes, double epsilon = 1e-12) const {
    return normalize(GMILL_NORMALIZATION_L2, epsilon, axes);
  }
  Tensor instance_norm(Tensor scale = {}, Tensor bias = {}, double epsilon = 1e-5) const {
    return normalize(GMILL_NORMALIZATION_INSTANCE, epsilon, {}, scale, bias);
  }
  Tensor channel_norm(Tensor scale = {}, Tensor bias = {}, double epsilon = 1e-5) const {
    return normalize(GMILL_NORMALIZATION_CHANNEL, epsilon, {}, scale, bias);
  }
  Tensor batch_norm(Tensor centre, Tensor variance, Tensor scale = {}, Tensor bias = {}, double epsilon = 1e-5) const {
    return normalize(GMILL_NORMALIZATION_BATCH, epsilon, {}, scale, bias, centre, variance);
  }

  // ---- Layers ----

  Tensor matmul(Tensor other, Tensor bias = {}, bool transpose_this = false, bool transpose_other = false) const {
    return add(gmill_builder_matmul, value_, other.value_, bias.value_, transpose_this, transpose_other);
  }
  // The weights are [outputs, inputs].
  Tensor linear(Tensor weights, Tensor bias = {}) const { return matmul(weights, bias, false, true); }
  Tensor conv(Tensor weights, Tensor bias = {}, const Window& window = {}) const {
    return slide(window, gmill_builder_conv, value_, weights.value_, bias.value_);
  }
  Tensor conv_transpose(Tensor weights, Tensor bias = {}, const Window& window = {}) const {
    return slide(window, gmill_builder_conv_transpose, value_, weights.value_, bias.value_);
  }
  Tensor pool(gmill_pooling kind, List<int64_t> taps, const Window& window = {}) const {
    return slide(window, gmill_builder_pool, kind, value_, taps.size(), taps.data());
  }
  Recurrence recurrent(gmill_cell kind, const std::optional<Direction>& forward) const;
  Recurrence recurrent(gmill_cell kind, const std::optional<Direction>& forward,
                       const std::optional<Direction>& backward) const;

  // ---- Shapes ----

  // The shape, as a vector of GMILL_INT32.
  Tensor sizes() const { return add(gmill_builder_shape, value_); }
  Tensor reshape(List<int64_t> to) const { return add(gmill_builder_reshape, value_, to.size(), to.data()); }
  Tensor reshape_dynamic(Tensor to) const { return add(gmill_builder_reshape_dynamic, value_, to.value_); }
  Tensor transpose(List<int64_t> axes) const { return add(gmill_builder_transpose, value_, axes.size(), axes.data()); }
  Tensor squeeze(List<int64_t> axes) const { return add(gmill_builder_squeeze, value_, axes.size(), axes.data()); }
  Tensor unsqueeze(List<int64_t> axes) const { return add(gmill_builder_unsqueeze, value_, axes.size(), axes.data()); }
  Tensor pad(List<int64_t> before, List<int64_t> after, gmill_pad_mode mode = GMILL_PAD_CONSTANT,
             Tensor fill = {}) const {
    if (before.size() != after.size())
      throw Error(GMILL_INVALID_ARGUMENT, "pad: 'before' and 'after' differ in length");
    return add(gmill_builder_pad, mode, value_, before.size(), before.data(), after.data(), fill.value_);
  }

  // ---- Slices and indices ----

  Tensor slice(List<gmill_range> ranges) const {
    return add(gmill_builder_slice, value_, ranges.size(), ranges.data());
  }
  // The same, with a range or an index for each of the first axes.
  template <class... Ranges>
  Tensor operator()(Ranges... ranges) const {
    return slice({range_of(ranges)...});
  }
  Tensor gather(Tensor indices, int64_t axis = 0, gmill_indexing kind = GMILL_INDEXING_SLICES) const {
    return add(gmill_builder_gather, kind, value_, indices.value_, axis);
  }
  Tensor scatter(Tensor indices, Tensor updates, int64_t axis = 0, gmill_indexing kind = GMILL_INDEXING_SLICES,
                 gmill_scatter_mode mode = GMILL_SCATTER_UPDATE) const {
    return add(gmill_builder_scatter, kind, value_, indices.value_, axis, updates.value_, mode);
  }

 private:
  static gmill_range range_of(gmill_range given) { return given; }
  static gmill_range range_of(std::integral auto index) { return {static_cast<int64_t>(index), 0, 0, true}; }

  template <class Function, class... Arguments>
  Tensor add(Function function, Arguments... arguments) const {
    return {builder_, detail::get<gmill_value*>(function, builder_, arguments...)};
  }
  template <class Function, class... Arguments>
  Tensor slide(const Window& window, Function function, Arguments... arguments) const {
    gmill_window_options options{sizeof options, {}, {}, {}, {}, window.padding, window.ceil_mode, window.groups, {}};
    for (int i = 0; i < GMILL_MAX_WINDOW_RANK; ++i) {
      options.strides[i] = window.strides[i], options.dilations[i] = window.dilations[i];
      options.before[i] = window.before[i], options.after[i] = window.after[i];
      options.output_padding[i] = window.output_padding[i];
    }
    return add(function, arguments..., &options);
  }
  gmill_tensor described() const { return detail::get<gmill_tensor>(gmill_builder_get_tensor, builder_, value_); }
  gmill_value* like(const Operand& operand) const;
  Tensor ternary(gmill_ternary kind, const Operand& b, const Operand& c) const {
    gmill_value* const second = like(b);
    return add(gmill_builder_ternary, kind, value_, second, like(c));
  }
  Tensor normalize(gmill_normalization kind, double epsilon, List<int64_t> axes, Tensor scale = {}, Tensor bias = {},
                   Tensor centre = {}, Tensor variance = {}) const {
    const gmill_normalization_options options{sizeof options, epsilon,     axes.size(),   axes.data(),
                                              scale.value_,   bias.value_, centre.value_, variance.value_};
    return add(gmill_builder_normalize, kind, value_, &options);
  }

  gmill_builder* builder_;
  gmill_value* value_;
};

// A tensor, or a number that takes the type of the tensor beside it.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(tensor) {}
  Operand(double number) : number_(number) {}

  const std::optional<Tensor>& tensor() const noexcept { return tensor_; }
  Tensor as(gmill_builder* builder, gmill_type type) const {
    return tensor_ ? *tensor_
                   : Tensor(builder, detail::get<gmill_value*>(gmill_builder_scalar, builder, type, number_));
  }

 private:
  std::optional<Tensor> tensor_;
  double number_ = 0;
};

struct Ranked {
  Tensor elements, positions;
};

// See gmill_recurrent_options.
struct Direction {
  Tensor input_weights, state_weights;
  Tensor input_bias = {}, state_bias = {}, hidden = {}, memory = {};
  const char* gate_order = nullptr;
};

// Only an LSTM has a memory.
struct Recurrence {
  Tensor sequence, hidden, memory;
};

inline gmill_value* Tensor::like(const Operand& operand) const { return operand.as(builder_, type()).value_; }

inline const Tensor& Tensor::assign(const Operand& source) const {
  check(gmill_builder_assign(builder_, value_, like(source)));
  return *this;
}

inline void Tensor::operator=(const Operand& source) && { assign(source); }

inline Tensor Tensor::select(const Operand& if_true, const Operand& if_false) const {
  const std::optional<Tensor>& typed = (if_true.tensor() ? if_true : if_false).tensor();
  const Tensor first = if_true.as(builder_, typed ? typed->type() : GMILL_FLOAT32);
  return add(gmill_builder_ternary, GMILL_TERNARY_SELECT, value_, first.value_, first.like(if_false));
}

inline Ranked Tensor::top_k(int64_t k, int64_t axis, bool largest) const {
  Ranked best{*this, *this};
  check(gmill_builder_top_k(builder_, value_, axis, k, largest, &best.elements.value_, &best.positions.value_));
  return best;
}

inline Recurrence Tensor::recurrent(gmill_cell kind, const std::optional<Direction>& forward) const {
  return recurrent(kind, forward, std::nullopt);
}

inline Recurrence Tensor::recurrent(gmill_cell kind, const std::optional<Direction>& forward,
                                    const std::optional<Direction>& backward) const {
  const auto options_of = [](const std::optional<Direction>& direction) -> gmill_recurrent_options {
    const auto [weights, state_weights, bias, state_bias, hidden, memory, order] = direction.value_or(Direction{});
    return {sizeof(gmill_recurrent_options),
            weights.value_,
            state_weights.value_,
            bias.value_,
            state_bias.value_,
            hidden.value_,
            memory.value_,
            order};
  };
  const gmill_recurrent_options first = options_of(forward), second = options_of(backward);
  Recurrence results{*this, *this, *this};
  check(gmill_builder_recurrent(builder_, kind, value_, forward ? &first : nullptr, backward ? &second : nullptr,
                                &results.sequence.value_, &results.hidden.value_, &results.memory.value_));
  return results;
}

inline Tensor operator-(const Tensor& x) { return x.unary(GMILL_UNARY_NEGATE); }
inline Tensor operator~(const Tensor& x) { return x.unary(GMILL_UNARY_NOT); }

#define GMILL_OPERATOR(symbol, kind)                                                                           \
  inline Tensor operator symbol(const Tensor& a, const Tensor& b) { return a.binary(GMILL_BINARY_##kind, b); } \
  inline Tensor operator symbol(const Tensor& a, double b) { return a.binary(GMILL_BINARY_##kind, b); }        \
  inline Tensor operator symbol(double a, const Tensor& b) { return Operand(a).as(b.builder(), b.type()) symbol b; }
#define GMILL_OPERATOR_AND_ASSIGNMENT(symbol, kind) \
  GMILL_OPERATOR(symbol, kind)                      \
  inline void operator symbol## = (const Tensor& a, const Operand& b) { a.assign(a.binary(GMILL_BINARY_##kind, b)); }
GMILL_OPERATOR_AND_ASSIGNMENT(+, ADD)
GMILL_OPERATOR_AND_ASSIGNMENT(-, SUBTRACT)
GMILL_OPERATOR_AND_ASSIGNMENT(*, MULTIPLY)
GMILL_OPERATOR_AND_ASSIGNMENT(/, DIVIDE)
GMILL_OPERATOR_AND_ASSIGNMENT(&, AND)
GMILL_OPERATOR_AND_ASSIGNMENT(|, OR)
GMILL_OPERATOR_AND_ASSIGNMENT(^, XOR)
GMILL_OPERATOR(==, EQUAL)
GMILL_OPERATOR(!=, NOT_EQUAL)
GMILL_OPERATOR(<, LESS)
GMILL_OPERATOR(<=, LESS_EQUAL)
GMILL_OPERATOR(>, GREATER)
GMILL_OPERATOR(>=, GREATER_EQUAL)
#undef GMILL_OPERATOR_AND_ASSIGNMENT
#undef GMILL_OPERATOR

}  // namespace graphmill
