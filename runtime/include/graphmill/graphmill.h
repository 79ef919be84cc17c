/* Graphmill's runtime: open a graph file, make a context, execute it. Link with libgraphmill.
 *
 * A call that can fail returns a gmill_status, and gmill_last_error() then names the cause. Results come through
 * trailing pointers. A `function` parameter names one of the graph's functions; NULL means its only one.
 * A function's arguments are numbered outputs first, then inputs, each in the order of declaration.
 *
 * The caller owns each handle that it makes or opens, and destroys it. No call keeps a pointer that it was given,
 * unless it says so. A callback that is set on a handle is kept, with its `user`, until it is replaced or the handle is
 * destroyed. No exception may leave a callback.
 *
 * A struct that starts with `struct_size` may grow in later versions. Zero it, and set that field to its size. No other
 * struct will change.
 *
 * A call marked [real-time] makes no allocation, takes no lock and makes no system call when it succeeds. No other
 * call is safe on a real-time thread. Those marked [real-time once prepared] need gmill_context_prepare first.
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

/* C may pass any int for an enumeration. C++ can hold that, to refuse it, only if the type is fixed. */
#ifdef __cplusplus
#define GMILL_INT : int
#else
#define GMILL_INT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

typedef enum gmill_status GMILL_INT {
  GMILL_OK = 0,
  GMILL_INVALID_ARGUMENT = 1, /* A null handle, an unknown name, a wrong type or a short buffer. */
  GMILL_INVALID_SHAPE = 2,    /* Shapes that the function cannot take. */
  GMILL_INVALID_DATA = 3,     /* Values that the function cannot take, such as an index out of range. */
  GMILL_INVALID_FILE = 4,     /* A model or graph that is damaged, or is another kind of file. */
  GMILL_UNSUPPORTED = 5,      /* A valid model or request that this version cannot serve. */
  GMILL_IO_ERROR = 6,
  GMILL_OUT_OF_MEMORY = 7,
  GMILL_INTERNAL_ERROR = 8,
  GMILL_CANCELLED = 9 /* By a gmill_cancel_fn. */
} gmill_status;

/* The message of this thread's latest failed call. It is valid until the thread's next failure. */
GMILL_API const char* gmill_last_error(void);

/* The library's version, as "major.minor.patch". [real-time] */
GMILL_API const char* gmill_version(void);

/* The instruction set of the kernels: "sse4.2", "avx2", "avx512" or "neon". It is the widest that the CPU has, unless
 * the environment variable GRAPHMILL_MAX_ISA names a narrower one. */
GMILL_API gmill_status gmill_instruction_set(const char** name);

/* ---- Messages ---- */

/* Bits of a mask. */
typedef enum gmill_message_level GMILL_INT {
  GMILL_MESSAGE_INFO = 1,        /* What was done. */
  GMILL_MESSAGE_UNSUPPORTED = 2, /* Why a call returns GMILL_UNSUPPORTED. */
  GMILL_MESSAGE_WARNING = 4,     /* Something that works, but perhaps not as the caller wants. */
  GMILL_MESSAGE_ERROR = 8        /* Why a call returns any other failure. */
} gmill_message_level;

#define GMILL_DEFAULT_MESSAGE_MASK (GMILL_MESSAGE_UNSUPPORTED | GMILL_MESSAGE_WARNING | GMILL_MESSAGE_ERROR)

/* Runs within the call that has something to say, on its thread. `source` is the model or the function that the message
 * is about, or NULL. The strings are valid until it returns. */
typedef void (*gmill_message_fn)(gmill_message_level level, const char* message, const char* source, void* user);

/* ---- Tensors ---- */

#define GMILL_MAX_RANK 8
/* Stands for a size that is not known yet. */
#define GMILL_DYNAMIC (-1)

/* A class flag joined with a width in bits. The values are those of BNNSDataType. */
typedef enum gmill_type GMILL_INT {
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
  GMILL_BOOL = 0x100008,
  /* The rest are for constants only. Elements are packed from the lowest bit of the first byte. */
  GMILL_INT1 = 0x20001,
  GMILL_INT2 = 0x20002,
  GMILL_INT4 = 0x20004,
  GMILL_UINT1 = 0x40001,
  GMILL_UINT2 = 0x40002,
  GMILL_UINT3 = 0x40003,
  GMILL_UINT4 = 0x40004,
  GMILL_UINT6 = 0x40006,
  GMILL_INDEXED1 = 0x80001, /* A position in a table of values. */
  GMILL_INDEXED2 = 0x80002,
  GMILL_INDEXED4 = 0x80004,
  GMILL_INDEXED8 = 0x80008
} gmill_type;

