// The C API of graphmill/compile.h.
#include <algorithm>

#include "compiler/api/compile_with.hpp"
#include "compiler/compile.hpp"
#include "runtime/api/guard.hpp"
#include "runtime/graph/tensors.hpp"

namespace gmill {
namespace {

std::string text(const char* characters, const char* name) { return &required(characters, name); }

void check_rank(const std::string& input, size_t rank) {
  if (rank > GMILL_MAX_RANK)
    fail(GMILL_INVALID_ARGUMENT, "'", input, "' cannot have ", rank, " axes; the most is ", GMILL_MAX_RANK);
}

Range range_of(const std::string& input, int64_t min, int64_t max) {
  const Range range{min == GMILL_DYNAMIC ? any_size.min : min, max == GMILL_DYNAMIC ? any_size.max : max};
  if (range.min < any_size.min || range.min > range.max || range.max > any_size.max)
    fail(GMILL_INVALID_ARGUMENT, "a size of '", input, "' cannot range from ", range.min, " to ", range.max);
  return range;
}

template <class T>
gmill_status get(const gmill_compile_options* options, T CompileOptions::* option, T* value) {
  return guard([&] { required(value, "value") = required(options, "options").*option; });
}

gmill_status add_name(gmill_compile_options* options, std::vector<std::string> CompileOptions::* list,
                      const char* name) {
  return guard([&] {
    std::vector<std::string>& names = required(options, "options").*list;
    if (std::ranges::count(names, text(name, "name")) == 0) names.emplace_back(name);
  });
}

}  // namespace
}  // namespace gmill

using namespace gmill;

gmill_status gmill_compile_options_make(gmill_compile_options** options) {
  return guard([&] {
    gmill_compile_options*& result = required(options, "options");
    result = new gmill_compile_options;
  });
}

void gmill_compile_options_destroy(gmill_compile_options* options) { delete options; }

gmill_status gmill_compile_options_set_output_path(gmill_compile_options* options, const char* path) {
  return guard([&] {
    if (path && !*path) fail(GMILL_INVALID_ARGUMENT, "the output path is empty");
    required(options, "options").output_path = path ? path : "";
  });
}

gmill_status gmill_compile_options_get_output_path(const gmill_compile_options* options, const char** path) {
  return guard([&] {
    const std::string& own = required(options, "options").output_path;
    required(path, "path") = own.empty() ? nullptr : own.c_str();
  });
}

gmill_status gmill_compile_options_set_output_fd(gmill_compile_options* options, int fd) {
  return guard([&] {
    if (fd < -1) fail(GMILL_INVALID_ARGUMENT, fd, " is not a descriptor");
    required(options, "options").output_fd = fd;
  });
}

gmill_status gmill_compile_options_get_output_fd(const gmill_compile_options* options, int* fd) {
  return get(options, &CompileOptions::output_fd, fd);
}

gmill_status gmill_compile_options_set_target_single_thread(gmill_compile_options* options, bool enabled) {
  return guard([&] { required(options, "options").single_thread = enabled; });
}

gmill_status gmill_compile_options_get_target_single_thread(const gmill_compile_options* options, bool* enabled) {
  return get(options, &CompileOptions::single_thread, enabled);
}

gmill_status gmill_compile_options_set_target_system(gmill_compile_options* options, gmill_target_system target) {
  return guard([&] {
    const auto number = static_cast<int>(target);
    if (number < GMILL_TARGET_GENERIC || number > GMILL_TARGET_NEON)
      fail(GMILL_INVALID_ARGUMENT, number, " is not a target system");
    required(options, "options").target = target;
  });
}

gmill_status gmill_compile_options_get_target_system(const gmill_compile_options* options,
                                                     gmill_target_system* target) {
  return get(options, &CompileOptions::target, target);
}

gmill_status gmill_compile_options_set_optimization_preference(gmill_compile_options* options,
                                                               gmill_optimization preference) {
  return guard([&] {
    const auto number = static_cast<int>(preference);
    if (number < GMILL_OPTIMIZE_SPEED || number > GMILL_OPTIMIZE_NONE)
      fail(GMILL_INVALID_ARGUMENT, number, " is not an optimisation preference");
    required(options, "options").optimization = preference;
  });
}

gmill_status gmill_compile_options_get_optimization_preference(const gmill_compile_options* options,
                                                               gmill_optimization* preference) {
  return get(options, &CompileOptions::optimization, preference);
}

gmill_status gmill_compile_options_set_precision(gmill_compile_options* options, gmill_precision precision) {
  return guard([&] {
    const auto number = static_cast<int>(precision);
    if (number < GMILL_PRECISION_F32 || number > GMILL_PRECISION_HALF)
      fail(GMILL_INVALID_ARGUMENT, number, " is not a precision");
    required(options, "options").precision = precision;
  });
}

gmill_status gmill_compile_options_get_precision(const gmill_compile_options* options, gmill_precision* precision) {
  return get(options, &CompileOptions::precision, precision);
}

gmill_status gmill_compile_options_keep_float32(gmill_compile_options* options, const char* layer) {
  return guard([&] { required(options, "options").float32_layers.insert(text(layer, "layer")); });
}

