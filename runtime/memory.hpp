// Blocks of memory for tensors.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "kernels/types.hpp"

namespace gmill {

inline constexpr int64_t alignment = 64;

// Aligned, and not initialised.
class Block {
 public:
  Block() = default;
  explicit Block(int64_t size) { reserve(size); }

  // Growing discards the contents.
  void reserve(int64_t size) {
    if (data_ && size <= size_) return;
    data_.reset(static_cast<std::byte*>(::operator new(size, std::align_val_t{alignment})));
    size_ = size;
  }

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* data) const { ::operator delete(data, std::align_val_t{alignment}); }
  };

  std::unique_ptr<std::byte, Free> data_;
  int64_t size_ = 0;
};

}  // namespace gmill