/* The type's name in NumPy's style, such as "float32", or NULL if the value is no type. [real-time] */
GMILL_API const char* gmill_type_name(gmill_type type);

/* Describes an array that someone else owns. Its elements are aligned to their size. */
typedef struct gmill_tensor {
  gmill_type type;
  size_t rank;
  int64_t shape[GMILL_MAX_RANK];
  int64_t strides[GMILL_MAX_RANK]; /* In elements. All zero means row-major. */
  void* data;
  size_t size; /* The bytes available at `data`. */
  const char* name;
} gmill_tensor;

/* The bytes that the tensor's type, shape and strides span. [real-time] */
GMILL_API gmill_status gmill_tensor_get_allocation_size(const gmill_tensor* tensor, size_t* size);

/* ---- Graphs ---- */

/* A compiled model. It is immutable, and any number of threads may use it at once. Strings that its queries return
 * live as long as the graph or any of its contexts. The gmill_graph_get calls are [real-time], but for one. */
typedef struct gmill_graph gmill_graph;

typedef enum gmill_open_flags GMILL_INT {
  /* Trust the weights, so that opening does not read them. All else is still verified. */
  GMILL_OPEN_SKIP_WEIGHT_CHECKSUM = 1
} gmill_open_flags;

typedef enum gmill_intent GMILL_INT { GMILL_INTENT_IN = 1, GMILL_INTENT_OUT = 2, GMILL_INTENT_IN_OUT = 3 } gmill_intent;

/* Maps a graph file read-only and verifies it. `flags` joins gmill_open_flags. While the graph or its contexts live,
 * the file may be replaced or removed, but not written to. */
GMILL_API gmill_status gmill_graph_open(const char* path, uint32_t flags, gmill_graph** graph);

/* The same, for `size` bytes at `offset` in an open file, such as an application's bundle. They are mapped if the
 * offset is a multiple of 64, and otherwise copied. The descriptor keeps its position, and may be closed at once. */
GMILL_API gmill_status gmill_graph_open_fd(int fd, uint64_t offset, uint64_t size, uint32_t flags, gmill_graph** graph);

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
GMILL_API gmill_status gmill_graph_get_input_names(const gmill_graph* graph, const char* function, size_t capacity,
                                                   const char** names);
GMILL_API gmill_status gmill_graph_get_output_names(const gmill_graph* graph, const char* function, size_t capacity,
                                                    const char** names);
GMILL_API gmill_status gmill_graph_get_argument_intents(const gmill_graph* graph, const char* function, size_t capacity,
                                                        gmill_intent* intents);
/* No argument is ever interleaved, so each gets NULL and a count of 0. */
GMILL_API gmill_status gmill_graph_get_argument_interleave_factors(const gmill_graph* graph, const char* function,
                                                                   size_t capacity, const uint16_t** factors,
                                                                   size_t* counts);

/* Where an input and an output share a name, this finds the input. */
GMILL_API gmill_status gmill_graph_get_argument_position(const gmill_graph* graph, const char* function,
                                                         const char* argument, size_t* position);

/* The name, type and shape of an argument as compiled, with GMILL_DYNAMIC for each size that can vary. */
GMILL_API gmill_status gmill_graph_get_tensor(const gmill_graph* graph, const char* function, size_t position,
                                              gmill_tensor* tensor);

/* The least and greatest size of an axis of an argument, with GMILL_DYNAMIC for no limit. Not real-time safe. */
GMILL_API gmill_status gmill_graph_get_size_limits(const gmill_graph* graph, const char* function, size_t position,
                                                   size_t axis, int64_t* min, int64_t* max);

/* As gmill_graph_get_tensor, but with the sizes that the model gives an input by default. Only Core ML has those. */
GMILL_API gmill_status gmill_graph_get_default_shape(const gmill_graph* graph, const char* function, size_t position,
                                                     gmill_tensor* tensor);

/* A Core ML model may enumerate the shapes of an input, which then takes no other. Otherwise the count is 0. */
GMILL_API gmill_status gmill_graph_get_enumerated_shape_count(const gmill_graph* graph, const char* function,
                                                              size_t position, size_t* count);
GMILL_API gmill_status gmill_graph_get_enumerated_shape(const gmill_graph* graph, const char* function, size_t position,
                                                        size_t index, gmill_tensor* tensor);

