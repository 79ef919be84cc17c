// The files beside a model that hold its weights.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/system.hpp"

namespace gmill::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // Refuses a location that leaves the model's folder, unless it links to where the model's own file links, as in the
  // Hugging Face cache.
  SharedBytes read(const std::string& location, std::uint64_t offset, std::uint64_t length);

 private:
  std::string model_path_;
  std::map<std::string, SharedBytes> files_;
};

}  // namespace gmill::onnx
