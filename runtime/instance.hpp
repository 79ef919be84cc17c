// One function within a context: binds a caller's shapes and arguments, and refuses those that do not fit.
#pragma once

#include "runtime/plan/executor.hpp"

namespace gmill {

class Instance {
 public:
  Instance(const Schedule& schedule, Machine& machine);
  // With the shapes of another.
  Instance(const Instance& other, Machine& machine);

  const Schedule& schedule() const { return schedule_; }
  bool has_shapes() const { return has_shapes_; }
  // Prepared for the present shapes. Throws if there are none.
  Executor& executor();
  const Executor& executor_as_is() const { return executor_; }

  // If this throws, the earlier shapes stay.
  void set_shapes(std::span<gmill_shape> shapes, gmill_shape_certainty* certainty);
  gmill_tensor tensor(size_t position);
  void execute(std::span<gmill_argument> arguments, gmill_argument_type type, Executor::Bytes workspace);

 private:
  using Bytes = Executor::Bytes;

  void expect_all_arguments(size_t count) const;
  void bind_shapes(auto&& shape_of_input);
  void bind_shape(size_t input, std::span<const int64_t> sizes);
  [[noreturn]] void refuse_shape(size_t input, std::span<const int64_t> sizes, const std::string& reason) const;
  Bytes output_memory(size_t index, void* data, size_t size) const;
  void check_memory(Bytes workspace);
  void take_tensors(std::span<gmill_argument> arguments);
  void give_tensors(std::span<gmill_argument> arguments);

  const Schedule& schedule_;
  const Function& function_;
  Machine& machine_;
  std::vector<int64_t> symbols_, earlier_symbols_;
  std::vector<const std::string*> binders_;  // For each symbol, the input that has just bound it.
  bool has_shapes_ = false;
  Executor executor_;

  struct Extent {
    std::uintptr_t start = 0, end = 0;
    bool operator==(const Extent&) const = default;
  };
  // By position, with the workspace last. Calls that repeat the last memory skip its checks.
  std::vector<Extent> extents_, checked_extents_;
  std::vector<Block> staging_;  // For inputs that are not row-major.
};

}  // namespace gmill