/* Graph files store these values. */
typedef enum gmill_color_space GMILL_INT {
  GMILL_COLOR_NONE = 0, /* Not an image. */
  GMILL_COLOR_GRAY = 1,
  GMILL_COLOR_RGB = 2,
  GMILL_COLOR_BGR = 3
} gmill_color_space;

/* The order of the channels of an argument that a Core ML model declares as an image. It is a tensor of shape
 * [1, channels, height, width] that holds plain pixel values: the graph applies the model's scale and bias. */
GMILL_API gmill_status gmill_graph_get_color_space(const gmill_graph* graph, const char* function, size_t position,
                                                   gmill_color_space* space);

/* A classifier's labels, in the order of its scores. Those that are numbers are in decimal. The second call fills at
 * most `capacity` entries. */
GMILL_API gmill_status gmill_graph_get_class_label_count(const gmill_graph* graph, const char* function, size_t* count);
GMILL_API gmill_status gmill_graph_get_class_labels(const gmill_graph* graph, const char* function, size_t capacity,
                                                    const char** labels);

/* Gives `tensor` the strides with which that argument needs no copy, for the shape that it has. [real-time] */
GMILL_API gmill_status gmill_graph_fill_strides(const gmill_graph* graph, const char* function, size_t position,
                                                gmill_tensor* tensor);

/* The name, type and shape of each weight that was compiled as reloadable. */
GMILL_API gmill_status gmill_graph_get_reloadable_count(const gmill_graph* graph, size_t* count);
GMILL_API gmill_status gmill_graph_get_reloadable(const gmill_graph* graph, size_t index, gmill_tensor* weight);

/* Makes a copy of the graph in memory, with new values for some of its reloadable weights. Each tensor has the name,
 * type and shape of one. The first graph and its contexts are not affected, and may be running. */
GMILL_API gmill_status gmill_graph_reload(const gmill_graph* graph, size_t count, const gmill_tensor* weights,
                                          gmill_graph** reloaded);

/* ---- Contexts ---- */

/* All that changes while a graph runs: shapes, workspace and threads. It keeps its graph's weights alive, and shares
 * them. One thread may use it at a time, and it may move between threads. A call that fails leaves it usable. */
typedef struct gmill_context gmill_context;

/* Functions with fixed shapes are ready to execute at once. */
GMILL_API gmill_status gmill_context_make(const gmill_graph* graph, gmill_context** context);

/* Waits for its asynchronous calls. NULL is ignored. */
GMILL_API void gmill_context_destroy(gmill_context* context);

/* The most threads that a call uses, the caller's included. 0, the default, follows the process's affinity and
 * container quota. A graph compiled for the single-thread target takes only 0 and 1. */
GMILL_API gmill_status gmill_context_set_thread_count(gmill_context* context, size_t count);
/* [real-time] */
GMILL_API gmill_status gmill_context_get_thread_count(const gmill_context* context, size_t* count);

/* Calls `task(job, index)` once for each index below `count`, in any order and on any threads, and returns when all
 * have. No task waits for another. */
typedef void (*gmill_executor_fn)(void* user, size_t count, void (*task)(void* job, size_t index), void* job);

/* Shares work through the host's threads, in as many tasks as the thread count. NULL restores the context's own. */
GMILL_API gmill_status gmill_context_set_executor(gmill_context* context, gmill_executor_fn executor, void* user);

/* That of gmill_instruction_set, unless the graph's target system is narrower. [real-time] */
GMILL_API gmill_status gmill_context_get_instruction_set(const gmill_context* context, const char** name);

/* Where the context's messages go. With NULL, the default, nothing is printed or logged. */
GMILL_API gmill_status gmill_context_set_message_callback(gmill_context* context, gmill_message_fn callback,
                                                          void* user);
/* Joins the gmill_message_level values that the callback gets. */
GMILL_API gmill_status gmill_context_set_message_mask(gmill_context* context, uint32_t mask);

/* Makes a call fail with GMILL_INVALID_DATA at the first step that gives a NaN or an infinity, and name it. This is
 * slow, and meant for debugging. [real-time] */
GMILL_API gmill_status gmill_context_enable_nan_and_inf_checks(gmill_context* context, bool enabled);

/* ---- Shapes ---- */

typedef struct gmill_shape {
  size_t rank;
  int64_t* sizes;
} gmill_shape;

