// graphmill.h for C++. Include graphmill/graphmill.hpp.
#pragma once

#include <array>
#include <utility>

#include "graphmill/backend.h"
#include "graphmill/cpp/arrays.hpp"

namespace graphmill {

inline const char* version() noexcept { return gmill_version(); }
inline const char* instruction_set() { return detail::get<const char*>(gmill_instruction_set); }
inline void prepare_thread() noexcept { gmill_prepare_thread(); }
inline void set_memory_limit(size_t size) noexcept { gmill_set_memory_limit(size); }
inline size_t memory_in_use() noexcept { return gmill_memory_in_use(); }

// Names a function of a graph. The default means its only one.
using FunctionName = const char*;

class Graph : public detail::Handle<gmill_graph, gmill_graph_destroy> {
 public:
  using Handle::Handle;

  static Graph open(const char* path, uint32_t flags = 0) { return make(gmill_graph_open, path, flags); }
  static Graph open_fd(int fd, uint64_t offset, uint64_t size, uint32_t flags = 0) {
    return make(gmill_graph_open_fd, fd, offset, size, flags);
  }
  static Graph open_memory(std::span<const std::byte> bytes, uint32_t flags = 0, void (*release)(void*) = nullptr,
                           void* user = nullptr) {
    return make(gmill_graph_open_memory, bytes.data(), bytes.size(), flags, release, user);
  }

  std::span<const std::byte> data() const {
    const void* bytes = nullptr;
    const auto size = detail::get<size_t>(gmill_graph_get_data, get(), &bytes);
    return {static_cast<const std::byte*>(bytes), size};
  }

  size_t function_count() const { return detail::get<size_t>(gmill_graph_get_function_count, get()); }
  size_t argument_count(FunctionName function = {}) const {
    return detail::get<size_t>(gmill_graph_get_argument_count, get(), function);
  }
  size_t input_count(FunctionName function = {}) const {
    return detail::get<size_t>(gmill_graph_get_input_count, get(), function);
  }
  size_t output_count(FunctionName function = {}) const {
    return detail::get<size_t>(gmill_graph_get_output_count, get(), function);
  }

  std::vector<const char*> function_names() const {
    return detail::get_all<const char*>(function_count(), gmill_graph_get_function_names, get());
  }
  std::vector<const char*> argument_names(FunctionName function = {}) const {
    return detail::get_all<const char*>(argument_count(function), gmill_graph_get_argument_names, get(), function);
  }
  std::vector<const char*> input_names(FunctionName function = {}) const {
    return detail::get_all<const char*>(input_count(function), gmill_graph_get_input_names, get(), function);
  }
  std::vector<const char*> output_names(FunctionName function = {}) const {
    return detail::get_all<const char*>(output_count(function), gmill_graph_get_output_names, get(), function);
  }
  std::vector<gmill_intent> argument_intents(FunctionName function = {}) const {
    return detail::get_all<gmill_intent>(argument_count(function), gmill_graph_get_argument_intents, get(), function);
  }
  std::vector<std::span<const uint16_t>> argument_interleave_factors(FunctionName function = {}) const {
    std::vector<const uint16_t*> factors(argument_count(function));
    std::vector<size_t> counts(factors.size());
    check(gmill_graph_get_argument_interleave_factors(get(), function, factors.size(), factors.data(), counts.data()));
    std::vector<std::span<const uint16_t>> all;
    for (size_t i = 0; i < factors.size(); ++i) all.emplace_back(factors[i], counts[i]);
    return all;
  }

