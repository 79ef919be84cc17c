/* Back ends: separate libraries that a host may let compute some of a context's steps. Link with libgraphmill, and
 * with the library of the back end. The conventions are those of graphmill.h.
 */
#ifndef GRAPHMILL_BACKEND_H
#define GRAPHMILL_BACKEND_H

#include "graphmill/graphmill.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It must outlive the contexts that use it. Any number of them may do so at once. */
typedef struct gmill_backend gmill_backend;

/* Which steps a back end gets. Graphmill's own kernels compute the rest. */
typedef enum gmill_backend_policy {
  /* It gets no step of a graph compiled for the single-thread target, which keeps its real-time guarantee. */
  GMILL_BACKEND_WHERE_FASTER = 0,
  /* It gets all that it can compute. There is then no real-time guarantee. */
  GMILL_BACKEND_WHERE_SUPPORTED = 1
} gmill_backend_policy;

/* The steps that a back end computes may allocate in any call. It must be of the same version of Graphmill. NULL, the
 * default, is no back end. */
GMILL_API gmill_status gmill_context_set_backend(gmill_context* context, const gmill_backend* backend,
                                                 gmill_backend_policy policy);

#ifdef __cplusplus
}
#endif

#endif
