/* Graphmill's builder: define a function in code, with no model file. Link with libgraphmill-compile and libgraphmill.
 *
 * The conventions are those of graphmill.h. No call here is safe on a real-time thread. In addition:
 *
 * - A negative axis or index counts from the end. Shapes broadcast as in NumPy.
 * - Operands have the same type, unless a call says otherwise. Only gmill_builder_cast converts.
 * - What the sizes must satisfy is checked at once where they are fixed, and otherwise when a context gets its shapes.
 */
#ifndef GRAPHMILL_BUILDER_H
#define GRAPHMILL_BUILDER_H

#include "graphmill/compile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One function under construction. One thread may use it at a time. A call that fails leaves it as it was. */
typedef struct gmill_builder gmill_builder;

/* A tensor of that function. It belongs to its builder, and lives as long. */
typedef struct gmill_value gmill_value;

/* A NULL `function` is named "main". */
GMILL_API gmill_status gmill_builder_make(const char* function, gmill_builder** builder);
/* Graphs that were compiled from it stay usable. NULL is ignored. */
GMILL_API void gmill_builder_destroy(gmill_builder* builder);

/* Makes a graph with the function of each builder, and stores the weights that they share once. The builders can be
 * extended and compiled again. `options` may be NULL, and may not hold shapes, pins, outputs or reloadable names. */
GMILL_API gmill_status gmill_compile_from_builders(size_t count, gmill_builder* const* builders,
                                                   const gmill_compile_options* options, gmill_graph** graph);

/* Names the operations that follow, in profiles and messages. With NULL, the default, they are numbered. */
GMILL_API gmill_status gmill_builder_set_label(gmill_builder* builder, const char* label);

/* The type and shape of a value, with GMILL_DYNAMIC for each size that can vary. */
GMILL_API gmill_status gmill_builder_get_tensor(gmill_builder* builder, const gmill_value* x, gmill_tensor* tensor);

/* ---- Arguments ---- */

/* The sizes that an axis may have. It is fixed where the two are equal. GMILL_DYNAMIC in either means no limit. */
typedef struct gmill_size {
  int64_t min, max;
  const char* name; /* Flexible axes that have the same name have the same size. May be NULL. */
} gmill_size;

/* `intent` is GMILL_INTENT_IN, or GMILL_INTENT_IN_OUT for an argument that gmill_builder_assign may write to. */
GMILL_API gmill_status gmill_builder_input(gmill_builder* builder, const char* name, gmill_intent intent,
                                           gmill_type type, size_t rank, const gmill_size* sizes, gmill_value** result);

/* Adds an output, with the elements that `x` has now. */
GMILL_API gmill_status gmill_builder_output(gmill_builder* builder, const char* name, const gmill_value* x);

/* ---- Constants. All these copy what they are given. ---- */

/* A number that the type cannot hold is refused, unless the type is a float, which rounds it. */
GMILL_API gmill_status gmill_builder_scalar(gmill_builder* builder, gmill_type type, double number,
                                            gmill_value** result);

/* Integers of under 8 bits are row-major, with no padding between rows. They stay packed in the graph file, and give a
 * value of GMILL_INT8 or GMILL_UINT8. */
GMILL_API gmill_status gmill_builder_constant(gmill_builder* builder, const gmill_tensor* elements,
                                              gmill_value** result);

/* `indices` has an indexed or unsigned type of up to 8 bits. `palette` is a vector with an element for each code. */
GMILL_API gmill_status gmill_builder_indexed_constant(gmill_builder* builder, const gmill_tensor* indices,
                                                      const gmill_tensor* palette, gmill_value** result);

/* Zeros, except for `elements` [count] at the integer `coordinates` [count, rank]. They may be in any order, and those
 * at the same place add up. The graph file does not store the zeros. */
GMILL_API gmill_status gmill_builder_coo_constant(gmill_builder* builder, size_t rank, const int64_t* shape,
                                                  const gmill_tensor* coordinates, const gmill_tensor* elements,
                                                  gmill_value** result);

