#include <chrono>
#include <cstdio>

#include "tools/cli/source.hpp"
#include "tools/cli/text.hpp"

namespace gmill::tools {

void compile_command(const SourceOptions& source, const std::string& graph_path) {
  const auto start = std::chrono::steady_clock::now();
  const GraphHandle graph = compile_source(source, graph_path);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const auto size = static_cast<double>(file_bytes(graph.get()).size());
  std::printf("Wrote %s (%s) in %s\n", graph_path.c_str(), quantity_text(size, "B").c_str(),
              quantity_text(time.count(), "s").c_str());
}

}  // namespace gmill::tools
