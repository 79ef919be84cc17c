// Writes the graph file that docs/file-format.md describes.
#pragma once

#include <functional>
#include <span>

#include "runtime/ir/function.hpp"

namespace gmill {

// Lays out a module's file without copying its weights. Those that are equal are stored once.
class FileWriter {
 public:
  // Debug information is the names of the model's nodes.
  explicit FileWriter(const Module& module, bool debug_info = true);

  size_t size() const { return size_; }
  // Hands over the file from start to end, in pieces.
  void write(const std::function<void(std::span<const std::byte>)>& sink) const;

 private:
  std::vector<std::byte> head_;  // The header and the description, padded.
  std::vector<std::shared_ptr<const Weight>> weights_;
  size_t size_ = 0;
};

}  // namespace gmill