/* The same, for a matrix whose row i has the `columns` and `elements` from row_starts[i] up to row_starts[i + 1]. */
GMILL_API gmill_status gmill_builder_csr_constant(gmill_builder* builder, const int64_t shape[2],
                                                  const gmill_tensor* row_starts, const gmill_tensor* columns,
                                                  const gmill_tensor* elements, gmill_value** result);

/* A weight that gmill_graph_reload can replace, under the tensor's name. Functions that use one name share it. */
GMILL_API gmill_status gmill_builder_reloadable(gmill_builder* builder, const gmill_tensor* weight,
                                                gmill_value** result);

/* ---- Elementwise operations ---- */

/* Floats go to integers toward zero, saturating, and NaN gives 0. */
GMILL_API gmill_status gmill_builder_cast(gmill_builder* builder, const gmill_value* x, gmill_type type,
                                          gmill_value** result);

typedef enum gmill_unary GMILL_INT {
  GMILL_UNARY_NEGATE = 0,
  GMILL_UNARY_ABS = 1,
  GMILL_UNARY_SIGN = 2,
  GMILL_UNARY_NOT = 3, /* Of a boolean, or of each bit of an integer. */
  GMILL_UNARY_RELU = 4,
  GMILL_UNARY_RELU6 = 5,
  /* The rest take floats. */
  GMILL_UNARY_CEIL = 6,
  GMILL_UNARY_FLOOR = 7,
  GMILL_UNARY_ROUND = 8, /* Halves go to the even neighbour. */
  GMILL_UNARY_SQRT = 9,
  GMILL_UNARY_RSQRT = 10,
  GMILL_UNARY_RECIPROCAL = 11,
  GMILL_UNARY_EXP = 12,
  GMILL_UNARY_EXP2 = 13,
  GMILL_UNARY_LOG = 14,
  GMILL_UNARY_ERF = 15,
  GMILL_UNARY_SIN = 16,
  GMILL_UNARY_COS = 17,
  GMILL_UNARY_TAN = 18,
  GMILL_UNARY_ASIN = 19,
  GMILL_UNARY_ACOS = 20,
  GMILL_UNARY_ATAN = 21,
  GMILL_UNARY_SINH = 22,
  GMILL_UNARY_COSH = 23,
  GMILL_UNARY_TANH = 24,
  GMILL_UNARY_ASINH = 25,
  GMILL_UNARY_ACOSH = 26,
  GMILL_UNARY_ATANH = 27,
  GMILL_UNARY_SIGMOID = 28,
  GMILL_UNARY_SILU = 29,
  GMILL_UNARY_HARD_SWISH = 30, /* x * clip(x / 6 + 0.5, 0, 1) */
  GMILL_UNARY_SOFTPLUS = 31,
  GMILL_UNARY_SOFTSIGN = 32,
  GMILL_UNARY_GELU = 33,
  GMILL_UNARY_GELU_TANH = 34,
  GMILL_UNARY_GELU_SIGMOID = 35 /* x * sigmoid(1.702 * x) */
} gmill_unary;

GMILL_API gmill_status gmill_builder_unary(gmill_builder* builder, gmill_unary kind, const gmill_value* x,
                                           gmill_value** result);

/* Functions of floats that have parameters. */
typedef enum gmill_activation GMILL_INT {
  GMILL_ACTIVATION_LEAKY_RELU = 0,       /* x < 0 ? alpha * x : x */
  GMILL_ACTIVATION_CLAMPED_RELU = 1,     /* min(x < 0 ? alpha * x : x, beta) */
  GMILL_ACTIVATION_THRESHOLDED_RELU = 2, /* x < alpha ? 0 : x */
  GMILL_ACTIVATION_ELU = 3,              /* x < 0 ? alpha * (exp(x) - 1) : x */
  GMILL_ACTIVATION_HARD_SIGMOID = 4,     /* clip(alpha * x + beta, 0, 1) */
  GMILL_ACTIVATION_SCALED_TANH = 5       /* alpha * tanh(beta * x) */
} gmill_activation;

