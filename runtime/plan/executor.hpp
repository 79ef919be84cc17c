// Runs one schedule: a flat array of steps over one workspace. Sizes follow the symbols, which its owner sets.
#pragma once

#include "runtime/plan/machine.hpp"
#include "runtime/plan/schedule.hpp"

namespace gmill {

class Executor {
 public:
  using Bytes = std::span<std::byte>;

  struct Stage {
    std::unique_ptr<Step> step;
    int64_t tasks = 0;
    bool is_shared = false;
  };
  struct Cost {
    int64_t flops = 0, weight_bytes = 0, activation_bytes = 0, nanoseconds = 0;
  };

  // All three must outlive it.
  Executor(const Schedule& schedule, Machine& machine, std::span<int64_t> symbols);

  // Checks the symbols that are known before a run, and sizes what depends on them alone. It is free if they have
  // not changed. Once it has seen upper bounds, it allocates nothing for smaller values.
  void prepare() { prepare(0); }
  // What `run` needs for the present symbols, or any smaller.
  int64_t workspace_size();
  // The largest size along an axis of an output, if the data cannot make it unlimited.
  std::optional<int64_t> output_bound(size_t index, int axis);
  gmill_shape_certainty certainty();

  // For a step that gives its body a size of its own.
  int64_t& symbol(const Symbol& symbol) { return symbols_[symbol.id]; }
  void set_input(size_t index, Bytes memory) { inputs_[index] = memory; }
  // With no memory, the output gets the executor's own.
  void set_output(size_t index, Bytes memory) { outputs_[index].given = memory; }
  // With no workspace, it uses its own.
  void run(Bytes workspace = {});

  // Whether the shapes of the inputs decide that of an output.
  bool is_exact(size_t output) const { return buffer_of(schedule_.placed.results[output]).segment == 0; }
  // These need `prepare`, or `run` for an output that is not known before it.
  bool is_known(size_t output) const { return buffer_of(schedule_.placed.results[output]).segment < ready_segments_; }
  Operand input(size_t index) const { return resolve(schedule_.function.inputs[index].value); }
  Operand output(size_t index) const { return resolve(schedule_.placed.results[index]); }
  int64_t input_bytes(size_t index) const { return bytes_of(static_cast<int>(index)); }
  int64_t output_bytes(size_t index) const { return bytes_of(outputs_[index].buffer); }
  Bytes output_memory(size_t index) const {
    return {bases_[base_of(outputs_[index].buffer)], size_t(output_bytes(index))};
  }
  Bytes own_output_memory(size_t index) const {
    return {outputs_[index].own.data(), size_t(outputs_[index].own.size())};
  }
  Block release_output(size_t index) { return std::exchange(outputs_[index].own, {}); }

  // One for each task of the schedule.
  const std::vector<Stage>& stages() const { return stages_; }
  const std::vector<Cost>& costs() const { return costs_; }
  // Nothing until its sizes are known.
  std::optional<Operand> first_result(size_t task) const;

 private:
  class Setup;

  struct OutputMemory {
    int buffer = 0;
    Bytes given;
    Block own;
  };

  const Buffer& buffer_of(ValueId value) const {
    return schedule_.placed.buffers[schedule_.placed.placements[value].buffer];
  }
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
  int64_t arena_bound(int segment);
  void reserve(int segment);
  void bind_symbols(int segment);
  void take_outputs(int segment);
  void run_stages(size_t first, size_t last);

  const Schedule& schedule_;
  Machine& machine_;
  std::span<int64_t> symbols_;
  DimProgram dims_;  // The schedule's, and the sizes that steps ask for.
  std::vector<std::unique_ptr<Executor>> bodies_;
  std::vector<Stage> stages_;
  std::vector<Cost> costs_;

  int ready_segments_ = 0;
  std::vector<int64_t> slots_, starts_, ends_, arena_sizes_;
  std::vector<Block> arenas_;
  std::vector<Bytes> inputs_;
  std::vector<OutputMemory> outputs_;
  std::vector<std::byte*> bases_;

  // Room to work in.
  std::vector<Operand> operands_;
  std::vector<Range> ranges_;
  std::vector<int64_t> bound_, trial_starts_;
};

}  // namespace gmill