gmill_status gmill_compile_options_set_generate_debug_info(gmill_compile_options* options, bool enabled) {
  return guard([&] { required(options, "options").debug_info = enabled; });
}

gmill_status gmill_compile_options_get_generate_debug_info(const gmill_compile_options* options, bool* enabled) {
  return get(options, &CompileOptions::debug_info, enabled);
}

gmill_status gmill_compile_options_set_intermediate_type(gmill_compile_options* options, gmill_type type) {
  return guard([&] {
    if (type != GMILL_FLOAT32 && type != GMILL_FLOAT16 && type != GMILL_BFLOAT16)
      fail(GMILL_INVALID_ARGUMENT, "intermediate tensors are stored as float32, float16 or bfloat16");
    required(options, "options").intermediate_type = type;
  });
}

gmill_status gmill_compile_options_get_intermediate_type(const gmill_compile_options* options, gmill_type* type) {
  return get(options, &CompileOptions::intermediate_type, type);
}

gmill_status gmill_compile_options_set_message_callback(gmill_compile_options* options, gmill_message_fn callback,
                                                        void* user) {
  return guard([&] {
    Messages& messages = required(options, "options").messages;
    messages = {callback, user, messages.mask};
  });
}

gmill_status gmill_compile_options_get_message_callback(const gmill_compile_options* options,
                                                        gmill_message_fn* callback, void** user) {
  return guard([&] {
    required(callback, "callback") = required(options, "options").messages.callback;
    required(user, "user") = options->messages.user;
  });
}

gmill_status gmill_compile_options_set_cancel_callback(gmill_compile_options* options, gmill_cancel_fn callback,
                                                       void* user) {
  return guard([&] {
    required(options, "options").cancel = callback;
    options->cancel_user = user;
  });
}

gmill_status gmill_compile_options_set_message_mask(gmill_compile_options* options, uint32_t mask) {
  return guard([&] { required(options, "options").messages.mask = mask; });
}

gmill_status gmill_compile_options_get_message_mask(const gmill_compile_options* options, uint32_t* mask) {
  return guard([&] { required(mask, "mask") = required(options, "options").messages.mask; });
}

gmill_status gmill_compile_options_set_input_shape(gmill_compile_options* options, const char* input, size_t rank,
                                                   const int64_t* min, const int64_t* max) {
  return guard([&] {
    const std::string name = text(input, "input");
    check_rank(name, rank);
    if (rank > 0 && !(min && max)) fail(GMILL_INVALID_ARGUMENT, "'min' or 'max' is null");
    std::vector<Range> ranges(rank);
    for (size_t axis = 0; axis < rank; ++axis) ranges[axis] = range_of(name, min[axis], max[axis]);
    required(options, "options").shapes[name] = std::move(ranges);
  });
}

gmill_status gmill_compile_options_pin_input(gmill_compile_options* options, const char* input,
                                             const gmill_tensor* value) {
  return guard([&] {
    const std::string name = text(input, "input");
    required(options, "options").pins[name] = copy_as_weight(required(value, "value"), name);
  });
}

gmill_status gmill_compile_options_add_output(gmill_compile_options* options, const char* tensor) {
  return add_name(options, &CompileOptions::outputs, tensor);
}

gmill_status gmill_compile_options_export_tensor(gmill_compile_options* options, const char* tensor) {
  return add_name(options, &CompileOptions::exports, tensor);
}

gmill_status gmill_compile_options_add_reloadable(gmill_compile_options* options, const char* weight) {
  return add_name(options, &CompileOptions::reloadable, weight);
}

gmill_status gmill_compile_options_add_state(gmill_compile_options* options, const char* output, const char* input) {
  return guard([&] { required(options, "options").states.push_back({text(output, "output"), text(input, "input")}); });
}

gmill_status gmill_compile_options_set_stream_axis(gmill_compile_options* options, const char* input, int axis) {
  return guard([&] { required(options, "options").stream_axes[text(input, "input")] = axis; });
}

gmill_status gmill_compile_from_file(const char* path, const char* function, const gmill_compile_options* options,
                                     gmill_graph** graph) {
  return compile_with(options, path, graph, [&](const CompileOptions& own) {
    if (text(path, "path").empty()) fail(GMILL_IO_ERROR, "cannot open '': the path is empty");
    return compile_model({path}, function, own);
  });
}

gmill_status gmill_compile_from_memory(const void* data, size_t size, const char* function,
                                       const gmill_compile_options* options, gmill_graph** graph) {
  return compile_with(options, nullptr, graph, [&](const CompileOptions& own) {
    return compile_model({.bytes = {&required(static_cast<const std::byte*>(data), "data"), size}}, function, own);
  });
}

gmill_status gmill_compile_from_graphs(size_t count, const gmill_graph* const* graphs, const char* const* names,
                                       const gmill_compile_options* options, gmill_graph** graph) {
  return compile_with(options, nullptr, graph, [&](const CompileOptions& own) {
    if (count == 0) fail(GMILL_INVALID_ARGUMENT, "there are no graphs to combine");
    return combine({&required(graphs, "graphs"), count}, names, own);
  });
}
