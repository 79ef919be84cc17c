// Calls every operation of the C++ builder. It writes a graph whose outputs are named by their Python spellings, which
// test_builder_hosts.py builds again.
#include "graphmill/graphmill.hpp"

using namespace graphmill;

#define ALSO(spelling, ...) b.output(spelling, __VA_ARGS__)
#define SAME(...) ALSO(#__VA_ARGS__, __VA_ARGS__)

namespace {

void elementwise(Builder& b, const Tensor& x) {
  SAME(x.abs()), SAME(x.sign()), SAME(x.relu()), SAME(x.relu6()), SAME(x.ceil());
  SAME(x.floor()), SAME(x.round()), SAME(x.sqrt()), SAME(x.rsqrt()), SAME(x.reciprocal());
  SAME(x.exp()), SAME(x.exp2()), SAME(x.log()), SAME(x.erf()), SAME(x.sin());
  SAME(x.cos()), SAME(x.tan()), SAME(x.asin()), SAME(x.acos()), SAME(x.atan());
  SAME(x.sinh()), SAME(x.cosh()), SAME(x.tanh()), SAME(x.asinh()), SAME(x.acosh());
  SAME(x.atanh()), SAME(x.sigmoid()), SAME(x.silu()), SAME(x.hard_swish()), SAME(x.softplus());
  SAME(x.softsign()), SAME(x.gelu()), SAME(x.gelu_tanh()), SAME(x.gelu_sigmoid());
  SAME(x.leaky_relu()), SAME(x.clamped_relu(0.1, 1)), SAME(x.thresholded_relu()), SAME(x.elu());
  SAME(x.hard_sigmoid()), SAME(x.scaled_tanh(2, 3)), SAME(x.threshold(1)), SAME(x.prelu(x)), SAME(x.clip(-1, 1));
  SAME(x.minimum(1)), SAME(x.maximum(-x)), SAME(x.fma(x, 2)), SAME((x > 0).select(2, x)), SAME((1 - x) / (x * x + 2));
  SAME((x < 1) & (0 <= x)), SAME((x >= 1) | ~(x != x)), SAME((x == x) ^ (1 > x));
  ALSO("x ** 3", x.pow(3)), ALSO("x.cast('int8')", x.cast(GMILL_INT8));
}

void along_axes(Builder& b, const Tensor& x) {
  SAME(x.sum()), SAME(x.product()), SAME(x.mean()), SAME(x.min());
  SAME(x.max()), SAME(x.sum_of_squares()), SAME(x.l1_norm()), SAME(x.l2_norm());
  SAME(x.log_sum()), SAME(x.log_sum_exp()), SAME(x.arg_min()), SAME(x.arg_max());
  SAME(x.cumulative_sum(1)), SAME(x.softmax()), SAME(x.log_softmax(0)), SAME(x.arg_sort());
  SAME(x.instance_norm()), SAME(x.channel_norm());
  const Tensor v = x(0, all, 0), w = v.abs();
  ALSO("x.sum((0, 1), keepdims=True)", x.sum({0, 1}, true));
  ALSO("x.top_k(2)[0]", x.top_k(2).elements), ALSO("x.top_k(2, 1)[1]", x.top_k(2, 1).positions);
  ALSO("x.layer_norm(-1, x, -x)", x.layer_norm({-1}, x, -x)), ALSO("x.rms_norm(1, x)", x.rms_norm({1}, x));
  ALSO("x.l2_normalize(0)", x.l2_normalize({0}));
  ALSO("x.batch_norm(x[0, :, 0], abs(x[0, :, 0]), x[1, :, 0])", x.batch_norm(v, w, x(1, all, 0)));
}

void layers(Builder& b, const Tensor& x) {
  const Tensor w = x(0), filters = x(range(0, 2), all, range(0, 2)), back = filters.transpose({1, 0, 2});
  const Direction cell{.input_weights = w, .state_weights = w(all, range(0, 1)), .gate_order = "ifgo"};
  ALSO("x.linear(x[0], x[0, :, 0])", x.linear(w, w(all, 0)));
  ALSO("x.matmul(x[0], transpose=True)", x.matmul(w, {}, true));
  ALSO("x.conv(x[:2, :, :2], dilations=2, padding=[(1, 2)])",
       x.conv(filters, {}, {.dilations = {2}, .before = {1}, .after = {2}}));
  ALSO("x.conv_transpose(x[:2, :, :2].transpose((1, 0, 2)), strides=2, groups=2, output_padding=1)",
       x.conv_transpose(back, {}, {.strides = {2}, .groups = 2, .output_padding = {1}}));
  ALSO("x.l2_pool(2, strides=2, ceil=True)", x.pool(GMILL_POOLING_L2, {2}, {.strides = {2}, .ceil_mode = true}));
  ALSO("x.max_pool(2, padding='same')", x.pool(GMILL_POOLING_MAX, {2}, {.padding = GMILL_PADDING_SAME}));
  ALSO("x.lstm(Direction(x[0], x[0, :, :1], gate_order='ifgo'))[2]", x.recurrent(GMILL_CELL_LSTM, cell).memory);
  ALSO("x.lstm(None, Direction(x[0], x[0, :, :1], gate_order='ifgo'))[0]",
       x.recurrent(GMILL_CELL_LSTM, {}, cell).sequence);
}

void movement(Builder& b, const Tensor& x) {
  const Tensor order = x.arg_sort(1), first = b.constant(std::array{0});
  ALSO("x.reshape((-1, 2))", x.reshape({-1, 2}));
  ALSO("x.reshape(x.sizes()[::-1])", x.reshape_dynamic(x.sizes()(reversed)));
  ALSO("x[1:, :1].squeeze(1).unsqueeze(0)", x(range(1), range(0, 1)).squeeze({1}).unsqueeze({0}));
  ALSO("x.pad([(0, 1), (2, 3)], fill=4)", x.pad({0, 2}, {1, 3}, GMILL_PAD_CONSTANT, b.scalar(4)));
  ALSO("x.builder.concatenate([x, -x], 2)", b.concatenate({x, -x}, 2));
  ALSO("x.gather_along_axis(x.arg_sort(1), 1)", x.gather(order, 1, GMILL_INDEXING_ALONG_AXIS));
  ALSO("x.scatter([0], x[1:2])", x.scatter(first, x(range(1, 2))));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  make_graph(CompileOptions().set_output_path(argv[1]), [](Builder& b) {
    const Tensor x = b.input("x", {-1, 4, 5});
    elementwise(b, x), along_axes(b, x), layers(b, x), movement(b, x);
  });
}