GMILL_API gmill_status gmill_builder_activation(gmill_builder* builder, gmill_activation kind, const gmill_value* x,
                                                double alpha, double beta, gmill_value** result);

typedef enum gmill_binary GMILL_INT {
  GMILL_BINARY_ADD = 0,
  GMILL_BINARY_SUBTRACT = 1,
  GMILL_BINARY_MULTIPLY = 2,
  GMILL_BINARY_DIVIDE = 3, /* Integers round toward zero, and a zero divisor gives 0. */
  GMILL_BINARY_POW = 4,
  GMILL_BINARY_MIN = 5,
  GMILL_BINARY_MAX = 6,
  GMILL_BINARY_PRELU = 7, /* a < 0 ? a * b : a */
  /* Of booleans, or of each bit of integers. */
  GMILL_BINARY_AND = 8,
  GMILL_BINARY_OR = 9,
  GMILL_BINARY_XOR = 10,
  /* These give booleans. */
  GMILL_BINARY_EQUAL = 11,
  GMILL_BINARY_NOT_EQUAL = 12,
  GMILL_BINARY_LESS = 13,
  GMILL_BINARY_LESS_EQUAL = 14,
  GMILL_BINARY_GREATER = 15,
  GMILL_BINARY_GREATER_EQUAL = 16
} gmill_binary;

GMILL_API gmill_status gmill_builder_binary(gmill_builder* builder, gmill_binary kind, const gmill_value* a,
                                            const gmill_value* b, gmill_value** result);

typedef enum gmill_ternary GMILL_INT {
  GMILL_TERNARY_FMA = 0,   /* a * b + c, whose product may be rounded. */
  GMILL_TERNARY_CLIP = 1,  /* min(max(a, b), c) */
  GMILL_TERNARY_SELECT = 2 /* a ? b : c, for a boolean a. */
} gmill_ternary;

GMILL_API gmill_status gmill_builder_ternary(gmill_builder* builder, gmill_ternary kind, const gmill_value* a,
                                             const gmill_value* b, const gmill_value* c, gmill_value** result);

/* ---- Along axes. Positions are GMILL_INT32, and ties go to the lower one. ---- */

typedef enum gmill_reduction GMILL_INT {
  GMILL_REDUCTION_SUM = 0,
  GMILL_REDUCTION_PRODUCT = 1,
  GMILL_REDUCTION_MEAN = 2,
  GMILL_REDUCTION_MIN = 3,
  GMILL_REDUCTION_MAX = 4,
  GMILL_REDUCTION_SUM_OF_SQUARES = 5,
  GMILL_REDUCTION_L1_NORM = 6,
  GMILL_REDUCTION_L2_NORM = 7,
  GMILL_REDUCTION_LOG_SUM = 8,
  GMILL_REDUCTION_LOG_SUM_EXP = 9,
  /* Over several axes, positions count through them in row-major order. */
  GMILL_REDUCTION_ARG_MIN = 10,
  GMILL_REDUCTION_ARG_MAX = 11
} gmill_reduction;

/* Reduces just the axes listed. `keep_axes` leaves them in the result, with size 1. */
GMILL_API gmill_status gmill_builder_reduce(gmill_builder* builder, gmill_reduction kind, const gmill_value* x,
                                            size_t count, const int64_t* axes, bool keep_axes, gmill_value** result);

/* An exclusive sum leaves out its own position. A reverse one starts from the end. */
GMILL_API gmill_status gmill_builder_cumulative_sum(gmill_builder* builder, const gmill_value* x, int64_t axis,
                                                    bool exclusive, bool reverse, gmill_value** result);

