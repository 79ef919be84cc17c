#include "tests/fuzz/compiling.hpp"

#include <algorithm>
#include <utility>

#include "tests/fuzz/exercise.hpp"
#include "tests/fuzz/scratch_folder.hpp"
#include "tests/fuzz/wire.hpp"

namespace gmill::fuzz {
namespace {

enum Option : uint8_t { half = 1, unoptimized = 2, narrow_intermediates = 4, streamed = 8, with_state = 16 };

// Streams the first input along its last flexible axis, or feeds the last output to the last input.
void name_tensors(const gmill_graph* graph, uint8_t wanted, gmill_compile_options* options) {
  size_t count = 0, outputs = 0;
  gmill_graph_get_argument_count(graph, nullptr, &count);
  gmill_graph_get_output_count(graph, nullptr, &outputs);
  gmill_tensor first{GMILL_FLOAT32}, last = first, result = first;
  if (!succeeds(gmill_graph_get_tensor(graph, nullptr, outputs, &first)) ||
      !succeeds(gmill_graph_get_tensor(graph, nullptr, count - 1, &last)) ||
      !succeeds(gmill_graph_get_tensor(graph, nullptr, outputs - 1, &result)))
    return;
  int axis = static_cast<int>(first.rank) - 1;
  while (axis >= 0 && first.shape[axis] != GMILL_DYNAMIC) --axis;
  if (wanted & streamed) succeeds(gmill_compile_options_set_stream_axis(options, first.name, axis));
  if (wanted & with_state) succeeds(gmill_compile_options_add_state(options, result.name, last.name));
}

}  // namespace

int compile_and_exercise(std::string_view input, const Compile& compile) {
  const uint8_t wanted = input.size() >= 2 && input[input.size() - 2] == 15 << 3 ? input.back() : 0;
  set_limits();
  gmill_compile_options* options = nullptr;
  if (!succeeds(gmill_compile_options_make(&options))) return -1;
  if (wanted & half) gmill_compile_options_set_precision(options, GMILL_PRECISION_HALF);
  if (wanted & unoptimized) gmill_compile_options_set_optimization_preference(options, GMILL_OPTIMIZE_NONE);
  if (wanted & narrow_intermediates) gmill_compile_options_set_intermediate_type(options, GMILL_FLOAT16);
  gmill_graph* graph = nullptr;
  if (succeeds(compile(options, &graph)) && (wanted & (streamed | with_state))) {
    name_tensors(graph, wanted, options);
    gmill_graph_destroy(std::exchange(graph, nullptr));
    succeeds(compile(options, &graph));
  }
  gmill_compile_options_destroy(options);
  return exercise(graph);
}

int compile_folder(std::string_view input, const std::map<uint32_t, std::string>& paths) {
  static const ScratchFolder folder;
  const Message files = parse_message(input).value_or(Message{});
  for (const auto& [number, path] : paths) {
    const auto file = std::ranges::find(files, number, &Field::number);
    file == files.end() ? folder.remove(path) : folder.write(path, file->bytes);
  }
  return compile_and_exercise(input, [&](const gmill_compile_options* options, gmill_graph** graph) {
    return gmill_compile_from_file(folder.path.c_str(), nullptr, options, graph);
  });
}

}  // namespace gmill::fuzz
