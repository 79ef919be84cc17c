#include "runtime/backends/gpu/kernel.hpp"

#include <algorithm>

namespace gmill::gpu {

void Kernel::resize(std::vector<Tensor> tensors, ValueOf value_of) {
  tensors_ = std::move(tensors);
  value_of_ = std::move(value_of);
  places_.clear();
}

void Kernel::write(const Traits& traits) {
  written_for_.clear();
  sizes_.clear();
  const auto value_of = [&](const Dim& size) { return sizes_.emplace_back(&size, value_of_(size)).second; };
  std::vector<Source> sources = write_shaders({op_, tensors_, result_, value_of, traits, task_});
  dispatches_.resize(sources.size());
  for (size_t i = 0; i < sources.size(); ++i) {
    Source& source = dispatches_[i].source;
    if (sources[i].text != source.text) dispatches_[i].pipeline = nullptr;
    source = std::move(sources[i]);
    may_fault_ |= std::ranges::count(source.bindings, Source::fault, &Source::Binding::tensor) > 0;
  }
  written_for_ = tensors_;
}

void Kernel::specialise(Device& device, Dispatch& dispatch) {
  const Source& source = dispatch.source;
  std::string text = std::ranges::any_of(tensors_, &Tensor::is_half) ? "enable f16;\n" : "", loads;
  int64_t count = 0;
  for (const auto& [name, value] : source.numbers) {
    if (!histories_.at(name).varies) {
      // Arithmetic on constants may not wrap around, as that on negative strides must.
      text += cat(value > INT32_MAX ? "var<private> " : "const ", name, " = ", value, "u;\n");
      continue;
    }
    text += cat("var<private> ", name, ": u32;\n");
    loads += cat("  ", name, " = numbers[", count / 4, "][", count % 4, "];\n");
    ++count;
  }
  if (4 * count > numbers_window) fail(GMILL_UNSUPPORTED, "too many sizes of ", op_.name(), " vary for the GPU");
  text += cat("@group(0) @binding(0) var<uniform> numbers: array<vec4u, ", numbers_window / 16, ">;\n",
              "fn load_numbers() {\n", loads, "}\n", source.text);
  std::vector<bool> writes;
  for (const auto& [tensor, offset] : source.bindings)
    writes.push_back(tensor == Source::fault || tensors_[tensor].is_written);
  pipelines_.insert(dispatch.pipeline = device.pipeline(text, writes));
  dispatch.varying_count = varying_count_;
  dispatch.group = nullptr;
}

void Kernel::make_group(Batch& batch, Dispatch& dispatch) {
  std::vector<WGPUBindGroupEntry> entries{{.buffer = batch.numbers().get(), .size = numbers_window}};
  for (const Place& place : dispatch.bound)
    entries.push_back({nullptr, static_cast<uint32_t>(entries.size()), place.memory.get(), place.start, place.size});
  const WGPUBindGroupDescriptor descriptor{
      .layout = dispatch.pipeline->layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  Shared<WGPUBindGroup> group;
  batch.device().checked([&] { group = own(wgpuDeviceCreateBindGroup(batch.device().handle(), &descriptor)); });
  dispatch.group = group;
}

void Kernel::bind(Batch& batch, const std::vector<Place>& places, const Memory& fault) {
  if (places == places_) return;
  places_.clear();
  const auto results = std::span(places).subspan(result_);
  for (size_t i = 0; i < tensors_.size(); ++i) {
    // A host's buffer may end within a vector, which a shader could then not read.
    const bool has_whole_vectors =
        places[i].size == WGPU_WHOLE_SIZE || places[i].size % (4 * size_of(tensors_[i].dtype)) == 0;
    tensors_[i].is_aligned = places[i].offset % 4 == 0 && has_whole_vectors;
    tensors_[i].is_result = places[i] == results[0];
    tensors_[i].is_written = std::ranges::count(results, places[i].memory, &Place::memory) > 0;
  }
  const auto is_same = [&](const auto& size) { return value_of_(*size.first) == size.second; };
  if (tensors_ != written_for_ || !std::ranges::all_of(sizes_, is_same)) {
    Traits traits = batch.device().traits();
    // Only plain copies, which have no loop, come with nowhere to report.
    traits.may_cut_loops &= fault != nullptr;
    write(traits);
  }

  // Dispatches that differ only in their numbers share a history, and so a pipeline.
  for (Dispatch& dispatch : dispatches_) {
    std::vector<Place> bound;
    for (const auto& [tensor, offset] : dispatch.source.bindings) {
      Place& place = bound.emplace_back(tensor == Source::fault ? Place{fault} : places[tensor]);
      if (tensor != Source::fault)
        dispatch.source.numbers[offset].value = static_cast<uint32_t>(std::exchange(place.offset, 0));
    }
    if (bound != dispatch.bound) dispatch.group = nullptr;
    dispatch.bound = std::move(bound);
    for (const auto& [name, value] : dispatch.source.numbers) {
      History& history = histories_.try_emplace(name, History{value}).first->second;
      if (value != history.first && !std::exchange(history.varies, true)) ++varying_count_;
    }
  }
  for (Dispatch& dispatch : dispatches_) {
    if (!dispatch.pipeline || dispatch.varying_count != varying_count_) specialise(batch.device(), dispatch);
    if (!dispatch.group) make_group(batch, dispatch);
    dispatch.numbers.clear();
    for (const auto& [name, value] : dispatch.source.numbers)
      if (histories_.at(name).varies) dispatch.numbers.push_back(value);
  }
  places_ = places;
}

void Kernel::list_pipelines(std::vector<Pipeline*>& pipelines) const {
  for (const Dispatch& dispatch : dispatches_)
    if (dispatch.source.groups > 0) pipelines.push_back(dispatch.pipeline.get());
}

void Kernel::queue(Batch& batch) const {
  for (const Dispatch& dispatch : dispatches_) {
    if (dispatch.source.groups > 0)
      batch.dispatch(dispatch.pipeline, dispatch.group, dispatch.source.groups, dispatch.numbers);
  }
}

}  // namespace gmill::gpu
