#include "runtime/backends/gpu/device.hpp"

#include <algorithm>
#include <future>

#include "runtime/system.hpp"

namespace gmill::gpu {
namespace {

constexpr auto int64_feature = static_cast<WGPUFeatureName>(WGPUNativeFeature_ShaderInt64);
// Metal's limits hold everywhere, so that what is tested elsewhere runs there. wgpu takes one of its 31 buffers, and
// the numbers take another.
constexpr uint32_t workgroup_bytes = 32768, most_bindings = 29;

// No interface tells how many cores a GPU has.
int64_t width_of(WGPUAdapterType type) {
  return type == WGPUAdapterType_CPU ? 1024 : type == WGPUAdapterType_DiscreteGPU ? 65536 : 16384;
}

// Finds what someone still holds, or else makes it.
template <class T>
std::shared_ptr<T> cached(std::map<std::string, std::weak_ptr<T>>& cache, const std::string& key, auto&& make) {
  if (std::shared_ptr<T> known = cache[key].lock()) return known;
  std::erase_if(cache, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<T> made = make();
  cache[key] = made;
  return made;
}

Shared<WGPUComputePipeline> compiled(WGPUDevice device, const Pipeline& pipeline) {
  const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL},
                                    {pipeline.text.data(), pipeline.text.size()}};
  const WGPUShaderModuleDescriptor shader{.nextInChain = &source.chain};
  const auto module = own(wgpuDeviceCreateShaderModule(device, &shader));
  WGPUBindGroupLayout group = pipeline.layout.get();
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const auto layout = own(wgpuDeviceCreatePipelineLayout(device, &groups));
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = {"main", WGPU_STRLEN}}};
  return own(wgpuDeviceCreateComputePipeline(device, &descriptor));
}

}  // namespace

Device::Device(const Adapter& adapter, WGPUDevice given) {
  if (given) {
    device_ = share(given);
  } else {
    request(adapter);
  }
  queue_ = own(wgpuDeviceGetQueue(handle()));
  wgpuDeviceGetLimits(handle(), &limits_);
  if (limits_.maxComputeWorkgroupStorageSize < workgroup_bytes || limits_.maxComputeInvocationsPerWorkgroup < 256) {
    fail(GMILL_UNSUPPORTED, "the device must allow workgroups of 256 threads and ", workgroup_bytes, " bytes, not ",
         limits_.maxComputeInvocationsPerWorkgroup, " and ", limits_.maxComputeWorkgroupStorageSize);
  }
  const auto has = [&](WGPUFeatureName feature) { return wgpuDeviceHasFeature(handle(), feature) != 0; };
  traits_ = {width_of(adapter.type), std::min(limits_.maxStorageBuffersPerShaderStage, most_bindings),
             has(int64_feature), has(WGPUFeatureName_ShaderF16), adapter.type == WGPUAdapterType_CPU};
  if (has(WGPUFeatureName_TimestampQuery)) tick_ = wgpuQueueGetTimestampPeriod(queue_.get());
}

void Device::request(const Adapter& adapter) {
  std::vector features{int64_feature, WGPUFeatureName_ShaderF16, WGPUFeatureName_TimestampQuery};
  std::erase_if(features, [&](WGPUFeatureName feature) { return !wgpuAdapterHasFeature(adapter.handle, feature); });
  wgpuAdapterGetLimits(adapter.handle, &limits_);
  const auto lose = [](const WGPUDevice*, auto /*reason*/, WGPUStringView, void* flag, void*) {
    *static_cast<std::atomic<bool>*>(flag) = true;
  };
  const WGPUDeviceDescriptor descriptor{
      .requiredFeatureCount = features.size(),
      .requiredFeatures = features.data(),
      .requiredLimits = &limits_,
      .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous, .callback = lose, .userdata1 = &is_lost_},
      .uncapturedErrorCallbackInfo = {.callback = lose, .userdata1 = &is_lost_}};
  WGPUDevice made = nullptr;
  std::string message;
  // wgpu-native answers every request before it returns.
  const auto take = [](WGPURequestDeviceStatus, WGPUDevice device, WGPUStringView text, void* made, void* message) {
    *static_cast<WGPUDevice*>(made) = device;
    *static_cast<std::string*>(message) = text_of(text);
  };
  wgpuAdapterRequestDevice(adapter.handle, &descriptor,
                           {nullptr, WGPUCallbackMode_AllowSpontaneous, take, static_cast<void*>(&made), &message});
  if (!made) fail(GMILL_UNSUPPORTED, "cannot open ", adapter.description, ": ", message);
  device_ = own(made);
}

void Device::expect_alive() const {
  // A driver's threads do not survive a fork, and a call would wait for them for ever.
  static const int process = process_id();
  if (process != process_id())
    fail(GMILL_UNSUPPORTED, "the GPU cannot be used after a fork: spawn the process instead");
  if (is_lost_) fail(GMILL_IO_ERROR, "the GPU was lost");
}

