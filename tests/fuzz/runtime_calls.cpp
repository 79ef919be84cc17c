// The calls of graphs, contexts and streams, in any order.
#include <string>
#include <utility>

#include "tests/fuzz/allocator.hpp"
#include "tests/fuzz/choices.hpp"

namespace gmill::fuzz {
namespace {

void run_backwards(void* /*user*/, size_t count, void (*task)(void*, size_t), void* job) {
  while (count > 0) task(job, --count);
}

class Calling {
 public:
  Calling(Choices& choices, gmill_graph* opened) : choose(choices), graph(opened) {
    succeeds(gmill_graph_get_function_names(graph, 1, &function));
    function = (name = function).c_str();  // The graph may go first.
    succeeds(gmill_graph_get_argument_count(graph, function, &count));
    succeeds(gmill_graph_get_output_count(graph, function, &outputs));
    make_context(), make_stream();
  }
  Calling(const Calling&) = delete;
  ~Calling() { gmill_graph_destroy(graph), gmill_context_destroy(context), gmill_stream_destroy(stream); }

  void call() {
    constexpr void (Calling::* groups[])() = {&Calling::execute, &Calling::set_shapes, &Calling::configure,
                                              &Calling::execute, &Calling::ask,        &Calling::remake,
                                              &Calling::push,    &Calling::push,       &Calling::handle_state};
    if (choose.flag()) size = choose.number();
    (this->*groups[choose.below(stream ? 9 : 6)])();
  }

 private:
  // Asks before each step, so a count makes it stop anywhere.
  static bool cancels(void* user) { return static_cast<Calling*>(user)->until_cancel-- == 1 || is_late(nullptr); }

  Tensors arguments(size_t first, size_t last) {
    Tensors tensors;
    for (size_t position = first; position < last; ++position) {
      gmill_tensor declared{GMILL_FLOAT32};
      if (!graph || !succeeds(gmill_graph_get_tensor(graph, function, position, &declared)) || position < outputs)
        succeeds(gmill_context_get_tensor(context, function, position, &declared));
      choose.add_tensor(tensors, declared, size);
      if (position < outputs && choose.flag()) tensors.all.back().data = nullptr;
    }
    return tensors;
  }

  Tensors stream_tensors(decltype(gmill_stream_get_input) describe) {
    Tensors tensors;
    for (gmill_tensor declared{GMILL_FLOAT32}; succeeds(describe(stream, tensors.all.size(), &declared));) {
      int axis = -1;
      if (describe == gmill_stream_get_input) gmill_stream_get_input_axis(stream, tensors.all.size(), &axis);
      if (axis >= 0) declared.shape[axis] = size;
      choose.add_tensor(tensors, declared, choose.flag() ? 1 : size);
    }
    return tensors;
  }

  void make_context() {
    gmill_context* made = nullptr;
    const Tensors states = choose.below(4) == 3 ? arguments(count - std::min<size_t>(count, 1), count) : Tensors{};
    const gmill_status status = choose.below(4) == 3 ? gmill_context_make_streaming(graph, function, states.all.size(),
                                                                                    states.all.data(), &made)
                                                     : gmill_context_make(graph, &made);
    if (!succeeds(status)) return;
    gmill_context_destroy(std::exchange(context, made));
    takes_tensors = false;
    succeeds(gmill_context_set_thread_count(context, 1));
    succeeds(gmill_context_set_cancel_callback(context, cancels, this));
  }

  void make_stream() {
    gmill_stream* made = nullptr;
    const size_t threads = choose.seldom() ? 2 : 1;
    if (!succeeds(gmill_stream_make(graph, function, threads, choose.flag(), &made))) return;
    gmill_stream_destroy(std::exchange(stream, made));
    succeeds(gmill_stream_set_cancel_callback(stream, cancels, this));
  }

  void remake() {
    switch (choose.below(8)) {
      case 0: return reload();
      case 1: return gmill_graph_destroy(choose.seldom() ? std::exchange(graph, nullptr) : nullptr);
      case 2: return make_stream();
      default: return make_context();
    }
  }

