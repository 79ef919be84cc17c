// The calls of the C API on graphs.
#include "runtime/api/handles.hpp"
#include "runtime/graph/reload.hpp"
#include "runtime/graph/tensors.hpp"
#include "runtime/ir/declarations.hpp"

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

SharedBytes aligned_part(const SharedBytes& file, uint64_t offset, uint64_t size, const std::string& origin) {
  const size_t whole = file.bytes.size();
  expect(offset <= whole && size <= whole - offset, "cannot open ", origin, ": it is truncated: the file has ", whole,
         " bytes, but must hold ", size, " from there");
  const auto part = file.bytes.subspan(offset, size);
  if (offset % alignment == 0) return {part, file.owner, file.is_mapped};
  const auto copy = std::make_shared<Block>(size);
  std::ranges::copy(part, copy->data());
  return {copy->bytes(), copy};
}

template <class T>
void fill(T* items, size_t capacity, size_t count, const char* name, auto&& item) {
  const std::span<T> filled = required_array(items, std::min(capacity, count), name);
  for (size_t i = 0; i < filled.size(); ++i) filled[i] = item(i);
}

// Unlike Dim::range, this takes the default limit of a symbol for none.
Range limits_of(const Dim& size) {
  if (size.is_constant()) return size.range();
  if (size.symbol()) return {size.range().min, size.range().max < any_size.max ? size.range().max : Range::unlimited};
  const auto [op, left, right] = size.parts();
  return combine_ranges(op, limits_of(left), limits_of(right));
}

const ShapeChoices* choices_at(const Function& function, size_t position) {
  const Argument argument = argument_at(function, position);
  return argument.intent == GMILL_INTENT_OUT ? nullptr : shape_choices(function, argument.name);
}

// `sizes` are none, or one for each axis.
gmill_tensor tensor_with(const Function& function, size_t position, std::span<const int64_t> sizes) {
  const Argument argument = argument_at(function, position);
  gmill_tensor tensor = describe_tensor(argument.name, argument.type);
  std::ranges::copy(sizes, tensor.shape);
  return tensor;
}

void fill_names(const char** names, size_t capacity, const auto& items) {
  fill(names, capacity, items.size(), "names", [&](size_t i) { return items[i].name.c_str(); });
}

}  // namespace

gmill_status gmill_graph_open(const char* path, uint32_t flags, gmill_graph** graph) {
  return guard([&] {
    required(graph, "graph") = nullptr;
    required(path, "path");
    *graph = open(map_file(path), flags, cat("'", path, "'"));
  });
}

