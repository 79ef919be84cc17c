// A temporary folder, for the targets whose inputs must be files.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace gmill::fuzz {

struct ScratchFolder {
  ScratchFolder() = default;
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  void remove(const std::string& name) const { std::filesystem::remove(path / name); }

  void write(const std::string& name, std::string_view bytes) const {
    std::filesystem::create_directories((path / name).parent_path());
    remove(name);  // Truncating would wait for the disk.
    std::ofstream(path / name, std::ios::binary) << bytes;
  }

  std::filesystem::path path = std::filesystem::temp_directory_path() / ("graphmill-fuzz-" + std::to_string(getpid()));
};

}  // namespace gmill::fuzz
