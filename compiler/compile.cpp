#include "compiler/compile.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "compiler/builder/cancellation.hpp"
#include "compiler/builder/functions.hpp"
#include "compiler/coreml/import.hpp"
#include "compiler/file/writer.hpp"
#include "compiler/onnx/import.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/streaming/streaming.hpp"
#include "runtime/file/reader.hpp"
#include "runtime/memory.hpp"
#include "runtime/pages.hpp"
#include "runtime/spelling.hpp"
#include "runtime/system.hpp"

namespace gmill {
namespace {

// The writer has only just summed the weights.
constexpr uint32_t open_flags = GMILL_OPEN_SKIP_WEIGHT_CHECKSUM;

void check(gmill_status status) {
  if (status != GMILL_OK) fail(status, gmill_last_error());
}

using OwnedGraph = std::unique_ptr<gmill_graph, void (*)(gmill_graph*)>;

// A failure names the output, since the file that was written is gone by the time it is read.
OwnedGraph open_file(const std::string& written, const std::string& output) {
  gmill_graph* graph = nullptr;
  if (const gmill_status status = gmill_graph_open(written.c_str(), open_flags, &graph); status != GMILL_OK) {
    std::string message = gmill_last_error();
    if (const size_t at = message.find(written); at != std::string::npos) message.replace(at, written.size(), output);
    fail(status, message);
  }
  return {graph, gmill_graph_destroy};
}

OwnedGraph open_in_memory(const FileWriter& writer) {
  auto block = std::make_unique<Block>(static_cast<int64_t>(writer.size()));
  std::byte *const start = block->data(), *end = start;
  writer.write([&](std::span<const std::byte> piece) { end = std::ranges::copy(piece, end).out; });
  const auto release = [](void* owner) { delete static_cast<Block*>(owner); };
  gmill_graph* graph = nullptr;
  check(gmill_graph_open_memory(start, writer.size(), open_flags, release, block.release(), &graph));
  return {graph, gmill_graph_destroy};
}

void check_names(const Module& module) {
  std::set<std::string> names;
  for (const Function& function : module.functions) {
    if (function.name.empty()) fail(GMILL_INVALID_ARGUMENT, "a function's name is empty");
    if (!names.insert(function.name).second)
      fail(GMILL_INVALID_ARGUMENT, "two functions are named '", function.name, "'; give them names of their own");
  }
  std::map<std::string, TensorType> types;
  for (const auto& [derivation, stored] : module.reloadables) {
    const Input& weight = derivation.inputs[0];
    if (types.emplace(weight.name, derivation.type(weight.value)).first->second != derivation.type(weight.value))
      fail(GMILL_INVALID_ARGUMENT, "reloadable weights of different types are both named '", weight.name, "'");
  }
}

// The system caches a file in pieces as large as its writes. Huge pages take a fraction of the time to map.
void write_in_huge_pages(const FileWriter& writer, const ByteSink& sink) {
  std::vector<std::byte> page;
  writer.write([&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const auto part = bytes.first(std::min<uint64_t>(bytes.size(), huge_page - page.size()));
      page.insert(page.end(), part.begin(), part.end());
      bytes = bytes.subspan(part.size());
      if (std::ssize(page) < huge_page) return;
      sink(page);
      page.clear();
    }
  });
  sink(page);
}

gmill_graph* write_and_open(const Module& module, const CompileOptions& options) {
  check_names(module);
  poll_cancellation();
  const FileWriter writer(module, options.debug_info);
  options.messages.send(GMILL_MESSAGE_INFO, nullptr, "the graph file has ", writer.size(), " bytes");
  const auto produce = [&](const ByteSink& sink) { write_in_huge_pages(writer, sink); };
  // Opening can still refuse the graph, so it comes before anything is overwritten.
  OwnedGraph graph(nullptr, gmill_graph_destroy);
  if (options.output_fd < 0 && !options.output_path.empty()) {
    replace_file(options.output_path, produce,
                 [&](const std::string& written) { graph = open_file(written, options.output_path); });
  } else {
    // A descriptor is not mapped, since compiling to it again would truncate the pages of this graph.
    graph = open_in_memory(writer);
    if (options.output_fd >= 0) write_file(options.output_fd, produce);
  }
  return graph.release();
}

Module empty_module(const CompileOptions& options) {
  constexpr const char* targets[] = {"", "sse4.2", "avx2", "avx512", "neon"};
  return {.single_thread = options.single_thread, .target = targets[options.target]};
}

void warn_of_unused_inputs(const Function& function, const Messages& messages) {
  const std::vector<int> uses = use_counts(function);
  for (const Input& input : function.inputs) {
    if (uses[input.value] > 0) continue;
    messages.send(GMILL_MESSAGE_WARNING, function.name.c_str(), "no output depends on the values of '", input.name,
                  "'");
  }
}

void add_layers(std::set<std::string>& names, const Function& function) {
  for (const Node& node : function.nodes) {
    names.insert(node.sources.begin(), node.sources.end());
    for (const Body& body : bodies_of(node.op)) add_layers(names, *body);
  }
}

void check_layers(const std::set<std::string>& kept, const std::vector<Source>& sources) {
  if (kept.empty()) return;
  std::set<std::string> names;
  for (const Source& source : sources) add_layers(names, source.function);
  for (const std::string& name : kept) {
    if (!names.contains(name))
      fail(GMILL_INVALID_ARGUMENT, "the model has no layer '", name, "' to keep in float32", suggestion(name, names));
  }
}

void add_function(Module& module, Source source, const CompileOptions& options) {
  const size_t operators = source.function.nodes.size();
  auto stream = stream_form(source, options);
  auto declared = source.function.declared;
  Function function = optimize(std::move(source.function), options);
  warn_of_unused_inputs(function, options.messages);
  for (const auto& [name, value] : source.reloadable) store_reloadable(function, name, *value, module.reloadables);
  if (options.intermediate_type != GMILL_FLOAT32) {
    function = store_waiting_tensors(function, *from_public(options.intermediate_type));
  }
  options.messages.send(GMILL_MESSAGE_INFO, function.name.c_str(), operators, " operators became ",
                        function.nodes.size());
  function.stream = std::move(stream);
  function.declared = std::move(declared);
  module.functions.push_back(std::move(function));
}

std::vector<Source> onnx_sources(const ModelFile& model, const std::string& function, const CompileOptions& options) {
  std::vector<Source> sources;
  const std::string& name = sources.emplace_back(import_onnx(model, options)).function.name;
  if (!function.empty() && name != function)
    fail(GMILL_INVALID_ARGUMENT, "the model has no function '", function, "'; its only one is '", name, "'");
  sources[0].import_for_length = [&](int64_t least_length) {
    CompileOptions for_length = options;
    for_length.least_length = least_length;
    return import_onnx(model, for_length).function;
  };
  return sources;
}

// An export for one length keeps that length in its layers, so the one that refuses to stream can look innocent.
std::string note_on_fixed_length(const ModelFile& model, const char* function, CompileOptions options) try {
  const std::map<std::string, int> axes = std::exchange(options.stream_axes, {});
  for (const auto& [name, axis] : axes) options.shapes.erase(name);
  for (const Source& source : import_model(model, function, options)) {
    for (const Input& input : source.function.inputs) {
      const auto found = axes.find(input.name);
      const Shape& shape = source.function.type(input.value).shape;
      if (found == axes.end() || shape.empty()) continue;
      const Dim& size = shape[(found->second + shape.size()) % shape.size()];
      if (!size.is_constant()) continue;
      return cat("\nThe model fixes axis ", found->second, " of '", input.name, "' at ", size,
                 ". If that axis is time, its layers may have kept that length: export it again with a flexible one.");
    }
  }
  return "";
} catch (const Error&) {
  return "";
}

}  // namespace

