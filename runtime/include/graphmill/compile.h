/* Graphmill's compiler: a model in, a graph out. Link with libgraphmill-compile and libgraphmill.
 *
 * The conventions are those of graphmill.h. No call here is safe on a real-time thread.
 */
#ifndef GRAPHMILL_COMPILE_H
#define GRAPHMILL_COMPILE_H

#include "graphmill/graphmill.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Setters copy what they are given. Any number of threads may compile with the options while none changes them, and
 * they may be destroyed as soon as a compile returns. A string from a getter lives until its option is next set. */
typedef struct gmill_compile_options gmill_compile_options;

typedef enum gmill_optimization GMILL_INT {
  GMILL_OPTIMIZE_SPEED = 0, /* The default. */
  GMILL_OPTIMIZE_SIZE = 1,  /* Leaves out of the file whatever only saves time. */
  GMILL_OPTIMIZE_NONE = 2   /* Computes the model as written, to check the optimiser against. */
} gmill_optimization;

typedef enum gmill_precision GMILL_INT {
  GMILL_PRECISION_F32 = 0, /* The default. */
  GMILL_PRECISION_HALF = 1 /* As accurate as float16, with the range of float32: products are done in 16 bits. */
} gmill_precision;

/* A graph runs on every CPU, whatever its target. */
typedef enum gmill_target_system GMILL_INT {
  GMILL_TARGET_GENERIC = 0, /* The default: the widest instructions that the CPU has. */
  /* No wider than these, so that all CPUs that have them run the same kernels. */
  GMILL_TARGET_SSE42 = 1,
  GMILL_TARGET_AVX2 = 2,
  GMILL_TARGET_AVX512 = 3,
  GMILL_TARGET_NEON = 4
} gmill_target_system;

GMILL_API gmill_status gmill_compile_options_make(gmill_compile_options** options);
/* NULL is ignored. */
GMILL_API void gmill_compile_options_destroy(gmill_compile_options* options);

/* ---- The graph ---- */

/* Where the graph file is written. An earlier file is replaced in one step, and only by a complete one.
 * NULL, the default, keeps the graph in memory. */
GMILL_API gmill_status gmill_compile_options_set_output_path(gmill_compile_options* options, const char* path);
GMILL_API gmill_status gmill_compile_options_get_output_path(const gmill_compile_options* options, const char** path);

/* A descriptor to write the graph file to, in place of the path. A regular file is truncated first. The caller keeps
 * it open until the compile returns, and the graph does not depend on it after that. The default is -1, for none. */
GMILL_API gmill_status gmill_compile_options_set_output_fd(gmill_compile_options* options, int fd);
GMILL_API gmill_status gmill_compile_options_get_output_fd(const gmill_compile_options* options, int* fd);

/* Each call of the graph runs on one thread, and can have the real-time guarantee. The default is false. */
GMILL_API gmill_status gmill_compile_options_set_target_single_thread(gmill_compile_options* options, bool enabled);
GMILL_API gmill_status gmill_compile_options_get_target_single_thread(const gmill_compile_options* options,
                                                                      bool* enabled);

GMILL_API gmill_status gmill_compile_options_set_target_system(gmill_compile_options* options,
                                                               gmill_target_system target);
GMILL_API gmill_status gmill_compile_options_get_target_system(const gmill_compile_options* options,
                                                               gmill_target_system* target);

GMILL_API gmill_status gmill_compile_options_set_optimization_preference(gmill_compile_options* options,
                                                                         gmill_optimization preference);
GMILL_API gmill_status gmill_compile_options_get_optimization_preference(const gmill_compile_options* options,
                                                                         gmill_optimization* preference);

/* Arguments keep their types at any precision. */
GMILL_API gmill_status gmill_compile_options_set_precision(gmill_compile_options* options, gmill_precision precision);
GMILL_API gmill_status gmill_compile_options_get_precision(const gmill_compile_options* options,
                                                           gmill_precision* precision);

/* Exempts one of the model's nodes, and whatever is fused with it, from half precision. */
GMILL_API gmill_status gmill_compile_options_keep_float32(gmill_compile_options* options, const char* layer);

/* Keeps the names of the model's nodes, for profiles and messages. The default is true. */
GMILL_API gmill_status gmill_compile_options_set_generate_debug_info(gmill_compile_options* options, bool enabled);
GMILL_API gmill_status gmill_compile_options_get_generate_debug_info(const gmill_compile_options* options,
                                                                     bool* enabled);

