// The calls of the C API on contexts.
#include "runtime/api/handles.hpp"
#include "runtime/context/streaming_context.hpp"

using namespace gmill;

namespace {

// Runs `action(context)` once its asynchronous calls are done, and passes a failure on to its callback.
template <class Handle>
gmill_status with(Handle* context, const char* function, auto&& action) {
  const gmill_status status = guard([&] {
    required(context, "context").queue.wait();
    action(*context);
  });
  return status == GMILL_OK || !context ? status : context->messages.report(status, function);
}

gmill_status with_instance(const gmill_context* context, const char* function, auto&& action) {
  return with(context, function, [&](const Context& own) { action(own.instance(function)); });
}

Instance::Bytes workspace_at(void* start, size_t size) { return {static_cast<std::byte*>(start), start ? size : 0}; }

}  // namespace

gmill_status gmill_context_make(const gmill_graph* graph, gmill_context** context) {
  return guard([&] {
    required(context, "context") = nullptr;
    *context = new gmill_context(required(graph, "graph").graph);
  });
}

void gmill_context_destroy(gmill_context* context) { delete context; }

gmill_status gmill_context_set_thread_count(gmill_context* context, size_t count) {
  return with(context, nullptr, [&](Context& own) { own.set_thread_count(count); });
}

gmill_status gmill_context_get_thread_count(const gmill_context* context, size_t* count) {
  return with(context, nullptr, [&](const Context& own) { required(count, "count") = own.machine().threads(); });
}

gmill_status gmill_context_set_backend(gmill_context* context, const gmill_backend* backend,
                                       gmill_backend_policy policy) {
  return with(context, nullptr, [&](Context& own) { own.set_backend({backend, policy}); });
}

gmill_status gmill_context_set_device(gmill_context* context, const gmill_device* device, uint32_t flags) {
  return with(context, nullptr, [&](Context& own) { own.set_device(device, flags); });
}

gmill_status gmill_internal_get_program(gmill_context* context, const char* function, device::Program** program) {
  return with_instance(context, function, [&](Instance& own) {
    *program = own.executor().device_program();
    if (!*program) fail(GMILL_INVALID_ARGUMENT, "the context has no device");
  });
}

gmill_status gmill_context_set_executor(gmill_context* context, gmill_executor_fn executor, void* user) {
  return with(context, nullptr, [&](Context& own) { own.set_executor({executor, user}); });
}

gmill_status gmill_context_get_instruction_set(const gmill_context* context, const char** name) {
  return with(context, nullptr, [&](const Context& own) { required(name, "name") = own.machine().kernels().name; });
}

gmill_status gmill_context_set_message_callback(gmill_context* context, gmill_message_fn callback, void* user) {
  return with(context, nullptr, [&](Context& own) { own.messages = {callback, user, own.messages.mask}; });
}

gmill_status gmill_context_set_message_mask(gmill_context* context, uint32_t mask) {
  return with(context, nullptr, [&](Context& own) { own.messages.mask = mask; });
}

gmill_status gmill_context_enable_nan_and_inf_checks(gmill_context* context, bool enabled) {
  return with(context, nullptr, [&](Context& own) { own.machine().checks_values = enabled; });
}

gmill_status gmill_context_set_dynamic_shapes(gmill_context* context, const char* function, size_t count,
                                              gmill_shape* shapes, gmill_shape_certainty* certainty) {
  return with_instance(context, function,
                       [&](Instance& own) { own.set_shapes(required_array(shapes, count, "shapes"), certainty); });
}

gmill_status gmill_context_set_batch_size(gmill_context* context, const char* function, uint64_t size) {
  return with_instance(context, function,
                       [&](Instance& own) { own.set_batch_size(std::min<uint64_t>(size, INT64_MAX)); });
}

gmill_status gmill_context_get_tensor(const gmill_context* context, const char* function, size_t position,
                                      gmill_tensor* tensor) {
  return with(context, function,
              [&](const Context& own) { required(tensor, "tensor") = own.tensor(function, position); });
}

gmill_status gmill_context_set_workspace_allocation_callback(gmill_context* context, gmill_realloc_fn reallocate,
                                                             gmill_free_all_fn free_all, size_t user_size, void* user) {
  return with(context, nullptr,
              [&](Context& own) { own.set_allocator(&Host::workspace, {reallocate, free_all, user_size, user}); });
}

