// What all the command's readers and writers of files need.
#pragma once

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "tools/common/api.hpp"

namespace gmill::tools {

// Unlike std::filesystem::exists, it takes any text, such as a list of numbers that is too long for a path.
inline bool is_present(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(path, absent);
}

// Says that `action`, such as "read", failed for the reason in errno.
[[noreturn]] inline void report_io(const std::string& action, const std::filesystem::path& path) {
  throw Failure(GMILL_IO_ERROR, "cannot " + action + " '" + path.string() + "': " + std::strerror(errno));
}

}  // namespace gmill::tools
