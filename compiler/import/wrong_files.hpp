// Files that people pass in place of a model, whatever its format.
#pragma once

#include <string_view>

namespace gmill {

// What the file is instead, or null.
inline const char* common_mistake(std::string_view file) {
  if (file.empty()) return "it is empty";
  if (file.starts_with("version https:")) return "it is a Git LFS pointer, so fetch the file that it stands for";
  if (file.starts_with("<")) return "it is a web page or other markup, so download the model itself";
  return file.substr(1).starts_with("GMILL") ? "it is a graph that is already compiled" : nullptr;
}

}  // namespace gmill
