/* Back ends: separate libraries that a host may let compute some of a context's steps. Link with libgraphmill, and
 * with the library of the back end. The conventions are those of graphmill.h.
 */
#ifndef GRAPHMILL_BACKEND_H
#define GRAPHMILL_BACKEND_H

#include "graphmill/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It must outlive the contexts that use it. Any number of them may do so at once. */
typedef struct gmill_backend gmill_backend;

/* Which steps a back end gets. Graphmill's own kernels compute the rest. */
typedef enum gmill_backend_policy GMILL_INT {
  /* It gets no step of a graph compiled for the single-thread target, which keeps its real-time guarantee. */
  GMILL_BACKEND_WHERE_FASTER = 0,
  /* It gets all that it can compute. There is then no real-time guarantee. */
  GMILL_BACKEND_WHERE_SUPPORTED = 1
} gmill_backend_policy;

/* The steps that a back end computes may allocate in any call. It must be of the same version of Graphmill. NULL, the
 * default, is no back end. */
GMILL_API gmill_status gmill_context_set_backend(gmill_context* context, const gmill_backend* backend,
                                                 gmill_backend_policy policy);

/* A processor with memory of its own, which graphmill/gpu.h opens. Any number of contexts and streams may use it at
 * once. They keep it alive, and share one copy of each graph's weights on it. */
typedef struct gmill_device gmill_device;

typedef enum gmill_device_flags GMILL_INT {
  /* Hold the results of layers as float16, limited to its range. Arithmetic, weights and arguments are not affected. */
  GMILL_DEVICE_FLOAT16_STORAGE = 1
} gmill_device_flags;

/* Runs the context's functions on a device, or with NULL, the default, on the CPU. Arguments stay in the host's memory.
 * A warning names each step that the device leaves to the CPU. `flags` joins gmill_device_flags. */
GMILL_API gmill_status gmill_context_set_device(gmill_context* context, const gmill_device* device, uint32_t flags);

/* As gmill_stream_make, for a stream whose state stays on a device between calls. */
GMILL_API gmill_status gmill_stream_make_on_device(const gmill_graph* graph, const char* function, size_t thread_count,
                                                   uint32_t flags, const gmill_device* device, uint32_t device_flags,
                                                   gmill_stream** stream);

#ifdef __cplusplus
}
#endif

#endif
