// The calls of the C API on contexts.
#include <cstring>

#include "runtime/api/handles.hpp"

using namespace gmill;

namespace {

Instance& instance_of(const gmill_context* context, const char* function) {
  return required(context, "context").instance(function);
}

}  // namespace

gmill_status gmill_context_make(const gmill_graph* graph, gmill_context** context) {
  return guard([&] {
    required(context, "context") = nullptr;
    *context = new gmill_context(required(graph, "graph").graph);
  });
}

void gmill_context_destroy(gmill_context* context) { delete context; }

gmill_status gmill_context_set_thread_count(gmill_context* context, size_t count) {
  return guard([&] { required(context, "context").set_thread_count(count); });
}

gmill_status gmill_context_get_thread_count(const gmill_context* context, size_t* count) {
  return guard([&] { required(count, "count") = required(context, "context").machine().threads(); });
}

gmill_status gmill_context_set_dynamic_shapes(gmill_context* context, const char* function, size_t count,
                                              gmill_shape* shapes, gmill_shape_certainty* certainty) {
  return guard([&] { instance_of(context, function).set_shapes(required_array(shapes, count, "shapes"), certainty); });
}

gmill_status gmill_context_get_tensor(const gmill_context* context, const char* function, size_t position,
                                      gmill_tensor* tensor) {
  return guard([&] { required(tensor, "tensor") = instance_of(context, function).tensor(position); });
}

gmill_status gmill_context_set_argument_type(gmill_context* context, gmill_argument_type type) {
  return guard([&] {
    if (type != GMILL_ARGUMENT_POINTER && type != GMILL_ARGUMENT_TENSOR) {
      fail(GMILL_INVALID_ARGUMENT, static_cast<int64_t>(type), " is not a type of argument");
    }
    required(context, "context").argument_type = type;
  });
}

gmill_status gmill_context_get_workspace_size(const gmill_context* context, const char* function, size_t* size) {
  return guard([&] { required(size, "size") = instance_of(context, function).executor().workspace_size(); });
}

gmill_status gmill_context_execute(gmill_context* context, const char* function, size_t count,
                                   gmill_argument* arguments, size_t workspace_size, void* workspace) {
  return guard([&] {
    Instance& instance = instance_of(context, function);
    instance.execute(required_array(arguments, count, "arguments"), context->argument_type,
                     {static_cast<std::byte*>(workspace), workspace ? workspace_size : 0});
  });
}

gmill_status gmill_context_set_profiling(gmill_context* context, bool enabled) {
  return guard([&] { required(context, "context").machine().is_profiling = enabled; });
}

gmill_status gmill_context_get_step_count(const gmill_context* context, const char* function, size_t* count) {
  return guard([&] { required(count, "count") = instance_of(context, function).schedule().placed.tasks.size(); });
}

gmill_status gmill_context_get_step(gmill_context* context, const char* function, size_t index, gmill_step* step) {
  return guard([&] {
    const size_t size = std::min(required(step, "step").struct_size, sizeof(gmill_step));
    if (size <= sizeof step->struct_size) fail(GMILL_INVALID_ARGUMENT, "the step's struct_size is not set");
    gmill_step described = required(context, "context").describe_step(function, index);
    described.struct_size = size;
    std::memcpy(step, &described, size);
  });
}