/* How a float32 intermediate tensor is stored while it waits for a later step: GMILL_FLOAT32, the default, or
 * GMILL_FLOAT16 or GMILL_BFLOAT16, which give up accuracy for a smaller workspace. Arithmetic stays float32. */
GMILL_API gmill_status gmill_compile_options_set_intermediate_type(gmill_compile_options* options, gmill_type type);
GMILL_API gmill_status gmill_compile_options_get_intermediate_type(const gmill_compile_options* options,
                                                                   gmill_type* type);

/* ---- Messages ---- */

/* With NULL, the default, nothing is printed or logged. */
GMILL_API gmill_status gmill_compile_options_set_message_callback(gmill_compile_options* options,
                                                                  gmill_message_fn callback, void* user);
GMILL_API gmill_status gmill_compile_options_get_message_callback(const gmill_compile_options* options,
                                                                  gmill_message_fn* callback, void** user);

/* Joins the gmill_message_level values that the callback gets. */
GMILL_API gmill_status gmill_compile_options_set_message_mask(gmill_compile_options* options, uint32_t mask);
GMILL_API gmill_status gmill_compile_options_get_message_mask(const gmill_compile_options* options, uint32_t* mask);

/* ---- Cancelling ---- */

/* The thread that compiles asks `callback` at each operation of each pass, and while it folds constants. A cancelled
 * compile has written nothing. NULL, the default, never cancels. */
GMILL_API gmill_status gmill_compile_options_set_cancel_callback(gmill_compile_options* options,
                                                                 gmill_cancel_fn callback, void* user);

/* ---- The model's tensors ---- */

/* Confines each size of an input to the range from `min` to `max`, or fixes it where they are equal.
 * GMILL_DYNAMIC in either keeps the model's own limit. */
GMILL_API gmill_status gmill_compile_options_set_input_shape(gmill_compile_options* options, const char* input,
                                                             size_t rank, const int64_t* min, const int64_t* max);

/* Makes an input a constant, so that it is no longer an argument. `value` is converted to the input's type. */
GMILL_API gmill_status gmill_compile_options_pin_input(gmill_compile_options* options, const char* input,
                                                       const gmill_tensor* value);

/* Makes any named tensor of the model an output. The tensors added replace the model's own outputs. */
GMILL_API gmill_status gmill_compile_options_add_output(gmill_compile_options* options, const char* tensor);

/* Makes a named tensor an output too, after the others. */
GMILL_API gmill_status gmill_compile_options_export_tensor(gmill_compile_options* options, const char* tensor);

/* Lets gmill_graph_reload replace a named weight. It is still packed ahead of time, but nothing is folded into it. */
GMILL_API gmill_status gmill_compile_options_add_reloadable(gmill_compile_options* options, const char* weight);

/* For streams (see stream.h): `output` feeds `input` on the next call. Contexts still take and give both. */
GMILL_API gmill_status gmill_compile_options_add_state(gmill_compile_options* options, const char* output,
                                                       const char* input);

/* For automatic streams: the input arrives in chunks along `axis`, which counts from the end if it is negative. All
 * such inputs have one length, even where the model fixes it. Contexts still run the whole input at once. */
GMILL_API gmill_status gmill_compile_options_set_stream_axis(gmill_compile_options* options, const char* input,
                                                             int axis);

/* ---- Compiling ---- */

/* Compiles an ONNX or Core ML model. `function` picks one function, or is NULL for all. `options` may be NULL. */
GMILL_API gmill_status gmill_compile_from_file(const char* path, const char* function,
                                               const gmill_compile_options* options, gmill_graph** graph);

/* The same, from the bytes of a model that needs no other file. */
GMILL_API gmill_status gmill_compile_from_memory(const void* data, size_t size, const char* function,
                                                 const gmill_compile_options* options, gmill_graph** graph);

/* Makes one graph with the functions of several, and stores the weights that they share once. `names` may be NULL, as
 * may its entries; the others rename the only function of their graph. Nothing is optimised again, so the options that
 * count are the output, debug information, messages, and targets where the graphs have none. */
GMILL_API gmill_status gmill_compile_from_graphs(size_t count, const gmill_graph* const* graphs,
                                                 const char* const* names, const gmill_compile_options* options,
                                                 gmill_graph** graph);

#ifdef __cplusplus
}
#endif

#endif