GMILL_API gmill_status gmill_builder_softmax(gmill_builder* builder, const gmill_value* x, int64_t axis, bool logarithm,
                                             gmill_value** result);

/* The `k` largest or smallest elements, best first, and where they were. */
GMILL_API gmill_status gmill_builder_top_k(gmill_builder* builder, const gmill_value* x, int64_t axis, int64_t k,
                                           bool largest, gmill_value** elements, gmill_value** positions);

GMILL_API gmill_status gmill_builder_arg_sort(gmill_builder* builder, const gmill_value* x, int64_t axis,
                                              bool descending, gmill_value** result);

typedef enum gmill_normalization GMILL_INT {
  /* These work over the axes listed. The scale and the bias broadcast to x. */
  GMILL_NORMALIZATION_LAYER = 0, /* (x - mean) / sqrt(variance + epsilon) */
  GMILL_NORMALIZATION_RMS = 1,   /* x / sqrt(mean(x * x) + epsilon) */
  GMILL_NORMALIZATION_L2 = 2,    /* x / sqrt(sum(x * x) + epsilon) */
  /* These are layer norms of x [batch, channels, ...], whose parameters have an element for each channel. */
  GMILL_NORMALIZATION_INSTANCE = 3, /* Over the axes after the channels. */
  GMILL_NORMALIZATION_CHANNEL = 4,  /* Over the channels. */
  GMILL_NORMALIZATION_BATCH = 5     /* With the mean and the variance that are given. */
} gmill_normalization;

typedef struct gmill_normalization_options {
  size_t struct_size;
  double epsilon;
  size_t axis_count;
  const int64_t* axes;
  const gmill_value *scale, *bias; /* Optional. They apply last. */
  const gmill_value *mean, *variance;
} gmill_normalization_options;

GMILL_API gmill_status gmill_builder_normalize(gmill_builder* builder, gmill_normalization kind, const gmill_value* x,
                                               const gmill_normalization_options* options, gmill_value** result);

/* ---- Layers. A `bias` may be NULL. ---- */

/* NumPy's matmul, plus a bias. Transposing swaps the last two axes. A linear layer transposes `b`. */
GMILL_API gmill_status gmill_builder_matmul(gmill_builder* builder, const gmill_value* a, const gmill_value* b,
                                            const gmill_value* bias, bool transpose_a, bool transpose_b,
                                            gmill_value** result);

#define GMILL_MAX_WINDOW_RANK 3

typedef enum gmill_padding GMILL_INT {
  GMILL_PADDING_EXPLICIT = 0, /* By `before` and `after`. With zeros there, it is "valid" padding. */
  /* Enough to give size / stride outputs, rounded up, or size * stride if transposed. */
  GMILL_PADDING_SAME = 1,      /* The larger half of an odd amount goes at the end. */
  GMILL_PADDING_SAME_LOWER = 2 /* It goes at the start. */
} gmill_padding;

/* For x [batch, channels, spatial axes]. Each array has an entry for each spatial axis. */
typedef struct gmill_window_options {
  size_t struct_size;
  int64_t strides[GMILL_MAX_WINDOW_RANK], dilations[GMILL_MAX_WINDOW_RANK]; /* 0 means 1. */
  int64_t before[GMILL_MAX_WINDOW_RANK], after[GMILL_MAX_WINDOW_RANK];
  gmill_padding padding;
  bool ceil_mode; /* For pools: keeps a last window that runs past the padding, unless it starts after x ends. */
  int64_t groups; /* For convolutions. 0 means 1. */
  int64_t output_padding[GMILL_MAX_WINDOW_RANK]; /* For transposed convolutions: more outputs at the end. */
} gmill_window_options;

/* The weights are [outputs, channels / groups, taps...]. Here and in the next two, `options` may be NULL. */
GMILL_API gmill_status gmill_builder_conv(gmill_builder* builder, const gmill_value* x, const gmill_value* weights,
                                          const gmill_value* bias, const gmill_window_options* options,
                                          gmill_value** result);

