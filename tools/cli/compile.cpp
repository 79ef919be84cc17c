#include <chrono>
#include <cstdio>

#include "tools/cli/source.hpp"
#include "tools/cli/syntax.hpp"
#include "tools/cli/text.hpp"

namespace gmill::tools {
namespace {

void write_graph(const std::string& graph_path, auto&& make) {
  const auto start = std::chrono::steady_clock::now();
  const GraphHandle graph = make();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const auto size = static_cast<double>(file_bytes(graph.get()).size());
  std::printf("Wrote %s (%s) in %s\n", graph_path.c_str(), quantity_text(size, "B").c_str(),
              quantity_text(time.count(), "s").c_str());
}

}  // namespace

void compile_command(const SourceOptions& source, const std::string& graph_path) {
  write_graph(graph_path, [&] { return compile_source(source, graph_path); });
}

void combine_command(const std::vector<std::string>& functions, const std::string& graph_path) {
  write_graph(graph_path, [&] {
    std::vector<GraphHandle> owners;
    std::vector<const gmill_graph*> graphs;
    std::vector<std::string> names;
    for (const std::string& text : functions) {
      const auto [name, path] =
          text.find('=') == std::string::npos ? Assignment{"", text} : parse_assignment(text, "NAME=GRAPH");
      refuse_to_replace(path, graph_path);
      graphs.push_back(owners.emplace_back(open_source({path})).get());
      names.push_back(name);
    }
    return combine(graphs, names, graph_path);
  });
}

}  // namespace gmill::tools
