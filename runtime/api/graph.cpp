// The calls of the C API on graphs.
#include "runtime/api/handles.hpp"
#include "runtime/tensors.hpp"

using namespace gmill;

namespace {

const Graph& graph_of(const gmill_graph* graph) { return *required(graph, "graph").graph; }

const Function& function_of(const gmill_graph* graph, const char* name) {
  return graph_of(graph).module().functions[graph_of(graph).find_function(name)];
}

gmill_graph* open(SharedBytes file, uint32_t flags, const std::string& origin) {
  if (flags & ~uint32_t{GMILL_OPEN_SKIP_WEIGHT_CHECKSUM})
    fail(GMILL_INVALID_ARGUMENT, "the flags ", flags, " are not known");
  return new gmill_graph{std::make_shared<Graph>(std::move(file), !(flags & GMILL_OPEN_SKIP_WEIGHT_CHECKSUM), origin)};
}

template <class T>
void fill(T* items, size_t capacity, size_t count, const char* name, auto&& item) {
  const std::span<T> filled = required_array(items, std::min(capacity, count), name);
  for (size_t i = 0; i < filled.size(); ++i) filled[i] = item(i);
}

}  // namespace

gmill_status gmill_graph_open(const char* path, uint32_t flags, gmill_graph** graph) {
  return guard([&] {
    required(graph, "graph") = nullptr;
    required(path, "path");
    *graph = open(map_file(path), flags, cat("'", path, "'"));
  });
}

gmill_status gmill_graph_open_memory(const void* data, size_t size, uint32_t flags, void (*release)(void* user),
                                     void* user, gmill_graph** graph) {
  return guard([&] {
    const auto let_go = [release, user](const void*) {
      if (release) release(user);
    };
    SharedBytes file{{}, {data, let_go}};
    required(graph, "graph") = nullptr;
    file.bytes = required_array(static_cast<const std::byte*>(data), size, "data");
    if (reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
      fail(GMILL_INVALID_ARGUMENT, "the bytes of a graph must be aligned to ", alignment);
    }
    *graph = open(std::move(file), flags, "the graph in memory");
  });
}

void gmill_graph_destroy(gmill_graph* graph) { delete graph; }

gmill_status gmill_graph_get_data(const gmill_graph* graph, const void** data, size_t* size) {
  return guard([&] {
    required(data, "data") = graph_of(graph).bytes().data();
    required(size, "size") = graph_of(graph).bytes().size();
  });
}

gmill_status gmill_graph_get_function_count(const gmill_graph* graph, size_t* count) {
  return guard([&] { required(count, "count") = graph_of(graph).module().functions.size(); });
}

gmill_status gmill_graph_get_argument_count(const gmill_graph* graph, const char* function, size_t* count) {
  return guard([&] { required(count, "count") = argument_count(function_of(graph, function)); });
}

gmill_status gmill_graph_get_input_count(const gmill_graph* graph, const char* function, size_t* count) {
  return guard([&] { required(count, "count") = function_of(graph, function).inputs.size(); });
}

gmill_status gmill_graph_get_output_count(const gmill_graph* graph, const char* function, size_t* count) {
  return guard([&] { required(count, "count") = function_of(graph, function).outputs.size(); });
}

gmill_status gmill_graph_get_function_names(const gmill_graph* graph, size_t capacity, const char** names) {
  return guard([&] {
    const std::vector<Function>& functions = graph_of(graph).module().functions;
    fill(names, capacity, functions.size(), "names", [&](size_t i) { return functions[i].name.c_str(); });
  });
}

gmill_status gmill_graph_get_argument_names(const gmill_graph* graph, const char* function, size_t capacity,
                                            const char** names) {
  return guard([&] {
    const Function& found = function_of(graph, function);
    fill(names, capacity, argument_count(found), "names", [&](size_t i) { return argument_at(found, i).name.c_str(); });
  });
}

gmill_status gmill_graph_get_argument_intents(const gmill_graph* graph, const char* function, size_t capacity,
                                              gmill_intent* intents) {
  return guard([&] {
    const Function& found = function_of(graph, function);
    fill(intents, capacity, argument_count(found), "intents", [&](size_t i) { return argument_at(found, i).intent; });
  });
}

gmill_status gmill_graph_get_argument_position(const gmill_graph* graph, const char* function, const char* argument,
                                               size_t* position) {
  return guard([&] {
    required(position, "position") = find_argument(function_of(graph, function), &required(argument, "argument"));
  });
}

gmill_status gmill_graph_get_tensor(const gmill_graph* graph, const char* function, size_t position,
                                    gmill_tensor* tensor) {
  return guard([&] {
    const Argument argument = argument_at(function_of(graph, function), position);
    required(tensor, "tensor") = describe_tensor(argument.name, argument.type);
  });
}
