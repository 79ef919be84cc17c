// The edge of libgraphmill-onednn.
#include <omp.h>

#include "graphmill/onednn.h"
#include "runtime/backends/onednn/layer.hpp"
#include "runtime/backends/onednn/rule.hpp"

namespace gmill::onednn {
namespace {

// oneDNN plans for, and runs on, as many threads as OpenMP allows the calling thread.
class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  ~OneThread() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

gmill_status guard(auto&& action) noexcept {
  try {
    const OneThread alone;
    action();
    return GMILL_OK;
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) return GMILL_OUT_OF_MEMORY;
    return error.status == dnnl_unimplemented ? GMILL_UNSUPPORTED : GMILL_INTERNAL_ERROR;
  } catch (const std::bad_alloc&) {
    return GMILL_OUT_OF_MEMORY;
  }
}

constexpr gmill_backend functions{
    .version = GMILL_VERSION,
    .name = "onednn",
    .is_faster = is_faster,
    .make_layer = [](const backend::Product* product,
                     void** layer) { return guard([&] { *layer = new Layer(*product); }); },
    .destroy_layer = [](void* layer) { delete static_cast<Layer*>(layer); },
    .add_plan =
        [](void* layer, const backend::Extent* extent, const void** plan, int64_t* scratch) {
          return guard([&] {
            const Plan& added = static_cast<Layer*>(layer)->add_plan(*extent);
            *plan = &added;
            *scratch = static_cast<int64_t>(added.scratch.get_size());
          });
        },
    .drop_plans = [](void* layer) { static_cast<Layer*>(layer)->drop_plans(); },
    .run = [](const void* plan, const float* x, float* y,
              void* scratch) { return guard([&] { static_cast<const Plan*>(plan)->run(x, y, scratch); }); },
};

}  // namespace
}  // namespace gmill::onednn

const gmill_backend* gmill_onednn_backend() { return &gmill::onednn::functions; }