  void reload() {
    gmill_tensor weight{GMILL_FLOAT32};
    succeeds(gmill_graph_get_reloadable(graph, choose.near(0), &weight));
    Tensors weights;
    choose.add_tensor(weights, weight, 1);
    if (gmill_graph* made = nullptr; succeeds(gmill_graph_reload(graph, 1, weights.all.data(), &made)))
      gmill_graph_destroy(std::exchange(graph, made));
  }

  void configure() {
    const bool on = choose.flag();
    Allocator& allocator = allocators[choose.below(2)];
    const auto set_allocator = &allocator == allocators ? gmill_context_set_output_allocation_callback
                                                        : gmill_context_set_workspace_allocation_callback;
    switch (choose.below(9)) {
      case 0: succeeds(gmill_context_set_thread_count(context, choose.below(4))); break;
      case 1: succeeds(gmill_context_set_executor(context, on ? run_backwards : nullptr, nullptr)); break;
      case 2: succeeds(gmill_context_enable_nan_and_inf_checks(context, on)); break;
      case 3:
        succeeds(gmill_context_set_profiling(context, on)), succeeds(gmill_stream_set_profiling(stream, on));
        break;
      case 4: succeeds(gmill_context_set_streaming_advance_count(context, choose.number())); break;
      case 5: until_cancel = choose.below(16), allocator.refused_request = allocator.requests + choose.below(4); break;
      case 6:
        succeeds(set_allocator(context, on ? Allocator::reallocate : nullptr, on ? Allocator::free_all : nullptr, 0,
                               &allocator));
        break;
      default:
        if (succeeds(gmill_context_set_argument_type(context, on ? GMILL_ARGUMENT_TENSOR : GMILL_ARGUMENT_POINTER)))
          takes_tensors = on;
    }
  }

  void set_shapes() {
    Tensors tensors = arguments(0, choose.near(count));
    std::vector<gmill_shape> shapes = tensors.shapes();
    const uint32_t flags = choose.flag() ? GMILL_PREPARE_CALLER_WORKSPACE : 0;
    switch (choose.below(4)) {
      case 0: succeeds(gmill_context_set_batch_size(context, function, size)); break;
      case 1: succeeds(gmill_context_prepare(context, function, 0, nullptr, flags)); break;
      case 2: succeeds(gmill_context_prepare(context, function, shapes.size(), shapes.data(), flags)); break;
      default: succeeds(gmill_context_set_dynamic_shapes(context, function, shapes.size(), shapes.data(), nullptr));
    }
  }

  void execute() {
    const size_t each = choose.near(count), way = choose.below(8);
    Tensors sets[] = {arguments(0, each), way == 0 ? arguments(0, each) : Tensors{}};
    std::vector<gmill_argument> given;
    for (Tensors& set : sets) {
      for (gmill_tensor& tensor : set.all)
        given.push_back({.data = takes_tensors ? &tensor : tensor.data, .size = tensor.size});
    }
    size_t room = 0;
    if (choose.below(4) == 3) succeeds(gmill_context_get_workspace_size(context, function, &room));
    room = choose.near(room);
    const Memory workspace = room > 0 ? aligned_block(64, room) : nullptr;
    gmill_status status = GMILL_OK;
    if (way == 0) {
      status = gmill_context_execute_batch(context, function, 2, each, given.data(), room, workspace.get());
    } else if (way == 1) {
      const auto completion = [](void* user, gmill_status outcome, const char*) {
        *static_cast<gmill_status*>(user) = outcome;
      };
      if (!succeeds(gmill_context_execute_async(context, function, each, given.data(), room, workspace.get(),
                                                completion, &status)))
        return;
      succeeds(gmill_context_wait(context));
    } else {
      status = gmill_context_execute(context, function, each, given.data(), room, workspace.get());
    }
    if (!succeeds(status)) return;
    for (const gmill_argument& argument : given)
      takes_tensors ? touch(*argument.tensor) : touch(argument.data, argument.data ? argument.size : 0);
    ++successes;
  }

