// The C API's statuses as exceptions, and its handles as owning pointers.
#pragma once

#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "graphmill/graphmill.h"

namespace gmill::tools {

class Failure : public std::runtime_error {
 public:
  Failure(gmill_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  gmill_status status() const { return status_; }

 private:
  gmill_status status_;
};

inline void check(gmill_status status) {
  if (status != GMILL_OK) throw Failure(status, gmill_last_error());
}

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const { destroy(handle); }
};

using GraphHandle = std::unique_ptr<gmill_graph, Destroyer<gmill_graph_destroy>>;
using ContextHandle = std::unique_ptr<gmill_context, Destroyer<gmill_context_destroy>>;

inline GraphHandle open_graph(const std::string& path, uint32_t flags = 0) {
  gmill_graph* graph = nullptr;
  check(gmill_graph_open(path.c_str(), flags, &graph));
  return GraphHandle(graph);
}

inline std::span<const std::byte> file_bytes(const gmill_graph* graph) {
  const void* data = nullptr;
  size_t size = 0;
  check(gmill_graph_get_data(graph, &data, &size));
  return {static_cast<const std::byte*>(data), size};
}

inline std::vector<std::string> function_names(const gmill_graph* graph) {
  size_t count = 0;
  check(gmill_graph_get_function_count(graph, &count));
  std::vector<const char*> names(count);
  check(gmill_graph_get_function_names(graph, count, names.data()));
  return {names.begin(), names.end()};
}

inline const char* name_or_null(const std::string& name) { return name.empty() ? nullptr : name.c_str(); }

inline const char* instruction_set() {
  const char* name = nullptr;
  check(gmill_instruction_set(&name));
  return name;
}

inline std::span<const int64_t> shape_of(const gmill_tensor& tensor) { return {tensor.shape, tensor.rank}; }

// As in "[1, ?, 80]".
inline std::string shape_text(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t size : shape) text += (text.empty() ? "" : ", ") + (size == GMILL_DYNAMIC ? "?" : std::to_string(size));
  return "[" + text + "]";
}

// As in "float32 [1, ?, 80]".
inline std::string type_text(gmill_type type, std::span<const int64_t> shape) {
  return gmill_type_name(type) + (" " + shape_text(shape));
}

}  // namespace gmill::tools
