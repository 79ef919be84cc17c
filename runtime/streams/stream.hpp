// A step, with the states that it hands from call to call. graphmill/stream.h says what each member does.
// A call changes the state only once it has succeeded: it writes to spare buffers, and past the ends of rings.
#pragma once

#include "graphmill/stream.h"
#include "runtime/counted_vector.hpp"
#include "runtime/graph/graph.hpp"
#include "runtime/graph/input_shapes.hpp"
#include "runtime/graph/step_descriptions.hpp"
#include "runtime/streams/progress.hpp"
#include "runtime/streams/store.hpp"

namespace gmill {

class Stream {
 public:
  using Inputs = std::span<const gmill_tensor>;
  using Outputs = std::span<gmill_tensor>;
  using Snapshot = CountedVector<int64_t>;

  Stream(std::shared_ptr<const Graph> graph, const char* function, size_t thread_count, uint32_t flags,
         const Host& host = {});

  // In stream.cpp.
  const StreamForm& form() const { return form_; }
  void prepare(std::span<const gmill_shape> bounds, int64_t capacity);
  bool is_prepared() const { return !start_.empty(); }
  void expect_prepared() const;
  const char* real_time_obstacle() const;
  const gmill_tensor& input(size_t index) const { return ports_at(inputs_, index, "input").largest; }
  const gmill_tensor& output(size_t index) const { return ports_at(outputs_, index, "output").largest; }
  const gmill_tensor& state(size_t index) const;
  int64_t length() const;
  Machine& machine() { return machine_; }
  size_t step_count() const { return schedule_.placed.tasks.size(); }
  gmill_step describe_step(size_t index) { return steps_.describe(schedule_, executor_, index); }

  // In push.cpp.
  void push(Inputs inputs, Outputs outputs);
  void flush(Outputs outputs);
  // If it is set, a call fails unless it advances each sliding ring by this.
  void expect_advance(int64_t count) {
    expected_advance_ = count;
    is_sized_ = false;
  }

  // In snapshots.cpp.
  size_t snapshot_size() const;
  // Returns the words that it has used.
  size_t snapshot(std::span<int64_t> words) const;
  void restore(std::span<const int64_t> words);
  void reset() { restore(start_); }
  void reset_lane(size_t lane);
  void set_initial_state(const gmill_tensor& value);
  void settle(Inputs silence, size_t repeats);

 private:
  struct Port {
    gmill_tensor largest{.type = GMILL_FLOAT32};
    gmill_tensor present = largest;  // Its shape in the latest call.
    int64_t bytes = 0;               // Of that shape.
    Block memory;                    // For what the caller's memory cannot serve.
    // Among the stores: the latest value of an input that a flush needs, or the frames that an output holds back.
    int store = -1;

    // The rest is for outputs.
    const void* lent = nullptr;
    int64_t phase = 0, due = 0;  // The frames pushed, modulo the rate's period, and those that this call gives.
    bool is_direct = false;
  };

  // Slots of `progress_`.
  struct StateSlots {
    std::vector<int> initial, largest;
    int joined = 0, start = 0, size = 0;  // Of a ring.
  };

  static const Port& ports_at(const std::vector<Port>& ports, size_t index, const char* role);
  const Shape& state_shape(size_t index) const;
  std::vector<Store> make_state_stores(Residency residency);
  void reserve_ports(std::vector<Store>& stores, Residency residency);
  void adopt(std::vector<Store> stores);

  void size_call(Inputs inputs, bool is_flush);
  void size_states();
  void size_outputs(bool is_flush);
  void bind_input(size_t index, const gmill_tensor& tensor);
  void bind_output(size_t index, const gmill_tensor& tensor, Inputs inputs);
  void run(Inputs inputs, Outputs outputs, bool is_flush);
  void commit_states();
  void give_output(size_t index, gmill_tensor& tensor);

  size_t header_words() const { return 2 + progress_.counters().size() + outputs_.size(); }
  size_t words_for(auto&& tensor_of_store) const;
  // Calls `visit` with each store's index and its value in a snapshot. Throws unless `stores` can take them all.
  void for_each_saved(std::span<const int64_t> words, const std::vector<Store>& stores, auto&& visit) const;
  void check_fits(std::span<const int64_t> words, const std::vector<Store>& stores) const;
  Snapshot saved() const;
  int64_t batch_size() const;
  size_t lane_axis(size_t store) const;

  std::shared_ptr<const Graph> graph_;
  const Schedule& schedule_;
  const StreamForm& form_;
  const uint32_t flags_;
  int64_t identity_;  // Of the streams that can share snapshots.
  Machine machine_;
  InputShapes shapes_;
  Executor executor_;
  Progress progress_;
  std::vector<StateSlots> slots_;
  std::vector<std::pair<size_t, size_t>> own_axes_;  // Of states, with a symbol that no input binds.
  std::vector<Port> inputs_, outputs_;
  std::vector<gmill_tensor> last_inputs_;  // Room for those of a flush.
  std::vector<Store> stores_;              // The states come first.
  Snapshot start_;
  StepDescriptions steps_;
  std::optional<int64_t> expected_advance_;
  int64_t chunk_ = 0;
  bool is_bounded_ = false, is_flushed_ = false;
  bool is_sized_ = false;  // Whether a push of the same shapes has the same sizes as the last.
};

// Throws unless the tensor has that type, a possible shape, and memory for it.
void check_tensor(const gmill_tensor& tensor, const gmill_tensor& expected);

}  // namespace gmill
