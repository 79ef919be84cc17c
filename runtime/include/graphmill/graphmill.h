/* Graphmill's runtime: open a graph file, make a context, execute it. Link with libgraphmill.
 *
 * A call that can fail returns a gmill_status, and gmill_last_error() then names the cause. Results come through
 * trailing pointers. A `function` parameter names one of the graph's functions; NULL means its only one.
 * A function's arguments are numbered outputs first, then inputs, each in the order of declaration.
 */
#ifndef GRAPHMILL_GRAPHMILL_H
#define GRAPHMILL_GRAPHMILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define GMILL_API __attribute__((visibility("default")))
#else
#define GMILL_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

typedef enum gmill_status {
  GMILL_OK = 0,
  GMILL_INVALID_ARGUMENT = 1, /* A null handle, an unknown name, a wrong type or a short buffer. */
  GMILL_INVALID_SHAPE = 2,    /* Shapes that the function cannot take. */
  GMILL_INVALID_DATA = 3,     /* Values that the function cannot take, such as an index out of range. */
  GMILL_INVALID_FILE = 4,     /* A model or graph that is damaged, or is another kind of file. */
  GMILL_UNSUPPORTED = 5,      /* A valid model or request that this version cannot serve. */
  GMILL_IO_ERROR = 6,
  GMILL_OUT_OF_MEMORY = 7,
  GMILL_INTERNAL_ERROR = 8
} gmill_status;

/* The message of this thread's latest failed call. It is valid until the thread's next failure. */
GMILL_API const char* gmill_last_error(void);

/* The library's version, as "major.minor.patch". */
GMILL_API const char* gmill_version(void);

/* The instruction set of the kernels: "sse4.2", "avx2", "avx512" or "neon". It is the widest that the CPU has, unless
 * the environment variable GRAPHMILL_MAX_ISA names a narrower one. */
GMILL_API gmill_status gmill_instruction_set(const char** name);

/* ---- Tensors ---- */

#define GMILL_MAX_RANK 8
/* Stands for a size that is not known yet. */
#define GMILL_DYNAMIC (-1)

/* A class flag joined with a width in bits. The values are those of BNNSDataType. */
typedef enum gmill_type {
  GMILL_FLOAT16 = 0x10010,
  GMILL_FLOAT32 = 0x10020,
  GMILL_FLOAT64 = 0x10040,
  GMILL_BFLOAT16 = 0x18010,
  GMILL_INT8 = 0x20008,
  GMILL_INT16 = 0x20010,
  GMILL_INT32 = 0x20020,
  GMILL_INT64 = 0x20040,
  GMILL_UINT8 = 0x40008,
  GMILL_UINT16 = 0x40010,
  GMILL_UINT32 = 0x40020,
  GMILL_UINT64 = 0x40040,
  GMILL_BOOL = 0x100008
} gmill_type;

/* NumPy's name for the type, such as "float32", or NULL if the value is no type. */
GMILL_API const char* gmill_type_name(gmill_type type);

/* Describes an array that someone else owns. */
typedef struct gmill_tensor {
  gmill_type type;
  size_t rank;
  int64_t shape[GMILL_MAX_RANK];
  int64_t strides[GMILL_MAX_RANK]; /* In elements. All zero means row-major. */
  void* data;
  size_t size; /* The bytes available at `data`. */
  const char* name;
} gmill_tensor;

/* The bytes that the tensor's type, shape and strides span. */
GMILL_API gmill_status gmill_tensor_get_allocation_size(const gmill_tensor* tensor, size_t* size);

/* ---- Graphs ---- */

/* A compiled model. It is immutable, and any number of threads may use it at once. Strings that its queries return
 * live as long as the graph or any of its contexts. */
typedef struct gmill_graph gmill_graph;

typedef enum gmill_open_flags {
  /* Trust the weights, so that opening does not read them. All else is still verified. */
  GMILL_OPEN_SKIP_WEIGHT_CHECKSUM = 1
} gmill_open_flags;

typedef enum gmill_intent { GMILL_INTENT_IN = 1, GMILL_INTENT_OUT = 2, GMILL_INTENT_IN_OUT = 3 } gmill_intent;

/* Maps a graph file read-only and verifies it. `flags` joins gmill_open_flags. */
GMILL_API gmill_status gmill_graph_open(const char* path, uint32_t flags, gmill_graph** graph);

/* Opens the bytes of a graph file in place. They must be aligned to 64 bytes and stay unchanged until
 * `release(user)` is called, which happens once, when the graph and its contexts are gone or opening fails.
 * `release` may be NULL. */
GMILL_API gmill_status gmill_graph_open_memory(const void* data, size_t size, uint32_t flags,
                                               void (*release)(void* user), void* user, gmill_graph** graph);

/* Contexts of the graph stay usable. NULL is ignored. */
GMILL_API void gmill_graph_destroy(gmill_graph* graph);

/* The bytes of the graph file. */
GMILL_API gmill_status gmill_graph_get_data(const gmill_graph* graph, const void** data, size_t* size);

GMILL_API gmill_status gmill_graph_get_function_count(const gmill_graph* graph, size_t* count);
GMILL_API gmill_status gmill_graph_get_argument_count(const gmill_graph* graph, const char* function, size_t* count);
/* An in-out argument counts once, among the inputs. */
GMILL_API gmill_status gmill_graph_get_input_count(const gmill_graph* graph, const char* function, size_t* count);
GMILL_API gmill_status gmill_graph_get_output_count(const gmill_graph* graph, const char* function, size_t* count);