  size_t argument_position(const char* name, FunctionName function = {}) const {
    return detail::get<size_t>(gmill_graph_get_argument_position, get(), function, name);
  }
  gmill_tensor tensor(size_t position, FunctionName function = {}) const {
    return detail::get<gmill_tensor>(gmill_graph_get_tensor, get(), function, position);
  }
  std::pair<int64_t, int64_t> size_limits(size_t position, size_t axis, FunctionName function = {}) const {
    std::pair<int64_t, int64_t> limits;
    check(gmill_graph_get_size_limits(get(), function, position, axis, &limits.first, &limits.second));
    return limits;
  }
  gmill_tensor default_shape(size_t position, FunctionName function = {}) const {
    return detail::get<gmill_tensor>(gmill_graph_get_default_shape, get(), function, position);
  }
  size_t enumerated_shape_count(size_t position, FunctionName function = {}) const {
    return detail::get<size_t>(gmill_graph_get_enumerated_shape_count, get(), function, position);
  }
  gmill_tensor enumerated_shape(size_t position, size_t index, FunctionName function = {}) const {
    return detail::get<gmill_tensor>(gmill_graph_get_enumerated_shape, get(), function, position, index);
  }
  gmill_color_space color_space(size_t position, FunctionName function = {}) const {
    return detail::get<gmill_color_space>(gmill_graph_get_color_space, get(), function, position);
  }
  std::vector<const char*> class_labels(FunctionName function = {}) const {
    const auto count = detail::get<size_t>(gmill_graph_get_class_label_count, get(), function);
    return detail::get_all<const char*>(count, gmill_graph_get_class_labels, get(), function);
  }
  void fill_strides(size_t position, gmill_tensor& tensor, FunctionName function = {}) const {
    check(gmill_graph_fill_strides(get(), function, position, &tensor));
  }

  size_t reloadable_count() const { return detail::get<size_t>(gmill_graph_get_reloadable_count, get()); }
  gmill_tensor reloadable(size_t index) const {
    return detail::get<gmill_tensor>(gmill_graph_get_reloadable, get(), index);
  }
  [[nodiscard]] Graph reload(List<gmill_tensor> weights) const {
    return make(gmill_graph_reload, get(), weights.size(), weights.data());
  }

  // From any C function that gives a graph through its last parameter.
  template <class Function, class... Arguments>
  static Graph make(Function function, Arguments... arguments) {
    return Graph(detail::get<gmill_graph*>(function, arguments...));
  }
};

// True if the guarantee holds.
struct RealTimeGuarantee {
  bool holds = false;
  const char* reason = nullptr;

  explicit operator bool() const noexcept { return holds; }
};

// The function to run, and a workspace of the caller's.
struct Call {
  FunctionName function = nullptr;
  std::span<std::byte> workspace = {};
};

class Context : public detail::Handle<gmill_context, gmill_context_destroy> {
 public:
  using Handle::Handle;
  explicit Context(const Graph& graph) : Handle(detail::get<gmill_context*>(gmill_context_make, graph.get())) {}

  void set_thread_count(size_t count) { check(gmill_context_set_thread_count(get(), count)); }
  size_t thread_count() const { return detail::get<size_t>(gmill_context_get_thread_count, get()); }
  void set_executor(gmill_executor_fn executor, void* user) {
    check(gmill_context_set_executor(get(), executor, user));
  }
  void set_device(const gmill_device* device, uint32_t flags = 0) {
    check(gmill_context_set_device(get(), device, flags));
  }
  void set_backend(const gmill_backend* backend, gmill_backend_policy policy = GMILL_BACKEND_WHERE_FASTER) {
    check(gmill_context_set_backend(get(), backend, policy));
  }
  const char* instruction_set() const { return detail::get<const char*>(gmill_context_get_instruction_set, get()); }
  void set_message_callback(gmill_message_fn callback, void* user) {
    check(gmill_context_set_message_callback(get(), callback, user));
  }
  void set_message_mask(uint32_t mask) { check(gmill_context_set_message_mask(get(), mask)); }
  void enable_nan_and_inf_checks(bool enabled) { check(gmill_context_enable_nan_and_inf_checks(get(), enabled)); }

