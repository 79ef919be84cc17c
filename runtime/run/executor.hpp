// Runs one schedule: a flat array of steps over one workspace. Sizes follow the symbols, which its owner sets.
#pragma once

#include "runtime/plan/schedule.hpp"
#include "runtime/run/chain.hpp"
#include "runtime/run/machine.hpp"

namespace gmill {

class Executor {
 public:
  using Bytes = std::span<std::byte>;

  struct Stage {
    std::unique_ptr<Step> step;
    int64_t tasks = 0;
    int64_t slices = 1;  // Into which it is cut if the host may cancel.
    bool is_shared = false;
    int chain = -1;  // The one that it belongs to.
  };
  struct Cost {
    int64_t flops = 0, weight_bytes = 0, activation_bytes = 0, nanoseconds = 0;
  };

  // All three must outlive it.
  Executor(const Schedule& schedule, Machine& machine, std::span<int64_t> symbols, bool may_use_device = true);

  // Checks the symbols that are known before a run, and sizes what depends on them alone. It is free if they have
  // not changed.
  void prepare() { prepare(0); }
  // What `run` needs for the present symbols, or any smaller.
  int64_t workspace_size();
  gmill_shape_certainty certainty();
  // After `certainty`: the largest sizes of an output, with GMILL_DYNAMIC for those that the data can make unlimited.
  void bound_output(size_t index, std::span<int64_t> sizes) const;

  // Whether some memory is sized only in mid-run: in a later segment, or in a body.
  bool has_late_sizes() const { return arenas_.size() > 1 || !bodies_.empty(); }
  // Allocates all that `run` needs for the present symbols or any smaller, and for any data, but not its own outputs.
  // The symbols need not satisfy the function's requirements. Returns false if some size has no bound.
  bool reserve(Residency residency, bool with_workspace = true);
  // After `reserve`: the most that an argument can take.
  std::optional<int64_t> most_input_bytes(size_t index) const { return most_bytes(static_cast<int>(index)); }
  std::optional<int64_t> most_output_bytes(size_t index) const { return most_bytes(outputs_[index].buffer); }

  // The same for each size of an output, with GMILL_DYNAMIC where there is no limit.
  void most_output_shape(size_t index, std::span<int64_t> sizes) const;

  // For a step that gives its body a size of its own.
  int64_t& symbol(const Symbol& symbol) { return symbols_[symbol.id]; }
  void set_input(size_t index, Bytes memory) { inputs_[index] = memory; }
  // With no memory, the output gets the executor's own.
  void set_output(size_t index, Bytes memory) {
    outputs_[index].given = memory;
    outputs_[index].lent = nullptr;
  }
  // The block is made large enough once the size is known.
  void set_output(size_t index, Block& block, const Allocator& allocator) {
    outputs_[index].lent = &block;
    outputs_[index].allocator = &allocator;
  }
  bool is_lent(size_t output, const Block& block) const { return outputs_[output].lent == &block; }
  const Allocator& workspace_allocator() const { return machine_.host().workspace; }
  // With no workspace, it uses its own.
  void run(Bytes workspace = {});

  // Whether the shapes of the inputs decide that of an output.
  bool is_exact(size_t output) const { return outputs_[output].segment == 0; }
  // These need `prepare`, or `run` for an output that is not known before it.
  bool is_known(size_t output) const { return outputs_[output].segment < ready_segments_; }
  Operand input(size_t index) const { return resolve(schedule_.function.inputs[index].value); }
  Operand output(size_t index) const { return resolve(schedule_.placed.results[index]); }
  int64_t input_bytes(size_t index) const { return bytes_of(static_cast<int>(index)); }
  int64_t output_bytes(size_t index) const { return bytes_of(outputs_[index].buffer); }
  Bytes output_memory(size_t index) const {
    return {bases_[base_of(outputs_[index].buffer)], size_t(output_bytes(index))};
  }
  Block release_output(size_t index) { return std::exchange(outputs_[index].own, {}); }

