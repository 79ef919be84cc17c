#include "runtime/backends/onednn/loader.hpp"

#include <dlfcn.h>

#include "graphmill/onednn.h"
#include "runtime/backends/onednn/rule.hpp"

namespace gmill::onednn {
namespace {

const gmill_backend* loaded() {
  static const gmill_backend* const backend = load();
  return backend;
}

template <auto function>
constexpr auto forward = [](auto... arguments) { return (loaded()->*function)(arguments...); };

constexpr gmill_backend stand_in{
    .version = GMILL_VERSION,
    .name = "onednn",
    .is_faster = [](const backend::Product* product, const backend::Extent* whole,
                    const char* set) { return is_faster(product, whole, set) && (!whole || loaded()); },
    .make_layer = forward<&gmill_backend::make_layer>,
    .destroy_layer = forward<&gmill_backend::destroy_layer>,
    .add_plan = forward<&gmill_backend::add_plan>,
    .drop_plans = forward<&gmill_backend::drop_plans>,
    .run = forward<&gmill_backend::run>,
};

}  // namespace

// The library stays loaded, since contexts point into it.
const gmill_backend* load() {
  void* library = dlopen(GMILL_ONEDNN_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
  void* function = library ? dlsym(library, "gmill_onednn_backend") : nullptr;
  return function ? reinterpret_cast<decltype(&gmill_onednn_backend)>(function)() : nullptr;
}

const gmill_backend* on_need() { return &stand_in; }

}  // namespace gmill::onednn
