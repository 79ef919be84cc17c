// The calls of the C API on devices.
#include "runtime/api/arrays.hpp"
#include "runtime/backends/gpu/handles.hpp"
#include "runtime/backends/gpu/session.hpp"

using namespace gmill;
using namespace gmill::gpu;

namespace {

gmill_status open_session(const gmill_device* handle, uint32_t flags, device::Session** session) {
  return guard([&] { *session = new Session(opened(handle)->device, flags); });
}

gmill_device* make_handle(const Adapter& adapter, WGPUDevice given) {
  auto state = std::make_shared<Opened>();
  state->device = std::make_shared<Device>(adapter, given);
  return new DeviceHandle{{GMILL_VERSION, open_session}, std::move(state)};
}

}  // namespace

gmill_status gmill_gpu_get_count(size_t* count) {
  return guard([&] { required(count, "count") = adapters().size(); });
}

gmill_status gmill_gpu_get_info(size_t index, gmill_gpu_info* info) {
  return guard([&] {
    if (index >= adapters().size())
      fail(GMILL_INVALID_ARGUMENT, "there is no adapter ", index, " of ", adapters().size());
    const Adapter& adapter = adapters()[index];
    fill_sized(info, "info", {0, adapter.name.c_str(), adapter.description.c_str(), adapter.api, adapter.kind()});
  });
}

gmill_status gmill_gpu_open(const char* name, gmill_device** device) {
  return guard([&] {
    required(device, "device") = nullptr;
    *device = make_handle(find_adapter(name ? name : "gpu"), nullptr);
  });
}

gmill_status gmill_gpu_wrap(WGPUAdapter adapter, WGPUDevice wgpu_device, gmill_device** device) {
  return guard([&] {
    required(device, "device") = nullptr;
    if (!adapter || !wgpu_device) fail(GMILL_INVALID_ARGUMENT, "the wgpu adapter or device is null");
    *device = make_handle(Adapter(adapter), wgpu_device);
  });
}

gmill_status gmill_gpu_get_wgpu_device(const gmill_device* device, WGPUDevice* wgpu_device) {
  return guard([&] { required(wgpu_device, "wgpu_device") = opened(device)->device->handle(); });
}

void gmill_gpu_close(gmill_device* device) {
  if (device) opened(device)->completions.wait();
  delete static_cast<DeviceHandle*>(device);
}
