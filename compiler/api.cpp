// The C API of graphmill/compile.h.
#include <algorithm>

#include "compiler/compile.hpp"
#include "runtime/api/guard.hpp"
#include "runtime/ir/layout.hpp"
#include "runtime/memory.hpp"

struct gmill_compile_options : gmill::CompileOptions {};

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

std::shared_ptr<const Weight> copy_of(const std::string& input, const gmill_tensor& tensor) {
  const std::optional<DType> dtype = from_public(tensor.type);
  if (!dtype) fail(GMILL_INVALID_ARGUMENT, "the value of '", input, "' has an unknown type");
  check_rank(input, tensor.rank);
  const std::span shape(tensor.shape, tensor.rank), strides(tensor.strides, tensor.rank);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }))
    fail(GMILL_INVALID_ARGUMENT, "the value of '", input, "' has a negative size");

  const TensorType type{*dtype, Shape(shape.begin(), shape.end())};
  const auto size = static_cast<size_t>(byte_size(type).value());
  const bool has_strides = size > 0 && std::ranges::any_of(strides, [](int64_t stride) { return stride != 0; });
  const Layout given{0, Shape(strides.begin(), strides.end())};
  if (has_strides && !same_strides(type.shape, given, dense(type.shape, row_major(type.rank()))))
    fail(GMILL_INVALID_ARGUMENT, "the value of '", input, "' must be row-major");
  if (const size_t available = tensor.data ? tensor.size : 0; available < size)
    fail(GMILL_INVALID_ARGUMENT, "the value of '", input, "' has ", available, " bytes, but ", type, " needs ", size);

  const auto block = std::make_shared<Block>(static_cast<int64_t>(size));
  std::copy_n(static_cast<const std::byte*>(tensor.data), size, block->data());
  return std::make_shared<Weight>(Weight{type, {block->data(), size}, block});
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

gmill_status gmill_compile_options_set_target_single_thread(gmill_compile_options* options, bool enabled) {
  return guard([&] { required(options, "options").single_thread = enabled; });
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
    required(options, "options").pins[name] = copy_of(name, required(value, "value"));
  });
}

gmill_status gmill_compile_options_add_output(gmill_compile_options* options, const char* tensor) {
  return guard([&] {
    std::vector<std::string>& outputs = required(options, "options").outputs;
    const std::string name = text(tensor, "tensor");
    if (std::ranges::count(outputs, name) == 0) outputs.push_back(name);
  });
}

gmill_status gmill_compile_from_file(const char* path, const char* function, const gmill_compile_options* options,
                                     gmill_graph** graph) {
  return guard([&] {
    gmill_graph*& result = required(graph, "graph");
    result = nullptr;
    result = compile_file(text(path, "path"), function, options ? *options : gmill_compile_options{});
  });
}