/* The weights are [channels, outputs / groups, taps...]. The padding is cropped from the result. */
GMILL_API gmill_status gmill_builder_conv_transpose(gmill_builder* builder, const gmill_value* x,
                                                    const gmill_value* weights, const gmill_value* bias,
                                                    const gmill_window_options* options, gmill_value** result);

typedef enum gmill_pooling GMILL_INT {
  GMILL_POOLING_MAX = 0,
  GMILL_POOLING_AVERAGE = 1,
  GMILL_POOLING_AVERAGE_WITH_PADDING = 2, /* Counts the padding as zeros. */
  GMILL_POOLING_L2 = 3
} gmill_pooling;

/* `sizes` has the window's size along each of the `count` spatial axes. */
GMILL_API gmill_status gmill_builder_pool(gmill_builder* builder, gmill_pooling kind, const gmill_value* x,
                                          size_t count, const int64_t* sizes, const gmill_window_options* options,
                                          gmill_value** result);

typedef enum gmill_cell GMILL_INT {
  GMILL_CELL_RNN_TANH = 0,
  GMILL_CELL_RNN_RELU = 1,
  GMILL_CELL_GRU = 2,              /* Resets the state after its product with the weights, as PyTorch does. */
  GMILL_CELL_GRU_RESET_BEFORE = 3, /* Resets it before. */
  GMILL_CELL_LSTM = 4
} gmill_cell;

/* One direction of a recurrent layer with H hidden units. All but the weights are optional. */
typedef struct gmill_recurrent_options {
  size_t struct_size;
  const gmill_value* input_weights;           /* [gates * H, features] */
  const gmill_value* state_weights;           /* [gates * H, H] */
  const gmill_value *input_bias, *state_bias; /* [gates * H] */
  const gmill_value *hidden, *memory;         /* [batch, H], the first states. Only an LSTM has a memory. */
  /* The order of the gates in the weights and biases. An LSTM's default is "ifog": input, forget, output, candidate.
   * A GRU's is "rnz": reset, candidate, update. PyTorch has "ifgo" and "rzn", and ONNX has "iofg" and "zrn". */
  const char* gate_order;
} gmill_recurrent_options;

/* Runs over x [time, batch, features] in one direction or both: `forward` or `backward` may be NULL. It gives the
 * `sequence` [time, batch, H] and the last states [batch, H], with the directions joined along the last axis.
 * `hidden` and `memory` may be NULL. */
GMILL_API gmill_status gmill_builder_recurrent(gmill_builder* builder, gmill_cell kind, const gmill_value* x,
                                               const gmill_recurrent_options* forward,
                                               const gmill_recurrent_options* backward, gmill_value** sequence,
                                               gmill_value** hidden, gmill_value** memory);

/* ---- Shapes ---- */

/* The sizes of x, as a vector of GMILL_INT32. Arithmetic on them is done when shapes are set, not in each call. */
GMILL_API gmill_status gmill_builder_shape(gmill_builder* builder, const gmill_value* x, gmill_value** result);

/* One size may be -1, for whatever the others leave. */
GMILL_API gmill_status gmill_builder_reshape(gmill_builder* builder, const gmill_value* x, size_t rank,
                                             const int64_t* shape, gmill_value** result);

/* The same, to the sizes in an integer vector of fixed length. */
GMILL_API gmill_status gmill_builder_reshape_dynamic(gmill_builder* builder, const gmill_value* x,
                                                     const gmill_value* shape, gmill_value** result);

/* Axis i of the result is axis axes[i] of x. */
GMILL_API gmill_status gmill_builder_transpose(gmill_builder* builder, const gmill_value* x, size_t count,
                                               const int64_t* axes, gmill_value** result);

/* Drops axes of size 1. */
GMILL_API gmill_status gmill_builder_squeeze(gmill_builder* builder, const gmill_value* x, size_t count,
                                             const int64_t* axes, gmill_value** result);

