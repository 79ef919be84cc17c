// The files beside a model that hold its parts.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/system.hpp"

namespace gmill {

// Refuses a location that leaves the model's folder, unless it links to where the model's own file links, as in the
// Hugging Face cache.
class ExternalData {
 public:
  // `noun` is what messages call such a file.
  ExternalData(std::string model_path, std::string noun) : model_path_(std::move(model_path)), noun_(std::move(noun)) {}

  const SharedBytes& open(const std::string& location);
  SharedBytes read(const std::string& location, std::uint64_t offset, std::uint64_t length);

 private:
  std::string locate(const std::string& location) const;

  std::string model_path_, noun_;
  std::map<std::string, SharedBytes> files_;
};

}  // namespace gmill
