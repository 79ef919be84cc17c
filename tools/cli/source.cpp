#include "tools/cli/source.hpp"

#include <algorithm>
#include <charconv>
#include <deque>
#include <filesystem>
#include <fstream>

#include "tools/cli/progress.hpp"
#include "tools/cli/syntax.hpp"

namespace gmill::tools {
namespace {

// Calls `action` with the request, which points into arrays that live only that long.
auto with_request(const SourceOptions& source, const std::optional<std::string>& graph_path, auto action) {
  CompileRequest request{.model = source.path,
                         .output_path = graph_path,
                         .outputs = source.outputs,
                         .single_thread = source.single_thread,
                         .exports = source.exports,
                         .reloadable = source.reloadable,
                         .debug_info = !source.strip};
  if (!source.intermediates.empty()) request.intermediates = source.intermediates;
  if (!source.target.empty()) request.target = source.target;
  if (!source.optimize.empty()) request.optimize = source.optimize;
  for (const std::string& text : source.shapes) request.shapes.push_back(parse_shape_limits(text));
  for (const std::string& text : source.states) {
    const auto [output, input] = parse_assignment(text, "--state OUTPUT=INPUT");
    request.states.emplace_back(output, input);
  }
  if (!source.precision.empty()) request.precision = source.precision;
  request.keep_float32 = source.keep_float32;
  for (const std::string& text : source.stream_axes) {
    const auto [input, axis] = parse_assignment(text, "--stream NAME=AXIS");
    const auto [end, error] = std::from_chars(axis.data(), axis.data() + axis.size(), request.stream_axes[input]);
    if (error != std::errc() || *end != '\0') throw UsageError("the axis in '--stream " + text + "' must be a number");
  }

  std::deque<std::pair<std::string, Array>> pins;
  for (const std::string& text : source.pins) {
    const Assignment pin = parse_assignment(text, "--pin NAME=NUMBERS or NAME=FILE");
    auto& [name, array] = pins.emplace_back(pin.name, parse_array(pin));
    request.pins.push_back(array.tensor(name.c_str()));
  }
  return action(request);
}

}  // namespace

// Core ML's packages and compiled models are folders. The name decides only for a file that is damaged or missing, and
// for a pipe, which cannot be read twice.
bool names_a_model(const std::filesystem::path& path) {
  constexpr std::string_view graph_magic = "\x89GMILL";
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent)) return true;
  std::string start;
  if (std::filesystem::is_regular_file(path, absent)) {
    std::ifstream stream(path, std::ios::binary);
    start.resize(graph_magic.size());
    start.resize(stream.read(start.data(), std::ssize(start)).gcount());
  }
  if (start == graph_magic) return false;
  if (!start.empty()) return !has_extension(path, {".gmill"});
  return has_extension(path, {".onnx", ".pb", ".mlmodel", ".mlpackage", ".mlmodelc", ".mil"});
}

GraphHandle compile_source(const SourceOptions& source, const std::optional<std::string>& graph_path) {
  std::vector<std::string> warnings;
  GraphHandle graph = with_request(source, graph_path, [&](CompileRequest& request) {
    const Progress progress("Compiling");
    request.warnings = &warnings;
    return compile(request);
  });
  std::ranges::for_each(warnings, warn);
  return graph;
}

std::vector<Layer> layers_of(const SourceOptions& source) {
  return with_request(source, {}, [&](const CompileRequest& request) { return list_layers(request, source.function); });
}

GraphHandle open_source(const SourceOptions& source) {
  if (names_a_model(source.path)) return compile_source(source, std::nullopt);
  const std::pair<const char*, bool> options[] = {{"--pin", !source.pins.empty()},
                                                  {"--output", !source.outputs.empty()},
                                                  {"--export", !source.exports.empty()},
                                                  {"--reloadable", !source.reloadable.empty()},
                                                  {"--state", !source.states.empty()},
                                                  {"--stream", !source.stream_axes.empty()},
                                                  {"--precision", !source.precision.empty()},
                                                  {"--keep-float32", !source.keep_float32.empty()},
                                                  {"--optimize", !source.optimize.empty()},
                                                  {"--single-thread", source.single_thread},
                                                  {"--intermediates", !source.intermediates.empty()},
                                                  {"--target", !source.target.empty()},
                                                  {"--strip", source.strip}};
  for (const auto& [name, is_given] : options) {
    if (is_given) throw UsageError(name + (" can only apply to a model, and '" + source.path + "' is a graph file"));
  }
  return open_graph(source.path);
}

}  // namespace gmill::tools
