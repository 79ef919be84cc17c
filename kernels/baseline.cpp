#include "kernels/kernels.hpp"

namespace gmill::kernels {

namespace baseline {
extern const Kernels table;
}

const Kernels& baseline_kernels() { return baseline::table; }

}  // namespace gmill::kernels
