// A step is one node, made ready to run. It allocates when it is made, and never in `resize` or `run`.
#pragma once

#include <array>
#include <span>

#include "runtime/ir/tensor_type.hpp"

namespace gmill {

namespace kernels {
struct Kernels;
}
class Canceller;
class Executor;

// Arguments and workspace can move between calls, so an address is one of the call's bases and an offset in bytes.
struct Address {
  int base = 0;
  int64_t offset = 0;
};

// A value with its sizes resolved. Strides count elements, and are 0 along an axis of size 1. For a value in panels,
// those of the leading axes count whole matrices.
struct Operand {
  DType dtype = DType::F32;
  int rank = 0;
  Address address;
  std::array<int64_t, max_rank> shape{}, strides{};

  int64_t count() const {
    int64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= shape[axis];
    return product;
  }
  // Counted from the last axis, which is 1. Missing axes broadcast.
  int64_t size_from_end(int back) const { return back <= rank ? shape[rank - back] : 1; }
  int64_t stride_from_end(int back) const { return back <= rank ? strides[rank - back] : 0; }
};

struct Frame {
  std::byte* const* bases = nullptr;

  template <class T = std::byte>
  T* at(Address address) const {
    return reinterpret_cast<T*>(bases[address.base] + address.offset);
  }
  // Of an operand that has no gaps.
  std::span<std::byte> bytes(const Operand& operand) const {
    return {at(operand.address), static_cast<size_t>(operand.count() * size_of(operand.dtype))};
  }
};

struct Sizes {
  std::span<const Operand> inputs, outputs;
  std::span<const int64_t> slots;  // See StepSetup::slot.
  int threads = 1;
};

// Tasks that complete a dense result in the order of its memory: each `tasks` of them do the next `elements`, or as
// many as are left of a `period`.
struct Bands {
  int64_t tasks = 0, elements = 0, period = 0;
};

struct Work {
  int64_t tasks = 1;
  // Bytes for each thread. Where shapes vary, it must also cover all smaller shapes.
  int64_t scratch = 0;
  int64_t flops = 0;  // Of direct multiply-adds.
  Bands bands;        // Optional.
};

class Step {
 public:
  virtual ~Step() = default;

  // For operators that bind symbols: reads their values from the inputs, before the results have sizes.
  virtual void measure(const Frame& /*frame*/, std::span<const Operand> /*inputs*/, std::span<int64_t> /*bound*/) {}
  // Neither this nor `run` is called while all results are empty.
  virtual Work resize(const Sizes& sizes) = 0;
  // Computes the tasks from `first` up to `last`. Tasks may run at the same time and in any order, and how they are
  // grouped never changes a bit of the result. `scratch` is aligned to 64 bytes.
  virtual void run(const Frame& frame, int64_t first, int64_t last, std::byte* scratch) const = 0;
  virtual const char* kernel() const = 0;
};

// What a step may learn while it is being made.
class StepSetup {
 public:
  virtual const kernels::Kernels& kernels() const = 0;
  virtual std::span<const TensorType> inputs() const = 0;
  virtual std::span<const TensorType> outputs() const = 0;
  // Null unless the input is a weight.
  virtual const Weight* weight(int input) const = 0;
  // Whether any size of its inputs or results can change.
  virtual bool is_dynamic() const = 0;
  // The axis of the first result that has unit stride, or -1.
  virtual int inner_axis() const = 0;
  // Where Sizes::slots will hold the value of `dim`.
  virtual int slot(const Dim& dim) = 0;
  // An executor for one of the node's bodies. It lives as long as the step.
  virtual Executor& body(int index) = 0;
  // For a step whose single tasks can be long. It lives as long as the step.
  virtual Canceller& canceller() = 0;

 protected:
  ~StepSetup() = default;
};

}  // namespace gmill
