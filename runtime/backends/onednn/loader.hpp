// For programs that do not link the oneDNN back end, which takes longer to load than most graphs take to run.
#pragma once

#include "graphmill/backend.h"

namespace gmill::onednn {

// Null if the library cannot be loaded, and dlerror then says why.
const gmill_backend* load();

// For GMILL_BACKEND_WHERE_FASTER. It loads the library at the first step that would gain, and takes none without it.
const gmill_backend* on_need();

}  // namespace gmill::onednn
