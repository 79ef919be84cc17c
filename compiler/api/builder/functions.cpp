// Builders, their arguments, and compiling them.
#include "compiler/builder/functions.hpp"

#include <algorithm>

#include "compiler/api/builder/handles.hpp"
#include "compiler/api/builder/stream_axes.hpp"
#include "compiler/api/compile_with.hpp"
#include "compiler/compile.hpp"
#include "runtime/graph/tensors.hpp"

using namespace gmill;
using namespace gmill::building;

namespace {

Dim declare_size(gmill_builder& b, const gmill_size& size, const std::string& default_name) {
  const int64_t least = size.min == GMILL_DYNAMIC ? 0 : bounded(size.min, 0, "a size");
  const int64_t most = size.max == GMILL_DYNAMIC ? any_size.max : bounded(size.max, least, "the limit of a size");
  if (least == most) return least;
  const std::string name = size.name ? size.name : default_name;
  const auto known = std::ranges::find(b.sizes, name, [](const Dim& other) { return other.symbol()->name; });
  if (known == b.sizes.end()) return b.sizes.emplace_back(b.core.symbol(name, {least, most}));
  Range& range = known->symbol()->range;
  demand(least <= range.max && range.min <= most, "the size '", name, "' is from ", range.min, " to ", range.max,
         ", so it cannot be from ", least, " to ", most);
  range = {std::max(range.min, least), std::min(range.max, most)};
  return *known;
}

Source source_of(gmill_builder& b, const CompileOptions& options) {
  Function function = b.core.function();
  demand(!function.outputs.empty() || !b.in_outs.empty(), "the function '", function.name, "' has no outputs");
  for (const auto& [input, value] : b.in_outs)
    std::ranges::find(function.inputs, input.id(), &Input::value)->update = value->tensor.id();
  return {pruned(std::move(function)), b.reloadable,
          [&](int64_t least) { return for_length(b.core.function(), options, least); }};
}

void check_shared_weights(const std::vector<Source>& sources) {
  std::map<std::string, const Weight*> first;
  for (const Source& source : sources) {
    for (const auto& [name, weight] : source.reloadable) {
      demand(std::ranges::equal(first.emplace(name, weight.get()).first->second->bytes, weight->bytes),
             "two functions give different values to the reloadable weight '", name, "'");
    }
  }
}

}  // namespace

gmill_status gmill_builder_make(const char* function, gmill_builder** builder) {
  return guard([&] {
    required(builder, "builder") = nullptr;
    demand(!function || *function, "a function's name is empty");
    *builder = new gmill_builder(function ? function : "main");
  });
}

void gmill_builder_destroy(gmill_builder* builder) { delete builder; }

gmill_status gmill_compile_from_builders(size_t count, gmill_builder* const* builders,
                                         const gmill_compile_options* options, gmill_graph** graph) {
  return compile_with(options, nullptr, graph, [&](const CompileOptions& own) {
    demand(
        own.shapes.empty() && own.pins.empty() && own.outputs.empty() && own.exports.empty() && own.reloadable.empty(),
        "a builder declares its own shapes, constants, outputs and reloadable weights, so the options may not");
    demand(count > 0, "there are no builders to compile");
    std::vector<Source> sources;
    for (gmill_builder* builder : required_array(builders, count, "builders"))
      sources.push_back(source_of(required(builder, "builder"), own));
    check_shared_weights(sources);
    return compile(std::move(sources), own);
  });
}

gmill_status gmill_builder_set_label(gmill_builder* builder, const char* label) {
  return guard([&] { required(builder, "builder").label = label ? label : ""; });
}

gmill_status gmill_builder_get_tensor(gmill_builder* builder, const gmill_value* x, gmill_tensor* tensor) {
  return guard([&] {
    required(tensor, "tensor") = describe_tensor("", required(builder, "builder").read(x).type());
    tensor->name = nullptr;
  });
}

gmill_status gmill_builder_input(gmill_builder* builder, const char* name, gmill_intent intent, gmill_type type,
                                 size_t rank, const gmill_size* sizes, gmill_value** result) {
  return attempt(builder, "input", [&](gmill_builder& b) {
    required(result, "result") = nullptr;
    check_new_input(b, name);
    demand(intent == GMILL_INTENT_IN || intent == GMILL_INTENT_IN_OUT, "the intent must be in or in-out");
    demand(rank <= GMILL_MAX_RANK, "'", name, "' cannot have ", rank, " axes; the most is ", GMILL_MAX_RANK);
    TensorType declared{plain_type(type)};
    for (const gmill_size& size : required_array(sizes, rank, "sizes"))
      declared.shape.push_back(declare_size(b, size, cat(name, "[", declared.rank(), "]")));
    byte_size(declared);  // It throws on overflow.
    gmill_value* value = *result = b.hold(b.core.input(name, declared));
    if (intent == GMILL_INTENT_IN) value->read_only = name;
    if (intent == GMILL_INTENT_IN_OUT) b.in_outs.emplace_back(value->tensor, value);
  });
}

gmill_status gmill_builder_output(gmill_builder* builder, const char* name, const gmill_value* x) {
  return attempt(builder, "output", [&](gmill_builder& b) {
    demand(required(name, "name") != '\0', "the name is empty");
    demand(std::ranges::count(b.core.function().outputs, name, &Output::name) == 0, "two outputs are named '", name,
           "'");
    b.core.output(name, b.read(x));
  });
}
