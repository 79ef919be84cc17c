// NumPy's .npy files.
#pragma once

#include <filesystem>

#include "tools/cli/array.hpp"

namespace gmill::tools {

// Takes format versions 1 to 3, either byte order, and C or Fortran order.
Array parse_npy(std::string_view file);

void write_npy(const std::filesystem::path& path, const Array& array);

}  // namespace gmill::tools
