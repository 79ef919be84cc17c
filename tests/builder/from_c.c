/* Calls every function of the builder from C. It writes a graph whose outputs are named by NumPy expressions, which
 * test_builder_hosts.py evaluates, and it checks the faults that only C can make. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graphmill/builder.h"

static gmill_builder* b;
static gmill_value* y;

static void expect(gmill_status status, gmill_status wanted, const char* words, int line) {
  if (status == wanted && (!words || strstr(gmill_last_error(), words))) return;
  fprintf(stderr, "line %d: status %d: %s\n", line, status, gmill_last_error());
  exit(1);
}

#define OK(call) expect(call, GMILL_OK, NULL, __LINE__)
#define REFUSED(call, words) expect(call, GMILL_INVALID_ARGUMENT, words, __LINE__)
#define GIVES(call, expression) (OK(call), OK(gmill_builder_output(b, expression, y)))
#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define TENSOR(code, array, count, ...) \
  (&(gmill_tensor){.type = code, .rank = count, .shape = {__VA_ARGS__}, .data = array, .size = sizeof array})

static float numbers[] = {1, 2, 3, 4};
static uint8_t bits[] = {0xe4, 0x8f};

static void constants(void) {
  int32_t places[] = {1, 2, 0, 0, 0, 2, 1, 1}, starts[] = {0, 3, 4}, columns[] = {2, 0, 1, 1};
  gmill_tensor vector = *TENSOR(GMILL_FLOAT32, numbers, 1, 4), turned = *TENSOR(GMILL_FLOAT32, numbers, 2, 2, 2);
  turned.strides[0] = 1, turned.strides[1] = 2;
  GIVES(gmill_builder_scalar(b, GMILL_INT16, -3, &y), "int16(-3)");
  GIVES(gmill_builder_constant(b, &turned, &y), "float32([[1, 3], [2, 4]])");
  GIVES(gmill_builder_constant(b, TENSOR(GMILL_INT4, bits, 1, 4), &y), "int8([4, -2, -1, -8])");
  GIVES(gmill_builder_constant(b, TENSOR(GMILL_UINT3, bits, 1, 5), &y), "uint8([4, 4, 7, 7, 0])");
  GIVES(gmill_builder_indexed_constant(b, TENSOR(GMILL_INDEXED2, bits, 2, 2, 3), &vector, &y),
        "float32([[1, 2, 3], [4, 4, 4]])");
  GIVES(gmill_builder_coo_constant(b, 2, LIST(2, 3), TENSOR(GMILL_INT32, places, 2, 4, 2), &vector, &y),
        "float32([[2, 0, 3], [0, 4, 1]])");
  GIVES(gmill_builder_csr_constant(b, LIST(2, 3), TENSOR(GMILL_INT32, starts, 1, 3), TENSOR(GMILL_INT32, columns, 1, 4),
                                   TENSOR(GMILL_INT4, bits, 1, 4), &y),
        "int8([[-2, -1, 4], [0, -8, 0]])");
  REFUSED(gmill_builder_reloadable(b, &vector, &y), "'name' is null");
  vector.name = "weight";
  GIVES(gmill_builder_reloadable(b, &vector, &y), "float32([1, 2, 3, 4])");
  REFUSED(gmill_builder_constant(b, TENSOR(GMILL_INT4, bits, 1, 5), &y), "needs 3 bytes, but its buffer has 2");
  REFUSED(gmill_builder_constant(b, TENSOR(GMILL_INDEXED4, bits, 1, 4), &y), "needs a palette");
  REFUSED(gmill_builder_scalar(b, GMILL_UINT8, 256, &y), "uint8 cannot hold 256");
  REFUSED(gmill_builder_scalar(b, GMILL_INT4, 1, &y), "int4 is only for");
}

static void arithmetic(gmill_value* x) {
  gmill_value *two, *positions;
  OK(gmill_builder_scalar(b, GMILL_FLOAT32, 2, &two));
  GIVES(gmill_builder_cast(b, x, GMILL_INT32, &y), "int32(x)");
  GIVES(gmill_builder_unary(b, GMILL_UNARY_TANH, x, &y), "tanh(x)");
  GIVES(gmill_builder_activation(b, GMILL_ACTIVATION_SCALED_TANH, x, 2, 3, &y), "2 * tanh(3 * x)");
  GIVES(gmill_builder_binary(b, GMILL_BINARY_SUBTRACT, two, x, &y), "2 - x");
  GIVES(gmill_builder_ternary(b, GMILL_TERNARY_FMA, x, two, x, &y), "x * 2 + x");
  GIVES(gmill_builder_reduce(b, GMILL_REDUCTION_MAX, x, 2, LIST(-1, 0), false, &y), "x.max((0, 2))");
  GIVES(gmill_builder_cumulative_sum(b, x, 1, true, false, &y), "x.cumsum(1) - x");
  GIVES(gmill_builder_softmax(b, x, 0, false, &y), "exp(x) / exp(x).sum(0)");
  GIVES(gmill_builder_top_k(b, x, 2, 2, false, &y, &positions), "sort(x)[..., :2]");
  GIVES(gmill_builder_arg_sort(b, x, 1, true, &y), "int32(argsort(-x, 1))");
  const gmill_normalization_options norm = {.struct_size = sizeof norm, .axis_count = 1, .axes = LIST(0), .bias = two};
  GIVES(gmill_builder_normalize(b, GMILL_NORMALIZATION_LAYER, x, &norm, &y), "(x - x.mean(0)) / x.std(0) + 2");
}

static void layers(gmill_value* x) {
  float ones[] = {1, 1, 1, 1, 1};
  gmill_value *filters, *row, *one;
  OK(gmill_builder_constant(b, TENSOR(GMILL_FLOAT32, ones, 3, 4, 1, 1), &filters));
  OK(gmill_builder_constant(b, TENSOR(GMILL_FLOAT32, ones, 2, 1, 5), &row));
  OK(gmill_builder_constant(b, TENSOR(GMILL_FLOAT32, ones, 2, 1, 1), &one));
  const gmill_window_options window = {.struct_size = sizeof window, .strides = {2}, .groups = 4};
  const gmill_recurrent_options cell = {.struct_size = sizeof cell, .input_weights = row, .state_weights = one};
  GIVES(gmill_builder_matmul(b, x, row, NULL, false, true, &y), "x.sum(2)[..., None]");
  GIVES(gmill_builder_conv(b, x, filters, NULL, &window, &y), "x[..., ::2]");
  GIVES(gmill_builder_conv_transpose(b, x, filters, NULL, NULL, &y), "x.sum(1)[:, None]");
  GIVES(gmill_builder_pool(b, GMILL_POOLING_MAX, x, 1, LIST(2), NULL, &y), "maximum(x[..., 1:], x[..., :-1])");
  gmill_value* sequence;
  GIVES(gmill_builder_recurrent(b, GMILL_CELL_RNN_TANH, x, &cell, NULL, &sequence, &y, NULL),
        "tanh(x[2].sum(1) + tanh(x[1].sum(1) + tanh(x[0].sum(1))))[:, None]");

  REFUSED(gmill_builder_pool(b, GMILL_POOLING_MAX, x, 1, LIST(2), &window, &y), "only convolutions have groups");
  struct {
    gmill_window_options known;
    int64_t later;
  } longer = {{.struct_size = 0}, 0};
  REFUSED(gmill_builder_conv_transpose(b, x, filters, NULL, &longer.known, &y), "struct_size is 0");
  longer.known.struct_size = sizeof longer;
  OK(gmill_builder_conv_transpose(b, x, filters, NULL, &longer.known, &y));
  longer.later = 1;
  expect(gmill_builder_conv_transpose(b, x, filters, NULL, &longer.known, &y), GMILL_UNSUPPORTED, "later", __LINE__);
}

static void movement(gmill_value* x) {
  gmill_value *sizes, *index, *copy, *view;
  GIVES(gmill_builder_shape(b, x, &y), "int32(x.shape)");
  sizes = y;
  GIVES(gmill_builder_transpose(b, x, 3, LIST(2, 1, 0), &y), "x.T");
  GIVES(gmill_builder_reshape_dynamic(b, y, sizes, &y), "x.T.reshape(x.shape)");
  GIVES(gmill_builder_reshape(b, x, 2, LIST(-1, 1), &y), "x.reshape(-1, 1)");
  GIVES(gmill_builder_squeeze(b, y, 1, LIST(1), &y), "x.ravel()");
  GIVES(gmill_builder_unsqueeze(b, x, 1, LIST(1), &y), "x[:, None]");
  GIVES(gmill_builder_concatenate(b, 2, (gmill_value*[]){x, x}, 1, &y), "hstack([x, x])");
  GIVES(gmill_builder_pad(b, GMILL_PAD_REPLICATE, x, 1, LIST(1), LIST(0), NULL, &y), "x[..., [0, 0, 1, 2, 3, 4]]");
  GIVES(gmill_builder_slice(b, x, 2, (gmill_range[]){{-1, 0, 0, true}, {1, GMILL_END, 2, false}}, &y), "x[-1, 1::2]");
  OK(gmill_builder_scalar(b, GMILL_INT32, 1, &index));
  GIVES(gmill_builder_gather(b, GMILL_INDEXING_SLICES, x, index, 0, &y), "x[1]");
  gmill_value* const second = y;
  GIVES(gmill_builder_scatter(b, GMILL_INDEXING_SLICES, x, index, 0, second, GMILL_SCATTER_ADD, &y),
        "stack([x[0], 2 * x[1], x[2]])");
  OK(gmill_builder_cast(b, x, GMILL_FLOAT32, &copy));
  OK(gmill_builder_slice(b, copy, 1, &(gmill_range){0, 2, 1, false}, &view));
  OK(gmill_builder_assign(b, view, second));
  OK(gmill_builder_output(b, "x[[1, 1, 2]]", copy));
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const gmill_size sizes[] = {{1, GMILL_DYNAMIC, "time"}, {4, 4, NULL}, {5, 5, NULL}};
  gmill_value* x;
  gmill_tensor described;
  OK(gmill_builder_make(NULL, &b));
  OK(gmill_builder_input(b, "x", GMILL_INTENT_IN, GMILL_FLOAT32, 3, sizes, &x));
  OK(gmill_builder_get_tensor(b, x, &described));
  if (described.rank != 3 || described.shape[0] != GMILL_DYNAMIC || described.shape[2] != 5) return 3;
  constants();
  arithmetic(x);
  layers(x);
  movement(x);

  OK(gmill_builder_set_label(b, "faults"));
  REFUSED(gmill_builder_unary(NULL, GMILL_UNARY_ABS, x, &y), "'builder' is null");
  REFUSED(gmill_builder_unary(b, GMILL_UNARY_ABS, NULL, &y), "unary in 'faults': 'x' is null");
  REFUSED(gmill_builder_unary(b, GMILL_UNARY_ABS, x, NULL), "'result' is null");
  REFUSED(gmill_builder_unary(b, (gmill_unary)60, x, &y), "60 is not a kind");
  REFUSED(gmill_builder_squeeze(b, x, 1, NULL, &y), "'axes' is null");
  REFUSED(gmill_builder_normalize(b, GMILL_NORMALIZATION_RMS, x, NULL, &y), "'options' is null");
  REFUSED(gmill_builder_input(b, "z", GMILL_INTENT_OUT, GMILL_FLOAT32, 0, NULL, &y), "in or in-out");

  gmill_compile_options* options;
  gmill_graph* graph;
  OK(gmill_compile_options_make(&options));
  OK(gmill_compile_options_set_output_path(options, argv[1]));
  REFUSED(gmill_compile_from_builders(0, NULL, options, &graph), "no builders");
  OK(gmill_compile_from_builders(1, &b, options, &graph));
  gmill_builder_destroy(b);
  gmill_graph_destroy(graph);
  gmill_compile_options_destroy(options);
  return 0;
}
