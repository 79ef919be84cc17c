#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

namespace gmill::test {

inline constexpr const char* stored_folder = GMILL_STORED_FOLDER;

inline std::vector<std::filesystem::path> graph_files(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == ".gmill") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace gmill::test