typedef enum gmill_shape_certainty GMILL_INT {
  GMILL_SHAPES_EXACT = 0,    /* The shapes of the inputs determine every tensor. */
  GMILL_SHAPES_BOUNDED = 1,  /* Some sizes depend on the data, within known limits. */
  GMILL_SHAPES_UNBOUNDED = 2 /* Some sizes depend on the data, so executing may allocate. */
} gmill_shape_certainty;

/* Sets the shapes of the inputs for later calls. `shapes` has an entry for each argument. An input of rank 0, or a
 * size of GMILL_DYNAMIC, takes the model's fixed or default size. An output entry of non-zero rank is filled with its
 * shape, an upper bound, or GMILL_DYNAMIC where there is none. `certainty` may be NULL. [real-time once prepared] */
GMILL_API gmill_status gmill_context_set_dynamic_shapes(gmill_context* context, const char* function, size_t count,
                                                        gmill_shape* shapes, gmill_shape_certainty* certainty);

/* The same, for a function whose inputs vary only along their first axes. [real-time once prepared] */
GMILL_API gmill_status gmill_context_set_batch_size(gmill_context* context, const char* function, uint64_t size);

/* The name, type, shape and strides of an argument under the current shapes. Sizes that are not known are
 * GMILL_DYNAMIC; those that depend on the data are known once the function has run. [real-time once prepared] */
GMILL_API gmill_status gmill_context_get_tensor(const gmill_context* context, const char* function, size_t position,
                                                gmill_tensor* tensor);

/* ---- Memory ---- */

/* Sets `*memory` to at least `size` bytes with that alignment, and returns 0, or else fails with any other value and
 * leaves it alone. On entry it is NULL for a new block, or what the last request for the same block gave. Its contents
 * are not needed. Every call of a function asks again for each block, so the host may reclaim them between calls. */
typedef int (*gmill_realloc_fn)(void* user, size_t user_size, void** memory, size_t alignment, size_t size);

/* Releases every block, when the context is destroyed or stops using it. Pairs that share it and `user` call once. */
typedef void (*gmill_free_all_fn)(void* user, size_t user_size);

/* Give both functions, or neither to restore the default. They run on the thread that executes. The first pair serves
 * intermediate tensors that are not in a caller's workspace, and the second serves outputs that have no buffer. */
GMILL_API gmill_status gmill_context_set_workspace_allocation_callback(gmill_context* context,
                                                                       gmill_realloc_fn reallocate,
                                                                       gmill_free_all_fn free_all, size_t user_size,
                                                                       void* user);
GMILL_API gmill_status gmill_context_set_output_allocation_callback(gmill_context* context, gmill_realloc_fn reallocate,
                                                                    gmill_free_all_fn free_all, size_t user_size,
                                                                    void* user);

/* The bytes of workspace that a call needs under the current shapes, or any smaller. [real-time once prepared] */
GMILL_API gmill_status gmill_context_get_workspace_size(const gmill_context* context, const char* function,
                                                        size_t* size);

/* Caps the bytes that this process holds in Graphmill's own buffers: workspaces, outputs, states, scratch memory, and
 * weights that are not mapped from a file, the compiler's included. A call that would pass the cap fails with
 * GMILL_OUT_OF_MEMORY, before it allocates. SIZE_MAX, the default, is no cap. To cap one context, give it allocation
 * callbacks. Any thread may call these two at any time. [real-time] */
GMILL_API void gmill_set_memory_limit(size_t size);
/* The bytes that count towards the cap now. [real-time] */
GMILL_API size_t gmill_memory_in_use(void);

/* ---- Real time ---- */

typedef enum gmill_prepare_flags GMILL_INT {
  /* Lock the weights, the code and the memory of tensors into RAM, for as long as each lives. */
  GMILL_PREPARE_LOCK_PAGES = 1,
  /* Every call will bring a workspace, so the context needs none of its own. */
  GMILL_PREPARE_CALLER_WORKSPACE = 2
} gmill_prepare_flags;

/* Allocates all that a function needs for any shapes up to `bounds`, and touches every page of that, of its weights,
 * of the code and of this thread's stack. Larger shapes are refused until it is prepared again.
 *
 * `bounds` is read as by gmill_context_set_dynamic_shapes, and becomes the current shapes. With a `count` of 0, the
 * bounds are the current shapes, or the limits that were compiled if none are set. `flags` joins gmill_prepare_flags.
 */
GMILL_API gmill_status gmill_context_prepare(gmill_context* context, const char* function, size_t count,
                                             gmill_shape* bounds, uint32_t flags);

