// compile.h for C++. Include graphmill/graphmill.hpp.
#pragma once

#include "graphmill/compile.h"
#include "graphmill/cpp/runtime.hpp"

namespace graphmill {

// Setters return the options, so that they chain.
class CompileOptions : public detail::Handle<gmill_compile_options, gmill_compile_options_destroy> {
 public:
  using Handle::Handle;
  CompileOptions() : Handle(detail::get<gmill_compile_options*>(gmill_compile_options_make)) {}

  CompileOptions& set_output_path(const char* path) { return set(gmill_compile_options_set_output_path, path); }
  CompileOptions& set_output_fd(int fd) { return set(gmill_compile_options_set_output_fd, fd); }
  CompileOptions& set_target_single_thread(bool enabled) {
    return set(gmill_compile_options_set_target_single_thread, enabled);
  }
  CompileOptions& set_target_system(gmill_target_system target) {
    return set(gmill_compile_options_set_target_system, target);
  }
  CompileOptions& set_optimization_preference(gmill_optimization preference) {
    return set(gmill_compile_options_set_optimization_preference, preference);
  }
  CompileOptions& set_precision(gmill_precision precision) {
    return set(gmill_compile_options_set_precision, precision);
  }
  CompileOptions& keep_float32(const char* layer) { return set(gmill_compile_options_keep_float32, layer); }
  CompileOptions& set_generate_debug_info(bool enabled) {
    return set(gmill_compile_options_set_generate_debug_info, enabled);
  }
  CompileOptions& set_intermediate_type(gmill_type type) {
    return set(gmill_compile_options_set_intermediate_type, type);
  }
  CompileOptions& set_message_callback(gmill_message_fn callback, void* user) {
    return set(gmill_compile_options_set_message_callback, callback, user);
  }
  CompileOptions& set_cancel_callback(gmill_cancel_fn callback, void* user) {
    return set(gmill_compile_options_set_cancel_callback, callback, user);
  }
  CompileOptions& set_message_mask(uint32_t mask) { return set(gmill_compile_options_set_message_mask, mask); }

  const char* output_path() const { return read(gmill_compile_options_get_output_path); }
  int output_fd() const { return read(gmill_compile_options_get_output_fd); }
  bool target_single_thread() const { return read(gmill_compile_options_get_target_single_thread); }
  gmill_target_system target_system() const { return read(gmill_compile_options_get_target_system); }
  gmill_optimization optimization_preference() const { return read(gmill_compile_options_get_optimization_preference); }
  gmill_precision precision() const { return read(gmill_compile_options_get_precision); }
  bool generate_debug_info() const { return read(gmill_compile_options_get_generate_debug_info); }
  gmill_type intermediate_type() const { return read(gmill_compile_options_get_intermediate_type); }
  uint32_t message_mask() const { return read(gmill_compile_options_get_message_mask); }
  std::pair<gmill_message_fn, void*> message_callback() const {
    std::pair<gmill_message_fn, void*> callback;
    check(gmill_compile_options_get_message_callback(get(), &callback.first, &callback.second));
    return callback;
  }

  CompileOptions& set_input_shape(const char* input, List<int64_t> min, List<int64_t> max) {
    if (min.size() != max.size()) throw Error(GMILL_INVALID_ARGUMENT, "'min' and 'max' differ in length");
    return set(gmill_compile_options_set_input_shape, input, min.size(), min.data(), max.data());
  }
  CompileOptions& pin_input(const char* input, const gmill_tensor& value) {
    return set(gmill_compile_options_pin_input, input, &value);
  }
  CompileOptions& add_output(const char* tensor) { return set(gmill_compile_options_add_output, tensor); }
  CompileOptions& export_tensor(const char* tensor) { return set(gmill_compile_options_export_tensor, tensor); }
  CompileOptions& add_reloadable(const char* weight) { return set(gmill_compile_options_add_reloadable, weight); }
  CompileOptions& add_state(const char* output, const char* input) {
    return set(gmill_compile_options_add_state, output, input);
  }
  CompileOptions& set_stream_axis(const char* input, int axis) {
    return set(gmill_compile_options_set_stream_axis, input, axis);
  }

 private:
  template <class Setter, class... Values>
  CompileOptions& set(Setter setter, Values... values) {
    check(setter(get(), values...));
    return *this;
  }
  template <class T>
  T read(gmill_status (*getter)(const gmill_compile_options*, T*)) const {
    return detail::get<T>(getter, get());
  }
};

inline Graph compile_file(const char* path, const CompileOptions& options = {}, FunctionName function = {}) {
  return Graph::make(gmill_compile_from_file, path, function, options.get());
}

inline Graph compile_memory(std::span<const std::byte> model, const CompileOptions& options = {},
                            FunctionName function = {}) {
  return Graph::make(gmill_compile_from_memory, model.data(), model.size(), function, options.get());
}

struct GraphPart {
  const Graph& graph;
  const char* name = nullptr;  // Renames its only function.
};

inline Graph combine(List<GraphPart> parts, const CompileOptions& options = {}) {
  std::vector<const gmill_graph*> graphs;
  std::vector<const char*> names;
  for (const auto& [graph, name] : parts) graphs.push_back(graph.get()), names.push_back(name);
  return Graph::make(gmill_compile_from_graphs, graphs.size(), graphs.data(), names.data(), options.get());
}

}  // namespace graphmill
