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
  GMILL_BACKEND_WHERE_FASTER = 0,
  GMILL_BACKEND_WHERE_SUPPORTED = 1
} gmill_backend_policy;

/* A context with a back end may allocate in any call, and so has no real-time guarantee. NULL, the default, is no back
 * end. The back end must be of the same version of Graphmill. */
GMILL_API gmill_status gmill_context_set_backend(gmill_context* context, const gmill_backend* backend,
                                                 gmill_backend_policy policy);

#ifdef __cplusplus
}
#endif

#endif
