// What a back end gives the runtime. Each of the two libraries has a C++ runtime of its own, so only plain data and
// function pointers pass between them, and never an exception or the ownership of memory.
#pragma once

#include "graphmill/backend.h"

namespace gmill::backend {

inline constexpr int max_windows = 3;

// A convolution, or with no windows a matrix product, in float32.
struct Product {
  int windows;
  int64_t size[max_windows], stride[max_windows], dilation[max_windows];
  int64_t groups, inputs, outputs;  // Channels, in each group.
  // For each group, a matrix of [taps * inputs, outputs] in panels. They outlive the layer.
  const float* weights;
  int64_t matrix_size, panel_stride, panel_width;
  // There is a group for each channel, but one matrix of [taps, groups].
  bool depthwise;
};

// A part of a product. Its input and its result are dense, with their channels last.
struct Extent {
  int64_t batch;  // For a matrix product, its rows.
  int64_t input[max_windows], output[max_windows], before[max_windows];
};

}  // namespace gmill::backend

struct gmill_backend {
  const char* version;  // Of Graphmill. All that follows may change between versions.
  const char* name;

  // Than Graphmill's kernels for an instruction set. With no extent: whether it could be, at some size.
  bool (*is_faster)(const gmill::backend::Product* product, const gmill::backend::Extent* whole,
                    const char* instruction_set);

  // A layer holds a product's weights in the back end's own layouts, and its plans.
  gmill_status (*make_layer)(const gmill::backend::Product* product, void** layer);
  void (*destroy_layer)(void* layer);

  // Gives GMILL_UNSUPPORTED to leave the step to Graphmill. `scratch` is told the bytes that running needs.
  gmill_status (*add_plan)(void* layer, const gmill::backend::Extent* extent, const void** plan, int64_t* scratch);
  void (*drop_plans)(void* layer);
  // On the calling thread alone. Threads may run a plan at once, each with its own scratch memory.
  gmill_status (*run)(const void* plan, const float* x, float* y, void* scratch);
};
