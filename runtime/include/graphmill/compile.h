/* Graphmill's compiler: a model in, a graph out. Link with libgraphmill-compile and libgraphmill. */
#ifndef GRAPHMILL_COMPILE_H
#define GRAPHMILL_COMPILE_H

#include "graphmill/graphmill.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Setters copy what they are given. One thread may change the options at a time, and they may be destroyed as soon
 * as a compile returns. */
typedef struct gmill_compile_options gmill_compile_options;

typedef enum gmill_optimization {
  GMILL_OPTIMIZE_SPEED = 0, /* The default. */
  GMILL_OPTIMIZE_SIZE = 1,  /* Leaves out of the file whatever only saves time. */
  GMILL_OPTIMIZE_NONE = 2   /* Computes the model as written, to check the optimiser against. */
} gmill_optimization;

GMILL_API gmill_status gmill_compile_options_make(gmill_compile_options** options);
GMILL_API void gmill_compile_options_destroy(gmill_compile_options* options);

/* Where the graph file is written. An earlier file is replaced in one step, and only by a complete one.
 * NULL, the default, keeps the graph in memory. */
GMILL_API gmill_status gmill_compile_options_set_output_path(gmill_compile_options* options, const char* path);

/* Contexts of the graph never use a thread but the caller's. */
GMILL_API gmill_status gmill_compile_options_set_target_single_thread(gmill_compile_options* options, bool enabled);

GMILL_API gmill_status gmill_compile_options_set_optimization_preference(gmill_compile_options* options,
                                                                         gmill_optimization preference);

/* Confines each size of an input to the range from `min` to `max`, or fixes it where they are equal.
 * GMILL_DYNAMIC in either keeps the model's own limit. */
GMILL_API gmill_status gmill_compile_options_set_input_shape(gmill_compile_options* options, const char* input,
                                                             size_t rank, const int64_t* min, const int64_t* max);

/* Makes an input a constant, so that it is no longer an argument. The row-major `value` is converted to the
 * input's type. */
GMILL_API gmill_status gmill_compile_options_pin_input(gmill_compile_options* options, const char* input,
                                                       const gmill_tensor* value);

/* Makes any named tensor of the model an output. The tensors added replace the model's own outputs. */
GMILL_API gmill_status gmill_compile_options_add_output(gmill_compile_options* options, const char* tensor);

/* Compiles an ONNX model. `function` picks one function, or is NULL for all. `options` may be NULL. */
GMILL_API gmill_status gmill_compile_from_file(const char* path, const char* function,
                                               const gmill_compile_options* options, gmill_graph** graph);

#ifdef __cplusplus
}
#endif

#endif