/* These fill at most `capacity` entries. */
GMILL_API gmill_status gmill_graph_get_function_names(const gmill_graph* graph, size_t capacity, const char** names);
GMILL_API gmill_status gmill_graph_get_argument_names(const gmill_graph* graph, const char* function, size_t capacity,
                                                      const char** names);
GMILL_API gmill_status gmill_graph_get_argument_intents(const gmill_graph* graph, const char* function, size_t capacity,
                                                        gmill_intent* intents);

/* Where an input and an output share a name, this finds the input. */
GMILL_API gmill_status gmill_graph_get_argument_position(const gmill_graph* graph, const char* function,
                                                         const char* argument, size_t* position);

/* The name, type and shape of an argument as compiled, with GMILL_DYNAMIC for each size that can vary. */
GMILL_API gmill_status gmill_graph_get_tensor(const gmill_graph* graph, const char* function, size_t position,
                                              gmill_tensor* tensor);

/* ---- Contexts ---- */

/* All that changes while a graph runs: shapes, workspace and threads. One thread may use it at a time. */
typedef struct gmill_context gmill_context;

/* Functions with fixed shapes are ready to execute at once. */
GMILL_API gmill_status gmill_context_make(const gmill_graph* graph, gmill_context** context);

/* NULL is ignored. */
GMILL_API void gmill_context_destroy(gmill_context* context);

/* The most threads that a call uses, the caller's included. 0, the default, follows the process's affinity and
 * container quota. A graph compiled for the single-thread target takes only 0 and 1. */
GMILL_API gmill_status gmill_context_set_thread_count(gmill_context* context, size_t count);
GMILL_API gmill_status gmill_context_get_thread_count(const gmill_context* context, size_t* count);

typedef struct gmill_shape {
  size_t rank;
  int64_t* sizes;
} gmill_shape;

typedef enum gmill_shape_certainty {
  GMILL_SHAPES_EXACT = 0,    /* The shapes of the inputs determine every tensor. */
  GMILL_SHAPES_BOUNDED = 1,  /* Some sizes depend on the data, within known limits. */
  GMILL_SHAPES_UNBOUNDED = 2 /* Some sizes depend on the data, so executing may allocate. */
} gmill_shape_certainty;

/* Sets the shapes of the inputs for later calls. `shapes` has an entry for each argument. An input of rank 0, or a
 * size of GMILL_DYNAMIC, takes what the model fixes. An output entry of non-zero rank is filled with its shape, an
 * upper bound, or GMILL_DYNAMIC where there is none. `certainty` may be NULL. */
GMILL_API gmill_status gmill_context_set_dynamic_shapes(gmill_context* context, const char* function, size_t count,
                                                        gmill_shape* shapes, gmill_shape_certainty* certainty);

/* The name, type, shape and strides of an argument under the current shapes. Sizes that are not known are
 * GMILL_DYNAMIC; those that depend on the data are known once the function has run. */
GMILL_API gmill_status gmill_context_get_tensor(const gmill_context* context, const char* function, size_t position,
                                                gmill_tensor* tensor);

typedef enum gmill_argument_type { GMILL_ARGUMENT_POINTER = 0, GMILL_ARGUMENT_TENSOR = 2 } gmill_argument_type;

typedef struct gmill_argument {
  union {
    void* data;           /* GMILL_ARGUMENT_POINTER: row-major elements of the current shape. */
    gmill_tensor* tensor; /* GMILL_ARGUMENT_TENSOR: inputs bring their shapes, and outputs are told theirs. */
  };
  size_t size; /* The bytes available at `data`. Tensors carry their own. */
} gmill_argument;

/* How this context reads its arguments. The default is GMILL_ARGUMENT_POINTER. */
GMILL_API gmill_status gmill_context_set_argument_type(gmill_context* context, gmill_argument_type type);

/* The bytes of scratch memory that a call needs under the current shapes and thread count. */
GMILL_API gmill_status gmill_context_get_workspace_size(const gmill_context* context, const char* function,
                                                        size_t* size);

/* Runs a function. An output whose data pointer is NULL is given memory of the context's, which is valid until the
 * next call; the pointer and size are written back. Outputs may not overlap other arguments.
 * `workspace` is aligned to 64 bytes, or is NULL for the context's own. */
GMILL_API gmill_status gmill_context_execute(gmill_context* context, const char* function, size_t count,
                                             gmill_argument* arguments, size_t workspace_size, void* workspace);

/* ---- Steps and profiling ---- */

/* One kernel call of a function. The strings live until the context is next changed or destroyed. */
typedef struct gmill_step {
  size_t struct_size;    /* Set by the caller to sizeof(gmill_step). */
  const char* operation; /* The operator, with what was fused into it. */
  const char* kernel;
  const char* result;  /* The type and shape of its first result. */
  const char* sources; /* The names of the model's nodes that it computes, one on each line. */
  uint64_t flops;      /* Of direct multiply-adds, counted as two. Like the next two, 0 until shapes are known. */
  uint64_t weight_bytes;
  uint64_t activation_bytes;
  uint64_t nanoseconds; /* Its time in the latest call made with profiling on. */
} gmill_step;

GMILL_API gmill_status gmill_context_set_profiling(gmill_context* context, bool enabled);
GMILL_API gmill_status gmill_context_get_step_count(const gmill_context* context, const char* function, size_t* count);
GMILL_API gmill_status gmill_context_get_step(gmill_context* context, const char* function, size_t index,
                                              gmill_step* step);

#ifdef __cplusplus
}
#endif

#endif
