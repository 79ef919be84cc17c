#include "tools/cli/c_source.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstring>
#include <fstream>

#include "tools/cli/files.hpp"

namespace gmill::tools {
namespace {

// A compiler takes its time by the number, so these are as wide as they can be.
void write_words(std::ostream& stream, std::span<const std::byte> bytes) {
  for (size_t at = 0; at < bytes.size(); at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[at], std::min(sizeof word, bytes.size() - at));
    stream << (at % 48 == 0 ? "\n" : "") << std::showbase << std::hex << word << ',';
  }
  stream << std::dec;
}

}  // namespace

std::string opener_name(const std::string& path) {
  std::string name = std::filesystem::path(path).stem();
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return "open_" + name + "_graph";
}

void write_c_source(const std::string& path, const gmill_graph* graph) {
  const std::span bytes = file_bytes(graph);
  const std::string opener = "gmill_status " + opener_name(path) + "(gmill_graph** graph)";
  const std::string draft = path + "." + std::to_string(getpid()) + ".tmp";
  const auto remove = [](const std::string* file) { std::remove(file->c_str()); };
  const std::unique_ptr<const std::string, decltype(remove)> leave_no_draft(&draft, remove);

  std::ofstream stream(draft);
  stream << "/* Written by graphmill compile. It is C11 and C++11, for a little-endian target. */\n"
         << "#include <graphmill/graphmill.h>\n\n"
         << "#ifdef __cplusplus\nextern \"C\"\n#else\n#include <stdalign.h>\n#endif\n"
         << opener << ";\n\nalignas(64) static const uint64_t words[] = {";
  write_words(stream, bytes);
  stream << "\n};\n\n"
         << opener << " {\n  return gmill_graph_open_memory(words, " << bytes.size() << ", 0, NULL, NULL, graph);\n}\n";
  stream.close();
  if (!stream || std::rename(draft.c_str(), path.c_str()) != 0) report_io("write", path);
}

}  // namespace gmill::tools