  // One for each task of the schedule.
  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Cost>& costs() const { return costs_; }
  // Its name, and why it is not on the device if there is one.
  std::string kernel(size_t task) const;
  // Null without a device.
  device::Program* device_program() const { return device_.get(); }
  // Nothing until its sizes are known.
  std::optional<Operand> first_result(size_t task) const;

 private:
  class Setup;

  struct OutputMemory {
    int buffer = 0, segment = 0;
    Bytes given;
    Block own;
    Block* lent = nullptr;
    const Allocator* allocator = nullptr;  // Of the block that is lent.
  };
  struct ChainStage {
    const ChainPlan* plan;
    std::unique_ptr<Chain> chain;
    int64_t tasks = 0;
    bool is_shared = false;
  };
  struct Inner {
    size_t task;
    std::unique_ptr<Executor> executor;
  };

  int64_t bytes_of(int buffer) const { return slots_[schedule_.buffer_slots[buffer]]; }
  // The arenas come first among the bases.
  int base_of(int buffer) const { return static_cast<int>(arenas_.size()) + buffer; }
  Operand resolve(ValueId value) const;
  void resolve(ValueId value, Operand& operand) const;
  std::span<const Operand> resolve(const std::vector<ValueId>& values, size_t position);

  void prepare(int segment) {
    if (segment >= ready_segments_ || !dims_.is_current(segment, symbols_, slots_)) resize(segment);
  }
  void resize(int segment);
  void resize_stage(size_t task);
  void take_arena(int segment);
  void bind_symbols(int segment);
  void take_outputs(int segment);
  void run_stages(size_t first, size_t last);

  // In executor_checks.cpp.
  void check_values(size_t task);

  // In executor_device.cpp.
  bool is_on_device(size_t task) const { return device_ && !device_->why_not(task); }
  void run_with_device(size_t first, size_t last);

  // In executor_chains.cpp.
  void make_chains();
  void resize_member(size_t task, const Sizes& sizes, const Work& work);
  // False if the task has to run alone. Otherwise its chain runs as a whole, in the turn of its first task.
  bool run_chain(size_t task);
  void share_time(const ChainStage& stage);

  // In executor_bounds.cpp.
  int output_slot(size_t index, size_t axis) const {
    return schedule_.value_slots[schedule_.placed.results[index]][1 + 2 * axis];
  }
  Range output_range(size_t index, size_t axis) const { return ranges_[output_slot(index, axis)]; }
  std::optional<int64_t> most_bytes(int buffer) const;
  bool has_bounded_shape(ValueId value) const;
  int64_t arena_bound(int segment);
  gmill_shape_certainty bound(std::span<Range> limits);
  void limit_results_of_branch(size_t task, std::span<Range> limits) const;
  bool may_run(int segment) const;
  void reserve_for_ranges(Residency residency, bool with_workspace);

  const Schedule& schedule_;
  Machine& machine_;
  std::span<int64_t> symbols_;
  const DimProgram& dims_;
  std::unique_ptr<device::Program> device_;
  std::vector<Inner> bodies_;
  std::vector<Stage> stages_;
  std::vector<Cost> costs_;
  std::vector<ChainStage> chains_;
  std::vector<bool> is_link_;  // By buffer. Such a one has a base of its own, which its chain moves.

  int ready_segments_ = 0;
  std::vector<int64_t> slots_, starts_, ends_, arena_sizes_;
  std::vector<Block> arenas_;
  std::vector<Bytes> inputs_;
  std::vector<OutputMemory> outputs_;
  std::vector<std::byte*> bases_;

  // Room to work in.
  std::vector<Operand> operands_;
  std::vector<Range> ranges_, limits_;  // By slot, and by symbol.
  std::vector<int64_t> bound_, trial_starts_;
};

}  // namespace gmill
