// One function within a context: binds a caller's shapes and arguments, and refuses those that do not fit.
#pragma once

#include "runtime/graph/graph.hpp"
#include "runtime/graph/input_shapes.hpp"
#include "runtime/run/executor.hpp"

namespace gmill {

class Instance {
 public:
  using Bytes = Executor::Bytes;

  Instance(const Graph& graph, const Schedule& schedule, Machine& machine);

  // For a context that changes its machine: takes on the shapes of the same function, and its preparation.
  void imitate(const Instance& other, gmill_argument_type type);
  // The outputs that the other has lent stay valid.
  void take_loans(Instance& other) { loans_.swap(other.loans_); }
  // They are no longer used, but a caller may still hand them back. Only the first of these two can throw.
  void make_room_for_loans(const Instance& other) { loans_.resize(other.loans_.size()); }
  void recall_loans(Instance& other);

  const Schedule& schedule() const { return schedule_; }
  bool has_shapes() const { return shapes_.are_set(); }
  // Sized for the present shapes. Throws if there are none.
  Executor& executor() {
    if (!has_shapes()) fail(GMILL_INVALID_SHAPE, "the inputs have dynamic shapes, which must be set first");
    executor_.prepare();
    return executor_;
  }
  const Executor& executor_as_is() const { return executor_; }

  // If these throw, the earlier shapes stay.
  void set_shapes(std::span<gmill_shape> shapes, gmill_shape_certainty* certainty);
  void set_batch_size(int64_t size);
  gmill_tensor tensor(size_t position);

  // As gmill_context_prepare.
  void prepare(std::span<gmill_shape> bounds, uint32_t flags, gmill_argument_type type);
  // For the same bounds, if it was prepared at all.
  void prepare_again(gmill_argument_type type);
  // What stands in the way of the real-time guarantee, or null.
  const char* real_time_obstacle() const;

  // Each `set` of a batch has memory of its own for the outputs that the caller leaves to the context.
  void execute(std::span<gmill_argument> arguments, gmill_argument_type type, Bytes workspace, size_t set = 0);

 private:
  // Memory for an output that has none. A caller may hand its address back, even after it has been replaced.
  struct Loan {
    Block block, replaced;
    bool is_out = false;  // Whether the caller has been given `block`.

    bool is_meant_by(const void* data) const { return !data || data == block.data() || data == replaced.data(); }
    void replace(Block next) {
      if (std::exchange(is_out, false)) replaced = std::move(block);
      block = std::move(next);
    }
    void* hand_out() {
      // The host has that memory back, and may bring it as a buffer of its own from now on.
      if (replaced.is_hosts()) replaced = {};
      is_out = true;
      return block.data();
    }
  };
  struct Extent {
    std::uintptr_t start = 0, end = 0;
    bool operator==(const Extent&) const = default;
  };

  void expect_all_arguments(size_t count) const {
    if (count != staging_.size()) refuse_count(count);
  }
  [[noreturn]] void refuse_count(size_t count) const;
  void bind_shapes(auto&& sizes_of) {
    shapes_.bind(sizes_of, [&] {
      executor_.prepare();
      if (!executor_.has_late_sizes() || prepared_flags_ || shapes_.are_within_mark()) return;
      reserve_ahead();
      executor_.prepare();
    });
  }
  void reserve_ahead();
  void reserve(gmill_argument_type type);

  Loan* loans_of_set(size_t set, std::span<const gmill_argument> outputs, gmill_argument_type type);
  void note_use(size_t position, const void* data, int64_t size);
  void bind_input(size_t index, void* data, size_t size);
  void bind_output(size_t index, void* data, size_t size, Loan& loan);
  void check_memory() const;
  void run(Bytes workspace);
  void take_tensors(std::span<gmill_argument> arguments, Loan* loans);
  void give_tensors(std::span<gmill_argument> arguments, Loan* loans);

  const Graph& graph_;
  const Schedule& schedule_;
  const Function& function_;
  const size_t outputs_;
  Machine& machine_;
  InputShapes shapes_;
  Executor executor_;
  std::optional<uint32_t> prepared_flags_;
  bool is_bounded_ = false;

  std::vector<Loan> loans_;     // By set, and then by output.
  std::vector<Block> staging_;  // By position, for tensors that are not row-major.
  // By position, with the workspace last. Calls that repeat the last memory skip its checks.
  std::vector<Extent> extents_;
  bool is_memory_checked_ = false;
};

}  // namespace gmill