  void ask() {
    const size_t position = choose.below(count + 1), index = choose.below(8);
    gmill_tensor tensor{GMILL_FLOAT32};
    gmill_step step{sizeof step};
    gmill_stream_timing timing{sizeof timing};
    int64_t low = 0, high = 0;
    succeeds(gmill_context_get_tensor(context, function, position, &tensor));
    std::ranges::replace(tensor.shape, int64_t{GMILL_DYNAMIC}, size);
    succeeds(gmill_graph_fill_strides(graph, function, position, &tensor));
    succeeds(gmill_graph_get_size_limits(graph, function, position, index, &low, &high));
    succeeds(gmill_graph_get_enumerated_shape(graph, function, position, index, &tensor));
    succeeds(gmill_context_get_real_time_guarantee(context, function, nullptr, nullptr));
    succeeds(gmill_context_get_step(context, function, index, &step));
    succeeds(gmill_stream_get_step(stream, index, &step));
    succeeds(gmill_stream_get_timing(stream, position, &timing));
    succeeds(gmill_stream_get_length(stream, &low));
    if (succeeds(gmill_stream_get_state(stream, index, &tensor))) touch(tensor);
  }

  void push() {
    Tensors inputs = stream_tensors(gmill_stream_get_input), results = stream_tensors(gmill_stream_get_output);
    for (gmill_tensor& result : results.all) result.data = choose.seldom() ? result.data : nullptr;
    const size_t given = inputs.all.size(), wanted = results.all.size(), way = choose.below(12);
    if (way < 3) return void(succeeds(gmill_stream_prepare(stream, given, inputs.shapes().data(), choose.number())));
    if (way == 3) return void(succeeds(gmill_stream_settle(stream, given, inputs.all.data(), 1 + choose.below(4))));
    if (!succeeds(way == 4 ? gmill_stream_flush(stream, wanted, results.all.data())
                           : gmill_stream_push(stream, given, inputs.all.data(), wanted, results.all.data())))
      return;
    for (const gmill_tensor& result : results.all) touch(result);
    ++successes;
  }

  void handle_state() {
    gmill_tensor state{GMILL_FLOAT32};
    Tensors states;
    size_t needed = 0;
    switch (choose.below(6)) {
      case 0: succeeds(gmill_stream_reset(stream)); break;
      case 1: succeeds(gmill_stream_reset_lane(stream, choose.number())); break;
      case 2:
        succeeds(gmill_stream_get_state(stream, choose.below(3), &state));
        choose.add_tensor(states, state, size);
        succeeds(gmill_stream_set_initial_state(stream, states.all.data()));
        break;
      case 3:
        if (!succeeds(gmill_stream_get_snapshot_size(stream, &needed)) || needed > memory_limit) break;
        snapshot = std::vector<uint8_t>(choose.near(needed));
        succeeds(gmill_stream_snapshot(stream, snapshot.data(), snapshot.size(), nullptr));
        break;
      default:
        if (!snapshot.empty() && choose.flag()) {
          const size_t at = choose.below(snapshot.size());
          snapshot[at] = choose.below(256);
        }
        succeeds(gmill_stream_restore(stream, snapshot.data(), snapshot.size()));
    }
  }

  Choices& choose;
  gmill_graph* graph;
  gmill_context* context = nullptr;
  gmill_stream* stream = nullptr;
  std::string name;
  const char* function = nullptr;
  size_t count = 0, outputs = 0;
  int64_t size = 4;
  size_t until_cancel = 0;
  bool takes_tensors = false;
  Allocator allocators[2];
  std::vector<uint8_t> snapshot;
};

}  // namespace

void call_runtime(Choices& choose, gmill_graph* graph) {
  Calling calling(choose, graph);
  do calling.call();
  while (choose.remain() && !is_late(nullptr));
}

}  // namespace gmill::fuzz