/* Adds axes of size 1. They are numbered as in the result. */
GMILL_API gmill_status gmill_builder_unsqueeze(gmill_builder* builder, const gmill_value* x, size_t count,
                                               const int64_t* axes, gmill_value** result);

GMILL_API gmill_status gmill_builder_concatenate(gmill_builder* builder, size_t count, gmill_value* const* parts,
                                                 int64_t axis, gmill_value** result);

typedef enum gmill_pad_mode GMILL_INT {
  GMILL_PAD_CONSTANT = 0,
  GMILL_PAD_REFLECT = 1, /* Mirrors about the outermost element, which is not repeated. */
  GMILL_PAD_REPLICATE = 2
} gmill_pad_mode;

/* Pads the last `count` axes. `fill` is the scalar for GMILL_PAD_CONSTANT, or NULL for zero. */
GMILL_API gmill_status gmill_builder_pad(gmill_builder* builder, gmill_pad_mode mode, const gmill_value* x,
                                         size_t count, const int64_t* before, const int64_t* after,
                                         const gmill_value* fill, gmill_value** result);

/* ---- Slices and indices ---- */

/* Lies past the end of any axis, as -GMILL_END lies before its start. */
#define GMILL_END INT64_MAX

/* Python's start:stop:step. Bounds that are out of range are clamped. */
typedef struct gmill_range {
  int64_t start, stop, step;
  bool is_index; /* Takes only `start`, which must be in range, and drops the axis. */
} gmill_range;

/* A view of x, with a range for each of its first `count` axes. Reading the view gives what x holds at the time, and
 * assigning to it changes x. No other operation gives a view. */
GMILL_API gmill_status gmill_builder_slice(gmill_builder* builder, gmill_value* x, size_t count,
                                           const gmill_range* ranges, gmill_value** result);

/* Gives `target` the elements of `source`, broadcast. Operations added later see them, and earlier ones do not. After
 * a call, an in-out argument holds what it was last given. Other inputs cannot be assigned to. */
GMILL_API gmill_status gmill_builder_assign(gmill_builder* builder, gmill_value* target, const gmill_value* source);

/* Indices are integers. One that is out of range fails the call that meets it, with GMILL_INVALID_DATA. */
typedef enum gmill_indexing GMILL_INT {
  GMILL_INDEXING_SLICES = 0,     /* Each picks a whole slice across `axis`, as NumPy's take does. */
  GMILL_INDEXING_ALONG_AXIS = 1, /* Each replaces its own position along `axis`, as in take_along_axis. */
  GMILL_INDEXING_ND = 2          /* Their last axis holds coordinates on the first axes of x. `axis` must be 0. */
} gmill_indexing;

GMILL_API gmill_status gmill_builder_gather(gmill_builder* builder, gmill_indexing kind, const gmill_value* x,
                                            const gmill_value* indices, int64_t axis, gmill_value** result);

typedef enum gmill_scatter_mode GMILL_INT {
  GMILL_SCATTER_UPDATE = 0, /* Of repeated indices, the last counts. In the other modes, all do. */
  GMILL_SCATTER_ADD = 1,
  GMILL_SCATTER_SUBTRACT = 2,
  GMILL_SCATTER_MULTIPLY = 3,
  GMILL_SCATTER_DIVIDE = 4,
  GMILL_SCATTER_MIN = 5,
  GMILL_SCATTER_MAX = 6
} gmill_scatter_mode;

/* A copy of x, combined with `updates`, which have the shape that gathering would give. */
GMILL_API gmill_status gmill_builder_scatter(gmill_builder* builder, gmill_indexing kind, const gmill_value* x,
                                             const gmill_value* indices, int64_t axis, const gmill_value* updates,
                                             gmill_scatter_mode mode, gmill_value** result);

#ifdef __cplusplus
}
#endif

#endif