  gmill_shape_certainty set_dynamic_shapes(std::span<gmill_shape> shapes, FunctionName function = {}) {
    return detail::get<gmill_shape_certainty>(gmill_context_set_dynamic_shapes, get(), function, shapes.size(),
                                              shapes.data());
  }
  void set_batch_size(uint64_t size, FunctionName function = {}) {
    check(gmill_context_set_batch_size(get(), function, size));
  }
  gmill_tensor tensor(size_t position, FunctionName function = {}) const {
    return detail::get<gmill_tensor>(gmill_context_get_tensor, get(), function, position);
  }

  void set_workspace_allocation_callback(gmill_realloc_fn reallocate, gmill_free_all_fn free_all, size_t user_size,
                                         void* user) {
    check(gmill_context_set_workspace_allocation_callback(get(), reallocate, free_all, user_size, user));
  }
  void set_output_allocation_callback(gmill_realloc_fn reallocate, gmill_free_all_fn free_all, size_t user_size,
                                      void* user) {
    check(gmill_context_set_output_allocation_callback(get(), reallocate, free_all, user_size, user));
  }
  size_t workspace_size(FunctionName function = {}) const {
    return detail::get<size_t>(gmill_context_get_workspace_size, get(), function);
  }

  void prepare(std::span<gmill_shape> bounds = {}, uint32_t flags = 0, FunctionName function = {}) {
    check(gmill_context_prepare(get(), function, bounds.size(), bounds.data(), flags));
  }
  RealTimeGuarantee real_time_guarantee(FunctionName function = {}) const {
    RealTimeGuarantee guarantee;
    check(gmill_context_get_real_time_guarantee(get(), function, &guarantee.holds, &guarantee.reason));
    return guarantee;
  }

  void set_argument_type(gmill_argument_type type) { check(gmill_context_set_argument_type(get(), type)); }
  void execute(std::span<gmill_argument> arguments, const Call& call = {}) {
    check(gmill_context_execute(get(), call.function, arguments.size(), arguments.data(), call.workspace.size(),
                                call.workspace.data()));
  }
  // Executes the only function on containers or gmill_tensors, outputs first.
  template <class... Arguments>
  void operator()(Arguments&&... arguments) {
    std::array<gmill_argument, sizeof...(Arguments)> all{argument(arguments)...};
    execute(all);
  }
  // The arguments are `batch` sets of the same length.
  void execute_batch(size_t batch, std::span<gmill_argument> arguments, const Call& call = {}) {
    if (batch > 0 ? arguments.size() % batch != 0 : !arguments.empty())
      throw Error(GMILL_INVALID_ARGUMENT, "the arguments do not divide into that many sets");
    if (batch == 0) return;
    check(gmill_context_execute_batch(get(), call.function, batch, arguments.size() / batch, arguments.data(),
                                      call.workspace.size(), call.workspace.data()));
  }
  // `completion(status, message)` may not throw.
  template <std::invocable<gmill_status, const char*> Completion>
  void execute_async(std::span<gmill_argument> arguments, Completion completion, const Call& call = {}) {
    const auto complete = [](void* user, gmill_status status, const char* message) noexcept {
      (*std::unique_ptr<Completion>(static_cast<Completion*>(user)))(status, message);
    };
    auto kept = std::make_unique<Completion>(std::move(completion));
    check(gmill_context_execute_async(get(), call.function, arguments.size(), arguments.data(), call.workspace.size(),
                                      call.workspace.data(), complete, kept.get()));
    [[maybe_unused]] const Completion* const queued = kept.release();
  }
  void wait() { check(gmill_context_wait(get())); }
  void set_cancel_callback(gmill_cancel_fn callback, void* user) {
    check(gmill_context_set_cancel_callback(get(), callback, user));
  }

  void set_profiling(bool enabled) { check(gmill_context_set_profiling(get(), enabled)); }
  std::vector<gmill_step> steps(FunctionName function = {}) {
    return detail::get_steps(gmill_context_get_step_count, gmill_context_get_step, get(), function);
  }
};

}  // namespace graphmill