gmill_graph* compile(std::vector<Source> sources, const CompileOptions& options) {
  Module module = empty_module(options);
  check_layers(options.float32_layers, sources);
  for (Source& source : sources) add_function(module, std::move(source), options);
  return write_and_open(module, options);
}

std::vector<Source> import_model(const ModelFile& model, const char* function, const CompileOptions& options) {
  const std::string name = function ? function : "";
  return is_coreml(model) ? import_coreml(model, name, options) : onnx_sources(model, name, options);
}

gmill_graph* compile_model(const ModelFile& model, const char* function, const CompileOptions& options) {
  if (std::error_code absent; std::filesystem::equivalent(model.path, options.output_path, absent))
    fail(GMILL_INVALID_ARGUMENT, "the graph would overwrite its own model, '", model.path, "'");
  try {
    return compile(import_model(model, function, options), options);
  } catch (const Error& error) {
    const auto statuses = {GMILL_UNSUPPORTED, GMILL_INVALID_SHAPE, GMILL_INVALID_FILE};
    if (options.stream_axes.empty() || std::ranges::count(statuses, error.status()) == 0) throw;
    const std::string note = note_on_fixed_length(model, function, options);
    if (note.empty()) throw;
    fail(GMILL_UNSUPPORTED, error.what(), note);
  }
}

Module module_of(const gmill_graph* graph) {
  const void* data = nullptr;
  size_t size = 0;
  check(gmill_graph_get_data(graph, &data, &size));
  return read_module({{static_cast<const std::byte*>(data), size}}, true);
}

gmill_graph* combine(std::span<const gmill_graph* const> graphs, const char* const* names,
                     const CompileOptions& options) {
  Module whole = empty_module(options);
  for (size_t i = 0; i < graphs.size(); ++i) {
    Module part = module_of(graphs[i]);
    if (names && names[i]) {
      if (part.functions.size() > 1) fail(GMILL_INVALID_ARGUMENT, "'", names[i], "' cannot name several functions");
      part.functions[0].name = names[i];
    }
    if (!part.target.empty() && !whole.target.empty() && part.target != whole.target)
      fail(GMILL_INVALID_ARGUMENT, "one graph cannot target both ", whole.target, " and ", part.target);
    if (whole.target.empty()) whole.target = part.target;
    whole.single_thread |= part.single_thread;
    std::ranges::move(part.functions, std::back_inserter(whole.functions));
    std::ranges::move(part.reloadables, std::back_inserter(whole.reloadables));
  }
  return write_and_open(whole, options);
}

}  // namespace gmill