/* Touches the 64 KB of this thread's stack that a call may use, for a thread that did not prepare the context. Call it
 * from a function at least as deep as the one that will execute. */
GMILL_API void gmill_prepare_thread(void);

/* Whether the function has the real-time guarantee: calls marked [real-time once prepared] make no allocation, take
 * no lock, make no system call and cause no page fault outside the caller's own memory. It needs a graph compiled for
 * the single-thread target, sizes that are bounded, and gmill_context_prepare. `reason` is told what is in the way, or
 * NULL if nothing is; the text lives as long as the library. Either pointer may be NULL. [real-time] */
GMILL_API gmill_status gmill_context_get_real_time_guarantee(const gmill_context* context, const char* function,
                                                             bool* holds, const char** reason);

/* ---- Executing ---- */

typedef enum gmill_argument_type GMILL_INT {
  GMILL_ARGUMENT_POINTER = 0,
  GMILL_ARGUMENT_TENSOR = 2
} gmill_argument_type;

typedef struct gmill_argument {
  union {
    void* data;           /* GMILL_ARGUMENT_POINTER: row-major elements of the current shape. */
    gmill_tensor* tensor; /* GMILL_ARGUMENT_TENSOR: inputs bring their shapes, and outputs are told theirs. */
  };
  size_t size; /* The bytes available at `data`. Tensors carry their own. */
} gmill_argument;

/* How this context reads its arguments. The default is GMILL_ARGUMENT_POINTER. */
GMILL_API gmill_status gmill_context_set_argument_type(gmill_context* context, gmill_argument_type type);

/* Runs a function. An output whose data pointer is NULL is given memory of the context's, which is valid until the
 * next call; the pointer and size are written back. Outputs may not overlap other arguments.
 * `workspace` is aligned to 64 bytes, or is NULL for the context's own. It holds nothing between calls.
 * Denormal numbers count as zero during the call, and the thread's mode is restored. [real-time once prepared] */
GMILL_API gmill_status gmill_context_execute(gmill_context* context, const char* function, size_t count,
                                             gmill_argument* arguments, size_t workspace_size, void* workspace);

/* Runs a function on `batch` separate sets of `count` arguments, which follow one another in the array. Outputs that
 * the context provides stay valid for all the sets. It stops at the first set that fails.
 * [real-time once prepared], if the caller provides the outputs. */
GMILL_API gmill_status gmill_context_execute_batch(gmill_context* context, const char* function, size_t batch,
                                                   size_t count, gmill_argument* arguments, size_t workspace_size,
                                                   void* workspace);

/* `message` is NULL on success, and otherwise valid until this returns. */
typedef void (*gmill_completion_fn)(void* user, gmill_status status, const char* message);

/* Queues a call and returns. A thread of the context's runs such calls in order, each followed by its `completion`,
 * which may be NULL. Until then the arguments, their array and the workspace belong to the call. If this fails, nothing
 * was queued. A completion may use the context. From anywhere else, other calls on it first wait for the queue. */
GMILL_API gmill_status gmill_context_execute_async(gmill_context* context, const char* function, size_t count,
                                                   gmill_argument* arguments, size_t workspace_size, void* workspace,
                                                   gmill_completion_fn completion, void* user);

/* Returns when every queued call has completed. Within a completion, it returns at once. */
GMILL_API gmill_status gmill_context_wait(gmill_context* context);

/* Returns true to stop the call, which then fails with GMILL_CANCELLED. It may read a clock, or a flag that another
 * thread sets, but may not use the context or the stream. */
typedef bool (*gmill_cancel_fn)(void* user);

/* The thread that executes asks `callback` before each step and each turn of a loop, and between slices of a long step.
 * A cancelled call leaves its outputs and in-out arguments partly written. NULL, the default, never cancels.
 * [real-time] */
GMILL_API gmill_status gmill_context_set_cancel_callback(gmill_context* context, gmill_cancel_fn callback, void* user);

/* ---- Steps and profiling ---- */

/* One kernel call of a function. The strings live as long as the context. */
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

/* Reading the clock may be a system call, so profiling suspends the real-time guarantee. */
GMILL_API gmill_status gmill_context_set_profiling(gmill_context* context, bool enabled);
GMILL_API gmill_status gmill_context_get_step_count(const gmill_context* context, const char* function, size_t* count);
GMILL_API gmill_status gmill_context_get_step(gmill_context* context, const char* function, size_t index,
                                              gmill_step* step);

#ifdef __cplusplus
}
#endif

#endif