gmill_status gmill_graph_open_fd(int fd, uint64_t offset, uint64_t size, uint32_t flags, gmill_graph** graph) {
  return guard([&] {
    required(graph, "graph") = nullptr;
    const std::string origin = cat("the graph at offset ", offset, " of descriptor ", fd);
    *graph = open(aligned_part(map_file(fd), offset, size, origin), flags, origin);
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
  return guard([&] { fill_names(names, capacity, graph_of(graph).module().functions); });
}

gmill_status gmill_graph_get_argument_names(const gmill_graph* graph, const char* function, size_t capacity,
                                            const char** names) {
  return guard([&] {
    const Function& found = function_of(graph, function);
    fill(names, capacity, argument_count(found), "names", [&](size_t i) { return argument_at(found, i).name.c_str(); });
  });
}

gmill_status gmill_graph_get_input_names(const gmill_graph* graph, const char* function, size_t capacity,
                                         const char** names) {
  return guard([&] { fill_names(names, capacity, function_of(graph, function).inputs); });
}

gmill_status gmill_graph_get_output_names(const gmill_graph* graph, const char* function, size_t capacity,
                                          const char** names) {
  return guard([&] { fill_names(names, capacity, function_of(graph, function).outputs); });
}

gmill_status gmill_graph_get_argument_interleave_factors(const gmill_graph* graph, const char* function,
                                                         size_t capacity, const uint16_t** factors, size_t* counts) {
  return guard([&] {
    const size_t count = argument_count(function_of(graph, function));
    fill(factors, capacity, count, "factors", [](size_t) { return nullptr; });
    fill(counts, capacity, count, "counts", [](size_t) { return 0; });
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
  return guard([&] { required(tensor, "tensor") = tensor_with(function_of(graph, function), position, {}); });
}

gmill_status gmill_graph_get_default_shape(const gmill_graph* graph, const char* function, size_t position,
                                           gmill_tensor* tensor) {
  return guard([&] {
    const Function& found = function_of(graph, function);
    const ShapeChoices* choices = choices_at(found, position);
    required(tensor, "tensor") = tensor_with(found, position, choices ? choices->usual : std::span<const int64_t>());
  });
}

gmill_status gmill_graph_get_enumerated_shape_count(const gmill_graph* graph, const char* function, size_t position,
                                                    size_t* count) {
  return guard([&] {
    const ShapeChoices* choices = choices_at(function_of(graph, function), position);
    required(count, "count") = choices ? choices->listed.size() : 0;
  });
}

gmill_status gmill_graph_get_enumerated_shape(const gmill_graph* graph, const char* function, size_t position,
                                              size_t index, gmill_tensor* tensor) {
  return guard([&] {
    const Function& found = function_of(graph, function);
    const ShapeChoices* choices = choices_at(found, position);
    if (!choices || index >= choices->listed.size())
      fail(GMILL_INVALID_ARGUMENT, "'", argument_at(found, position).name, "' has no enumerated shape ", index);
    required(tensor, "tensor") = tensor_with(found, position, choices->listed[index]);
  });
}

gmill_status gmill_graph_get_color_space(const gmill_graph* graph, const char* function, size_t position,
                                         gmill_color_space* space) {
  return guard([&] {
    const Function& found = function_of(graph, function);
    const auto image = found.declared->images.find(argument_at(found, position).name);
    required(space, "space") = image == found.declared->images.end() ? GMILL_COLOR_NONE : image->second;
  });
}

gmill_status gmill_graph_get_class_label_count(const gmill_graph* graph, const char* function, size_t* count) {
  return guard([&] { required(count, "count") = function_of(graph, function).declared->class_labels.size(); });
}

gmill_status gmill_graph_get_class_labels(const gmill_graph* graph, const char* function, size_t capacity,
                                          const char** labels) {
  return guard([&] {
    const std::vector<std::string>& all = function_of(graph, function).declared->class_labels;
    fill(labels, capacity, all.size(), "labels", [&](size_t i) { return all[i].c_str(); });
  });
}

gmill_status gmill_graph_get_size_limits(const gmill_graph* graph, const char* function, size_t position, size_t axis,
                                         int64_t* min, int64_t* max) {
  return guard([&] {
    const auto [name, type, intent, index] = argument_at(function_of(graph, function), position);
    if (axis >= type.shape.size()) fail(GMILL_INVALID_ARGUMENT, "'", name, "' has no axis ", axis);
    const Range range = limits_of(type.shape[axis]);
    required(min, "min") = std::max<int64_t>(range.min, 0);
    required(max, "max") = range.max < Arena::too_large ? range.max : GMILL_DYNAMIC;
  });
}

gmill_status gmill_graph_fill_strides(const gmill_graph* graph, const char* function, size_t position,
                                      gmill_tensor* tensor) {
  return guard([&] {
    const auto [name, type, intent, index] = argument_at(function_of(graph, function), position);
    gmill_tensor dense{to_public(type.dtype), required(tensor, "tensor").rank};
    if (dense.rank != type.shape.size())
      fail(GMILL_INVALID_SHAPE, "'", name, "' has ", type.rank(), " axes, not ", dense.rank);
    std::copy_n(tensor->shape, dense.rank, dense.shape);
    spanned_bytes(dense);
    fill_row_major_strides(*tensor);
  });
}

gmill_status gmill_graph_get_reloadable_count(const gmill_graph* graph, size_t* count) {
  return guard([&] {
    for (required(count, "count") = 0; reloadable_at(graph_of(graph).module(), *count);) ++*count;
  });
}

gmill_status gmill_graph_get_reloadable(const gmill_graph* graph, size_t index, gmill_tensor* weight) {
  return guard([&] {
    const Reloadable* found = reloadable_at(graph_of(graph).module(), index);
    if (!found) fail(GMILL_INVALID_ARGUMENT, "there is no reloadable weight ", index);
    required(weight, "weight") = describe_tensor(*found);
  });
}

gmill_status gmill_graph_reload(const gmill_graph* graph, size_t count, const gmill_tensor* weights,
                                gmill_graph** reloaded) {
  return guard([&] {
    required(reloaded, "reloaded") = nullptr;
    *reloaded = open(reloaded_file(graph_of(graph), required_array(weights, count, "weights")),
                     GMILL_OPEN_SKIP_WEIGHT_CHECKSUM, "the reloaded graph");
  });
}
