/* The oneDNN back end, for convolutions and matrix products. Link with libgraphmill-onednn and libgraphmill. */
#ifndef GRAPHMILL_ONEDNN_H
#define GRAPHMILL_ONEDNN_H

#include "graphmill/backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For gmill_context_set_backend. It lives as long as the library. */
GMILL_API const gmill_backend* gmill_onednn_backend(void);

#ifdef __cplusplus
}
#endif

#endif