void Device::checked(const std::function<void()>& action) {
  const std::lock_guard lock(mutex_);
  expect_alive();
  struct Report {
    WGPUErrorType type = WGPUErrorType_NoError;
    std::string message;
  } report;
  const auto note = [](WGPUPopErrorScopeStatus, WGPUErrorType type, WGPUStringView text, void* report, void*) {
    if (type != WGPUErrorType_NoError) *static_cast<Report*>(report) = {type, std::string(text_of(text))};
  };
  const auto pop = [&] {
    for (int i = 0; i < 2; ++i)
      wgpuDevicePopErrorScope(handle(), {nullptr, WGPUCallbackMode_AllowSpontaneous, note, &report});
  };
  wgpuDevicePushErrorScope(handle(), WGPUErrorFilter_OutOfMemory);
  wgpuDevicePushErrorScope(handle(), WGPUErrorFilter_Validation);
  try {
    action();
  } catch (...) {
    pop();
    throw;
  }
  pop();
  // wgpu-native 27 reports a buffer that finds no memory as a mistake of the caller's.
  const bool is_exhausted = report.message.find("Not enough memory") != std::string::npos;
  if (is_exhausted || report.type == WGPUErrorType_OutOfMemory) fail(GMILL_OUT_OF_MEMORY, "the GPU is out of memory");
  expect_alive();
  if (report.type != WGPUErrorType_NoError) fail(GMILL_INTERNAL_ERROR, "wgpu reports: ", report.message);
}

int64_t Device::most_bytes() const {
  return static_cast<int64_t>(
             std::min({limits_.maxStorageBufferBindingSize, limits_.maxBufferSize, uint64_t{1} << 31})) /
         16 * 16;
}

void Device::expect_room(int64_t bytes) const {
  if (bytes > most_bytes())
    fail(GMILL_OUT_OF_MEMORY, "a tensor needs ", bytes, " bytes, but the GPU's limit for one buffer is ", most_bytes());
}

Memory Device::allocate(int64_t bytes, WGPUBufferUsage usage) {
  expect_room(bytes);
  // Whole vectors are read from its end.
  const WGPUBufferDescriptor descriptor{.usage = usage,
                                        .size = static_cast<uint64_t>(round_up(std::max<int64_t>(bytes, 32), 16)),
                                        .mappedAtCreation = (usage & WGPUBufferUsage_MapWrite) != 0};
  Memory memory;
  checked([&] { memory = own(wgpuDeviceCreateBuffer(handle(), &descriptor)); });
  return memory;
}

Memory Device::constant(const std::string& key, int64_t bytes, const std::function<void(std::byte*)>& fill) {
  const std::lock_guard lock(mutex_);
  return cached(constants_, key, [&] {
    Memory memory = allocate(bytes);
    const Memory staging = allocate(bytes, WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc);
    const uint64_t size = wgpuBufferGetSize(staging.get());
    fill(static_cast<std::byte*>(wgpuBufferGetMappedRange(staging.get(), 0, size)));
    wgpuBufferUnmap(staging.get());
    const auto copy = [&](WGPUCommandEncoder encoder) {
      wgpuCommandEncoderCopyBufferToBuffer(encoder, staging.get(), 0, memory.get(), 0, size);
    };
    wait(submit(record(copy).get()));
    return memory;
  });
}

std::shared_ptr<Pipeline> Device::pipeline(const std::string& text, const std::vector<bool>& writes) {
  const std::lock_guard lock(mutex_);
  return cached(pipelines_, text, [&] {
    std::vector<WGPUBindGroupLayoutEntry> entries(1 + writes.size());
    for (uint32_t i = 0; i < entries.size(); ++i) {
      const WGPUBufferBindingType type = i == 0          ? WGPUBufferBindingType_Uniform
                                         : writes[i - 1] ? WGPUBufferBindingType_Storage
                                                         : WGPUBufferBindingType_ReadOnlyStorage;
      entries[i] = {
          .binding = i, .visibility = WGPUShaderStage_Compute, .buffer = {.type = type, .hasDynamicOffset = i == 0}};
    }
    auto made = std::make_shared<Pipeline>(Pipeline{.text = text});
    const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
    checked([&] { made->layout = own(wgpuDeviceCreateBindGroupLayout(handle(), &descriptor)); });
    return made;
  });
}

void Device::compile(std::vector<Pipeline*> pipelines) {
  const std::lock_guard lock(mutex_);
  std::erase_if(pipelines, [](const Pipeline* pipeline) { return pipeline->handle != nullptr; });
  if (pipelines.empty()) return;
  std::ranges::sort(pipelines);
  pipelines.erase(std::ranges::unique(pipelines).begin(), pipelines.end());
  std::vector<Shared<WGPUComputePipeline>> made(pipelines.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < made.size(); i = next++) made[i] = compiled(handle(), *pipelines[i]);
  };
  checked([&] {
    std::vector<std::future<void>> others(std::min<size_t>(available_cores(), made.size()) - 1);
    for (std::future<void>& other : others) other = std::async(std::launch::async, work);
    work();
    for (std::future<void>& other : others) other.get();
  });
  for (size_t i = 0; i < made.size(); ++i) {
    pipelines[i]->handle = made[i];
    pipelines[i]->text = std::string();
  }
}

Shared<WGPUCommandBuffer> Device::record(const std::function<void(WGPUCommandEncoder)>& encode) {
  Shared<WGPUCommandBuffer> commands;
  checked([&] {
    const auto encoder = own(wgpuDeviceCreateCommandEncoder(handle(), nullptr));
    encode(encoder.get());
    commands = own(wgpuCommandEncoderFinish(encoder.get(), nullptr));
  });
  return commands;
}

WGPUSubmissionIndex Device::submit(WGPUCommandBuffer commands) {
  expect_alive();
  return wgpuQueueSubmitForIndex(queue_.get(), 1, &commands);
}

void Device::wait(WGPUSubmissionIndex submission) {
  wgpuDevicePoll(handle(), true, &submission);
  expect_alive();
}

}  // namespace gmill::gpu
