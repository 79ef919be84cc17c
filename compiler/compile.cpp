#include "compiler/compile.hpp"

#include <algorithm>
#include <filesystem>

#include "compiler/file/writer.hpp"
#include "compiler/onnx/import.hpp"
#include "compiler/passes/passes.hpp"
#include "runtime/memory.hpp"
#include "runtime/system.hpp"

namespace gmill {
namespace {

// The writer has only just summed the weights.
constexpr uint32_t open_flags = GMILL_OPEN_SKIP_WEIGHT_CHECKSUM;

void check(gmill_status status) {
  if (status != GMILL_OK) fail(status, gmill_last_error());
}

gmill_graph* save_and_open(const FileWriter& writer, const std::string& path) {
  replace_file(path, [&](const ByteSink& sink) { writer.write(sink); });
  gmill_graph* graph = nullptr;
  check(gmill_graph_open(path.c_str(), open_flags, &graph));
  return graph;
}

gmill_graph* open_in_memory(const FileWriter& writer) {
  auto block = std::make_unique<Block>(static_cast<int64_t>(writer.size()));
  std::byte *const start = block->data(), *end = start;
  writer.write([&](std::span<const std::byte> piece) { end = std::ranges::copy(piece, end).out; });
  const auto release = [](void* owner) { delete static_cast<Block*>(owner); };
  gmill_graph* graph = nullptr;
  check(gmill_graph_open_memory(start, writer.size(), open_flags, release, block.release(), &graph));
  return graph;
}

}  // namespace

gmill_graph* compile_file(const std::string& path, const char* function, const CompileOptions& options) {
  if (std::error_code absent; std::filesystem::equivalent(path, options.output_path, absent))
    fail(GMILL_INVALID_ARGUMENT, "the graph would overwrite its own model, '", path, "'");
  Function imported = import_onnx(path, options);
  if (function && imported.name != function)
    fail(GMILL_INVALID_ARGUMENT, "the model has no function '", function, "'; its only one is '", imported.name, "'");

  Module module{.single_thread = options.single_thread};
  module.functions.push_back(optimize(std::move(imported), options.optimization));
  const FileWriter writer(module);
  return options.output_path.empty() ? open_in_memory(writer) : save_and_open(writer, options.output_path);
}

}  // namespace gmill