gmill_status gmill_context_set_output_allocation_callback(gmill_context* context, gmill_realloc_fn reallocate,
                                                          gmill_free_all_fn free_all, size_t user_size, void* user) {
  return with(context, nullptr,
              [&](Context& own) { own.set_allocator(&Host::outputs, {reallocate, free_all, user_size, user}); });
}

gmill_status gmill_context_get_workspace_size(const gmill_context* context, const char* function, size_t* size) {
  return with_instance(context, function,
                       [&](Instance& own) { required(size, "size") = own.executor().workspace_size(); });
}

gmill_status gmill_context_prepare(gmill_context* context, const char* function, size_t count, gmill_shape* bounds,
                                   uint32_t flags) {
  return with(context, function,
              [&](Context& own) { own.prepare(function, required_array(bounds, count, "bounds"), flags); });
}

gmill_status gmill_context_get_real_time_guarantee(const gmill_context* context, const char* function, bool* holds,
                                                   const char** reason) {
  return with_instance(context, function, [&](const Instance& own) {
    if (holds) *holds = !own.real_time_obstacle();
    if (reason) *reason = own.real_time_obstacle();
  });
}

gmill_status gmill_context_set_argument_type(gmill_context* context, gmill_argument_type type) {
  return with(context, nullptr, [&](Context& own) { own.set_argument_type(type); });
}

gmill_status gmill_context_execute(gmill_context* context, const char* function, size_t count,
                                   gmill_argument* arguments, size_t workspace_size, void* workspace) {
  return with(context, function, [&](Context& own) {
    own.execute(own.instance(function), required_array(arguments, count, "arguments"),
                workspace_at(workspace, workspace_size));
  });
}

gmill_status gmill_context_execute_batch(gmill_context* context, const char* function, size_t batch, size_t count,
                                         gmill_argument* arguments, size_t workspace_size, void* workspace) {
  return with(context, function, [&](Context& own) {
    Instance& instance = own.instance(function);
    for (size_t set = 0; set < batch; ++set) {
      try {
        own.execute(instance, {&required(arguments, "arguments") + set * count, count},
                    workspace_at(workspace, workspace_size), set);
      } catch (const Error& error) {
        fail(error.status(), "set ", set, " of the batch: ", error.what());
      }
    }
  });
}

gmill_status gmill_context_set_cancel_callback(gmill_context* context, gmill_cancel_fn callback, void* user) {
  return with(context, nullptr, [&](Context& own) {
    own.machine().canceller.callback = {callback, user};
    if (own.streaming) own.streaming->stream().machine().canceller.callback = {callback, user};
  });
}

gmill_status gmill_context_execute_async(gmill_context* context, const char* function, size_t count,
                                         gmill_argument* arguments, size_t workspace_size, void* workspace,
                                         gmill_completion_fn completion, void* user) {
  const gmill_status queued = guard([&] {
    const Graph& graph = required(context, "context").graph();
    const char* name = graph.module().functions[graph.find_function(function)].name.c_str();
    required_array(arguments, count, "arguments");
    context->queue.add([=] {
      const gmill_status status = gmill_context_execute(context, name, count, arguments, workspace_size, workspace);
      if (completion) completion(user, status, status == GMILL_OK ? nullptr : gmill_last_error());
    });
  });
  if (queued == GMILL_OK || !context) return queued;
  context->queue.wait();
  return context->messages.report(queued, function);
}

gmill_status gmill_context_wait(gmill_context* context) {
  return with(context, nullptr, [](Context& /*own*/) {});
}

gmill_status gmill_context_set_profiling(gmill_context* context, bool enabled) {
  return with(context, nullptr, [&](Context& own) { own.machine().is_profiling = enabled; });
}

gmill_status gmill_context_get_step_count(const gmill_context* context, const char* function, size_t* count) {
  return with_instance(context, function,
                       [&](Instance& own) { required(count, "count") = own.schedule().placed.tasks.size(); });
}

gmill_status gmill_context_get_step(gmill_context* context, const char* function, size_t index, gmill_step* step) {
  return with(context, function, [&](Context& own) { fill_sized(step, "step", own.describe_step(function, index)); });
}
