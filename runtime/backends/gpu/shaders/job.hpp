// One step, with its sizes resolved, and the shaders that compute it.
#pragma once

#include <functional>
#include <optional>

#include "runtime/ir/op.hpp"

namespace gmill::gpu {

using Index = std::vector<int64_t>;

// What shaders may assume of a device.
struct Traits {
  int64_t width = 0;  // About how many threads keep it busy.
  uint32_t bindings = 0;
  bool has_int64 = false, has_float16 = false;
  bool may_cut_loops = false;  // As llvmpipe does, once a thread has made 65,535 turns in all.
};

// Strides are as in Operand.
struct Tensor {
  DType dtype = DType::F32;
  Index shape, strides;
  bool is_aligned = true;        // Whether its offset is a multiple of 4 elements.
  bool is_half = false;          // Whether shaders address it as f16, as they may float32 activations too.
  bool is_written = false;       // Whether the step writes to any part of its buffer.
  bool is_result = false;        // Whether it starts where the first result does.
  std::optional<uint32_t> bits;  // Of a constant that has one element of 32 bits.

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const;
  // Counted from the last axis, which is 1. Missing axes broadcast.
  int64_t size_from_end(int back) const { return back <= rank() ? shape.end()[-back] : 1; }
  int64_t stride_from_end(int back) const { return back <= rank() ? strides.end()[-back] : 0; }
  bool operator==(const Tensor&) const = default;
};

struct Job {
  const Op& op;
  const std::vector<Tensor>& tensors;  // Its inputs, and then its results.
  size_t result;                       // The first of those.
  std::function<int64_t(const Dim&)> value_of;
  const Traits& traits;
  size_t task = 0;

  const Tensor& operator[](size_t tensor) const { return tensors[tensor]; }
};

// WGSL that lacks only the declarations of its numbers, which may be constants or may come with each dispatch.
struct Source {
  struct Number {
    std::string name;
    uint32_t value;
  };
  struct Binding {
    size_t tensor;  // Or `fault`.
    size_t offset;  // The number that is to hold its offset.
  };
  // Four words: how many indices were out of range, the two halves of the first of them, and the size of its axis.
  // The fifth is its task.
  static constexpr size_t fault = SIZE_MAX;
  // In place of that size, if a loop was cut short.
  static constexpr uint32_t cut_loop = UINT32_MAX;

  const char* kernel = "";
  std::string text;
  std::vector<Number> numbers;
  std::vector<Binding> bindings;  // Binding 0 is that of the numbers, and these follow it.
  int64_t groups = 0;
};

// Workgroups are dispatched in rows of this many.
inline constexpr int64_t grid_width = 32768;

// Null if shaders can compute the node on such a device.
const char* lacks_shader(const Op& op, Types operands, const Traits& traits);
// They run in order.
std::vector<Source> write_shaders(const Job& job);

}  // namespace gmill::gpu
