// The memory of one state.
//
// A ring is a window that slides along its buffer, so steps read and write it at plain strides. Frames that pass the
// turning point are also copied to the front, and when the window's start gets there it jumps back. So no call copies
// more than it appends, however long the history is.
#pragma once

#include "runtime/backends/device.hpp"
#include "runtime/graph/tensors.hpp"
#include "runtime/memory.hpp"
#include "runtime/plan/placement.hpp"

namespace gmill {

int64_t element_count(const gmill_tensor& tensor);
// Between tensors of one type and shape, with or without strides.
void copy_elements(const kernels::Kernels& kernels, gmill_tensor from, gmill_tensor to);
// `count` positions along `axis`, from `first` on.
gmill_tensor part_of(gmill_tensor tensor, size_t axis, int64_t first, int64_t count);

class Store {
 public:
  struct Ring {
    int axis = 0;
    Order order;
    int64_t room = 0;    // The most frames that it holds during a call.
    bool slides = true;  // Otherwise it only grows.
  };

  // `largest` gives the name, the type and the largest shape.
  Store(const gmill_tensor& largest, bool is_double, Residency residency);
  Store(const gmill_tensor& largest, Ring ring, Residency residency);

  const gmill_tensor& largest() const { return largest_; }
  // With strides. Where the store is kept on a device, only `fetch` gives the present elements.
  const gmill_tensor& contents() const { return contents_; }
  const gmill_tensor& fetch() const;
  void keep_on(device::Session& session);
  bool is_ring() const { return axis_ >= 0; }
  int axis() const { return axis_; }
  int64_t length() const { return contents_.shape[axis_]; }
  int64_t pitch() const { return pitch_; }
  int64_t room() const { return room_; }

  bool can_hold(std::span<const int64_t> shape) const;
  void assign(const kernels::Kernels& kernels, const gmill_tensor& value);
  // After the contents have been fetched and written to.
  void note_write();

  std::span<std::byte> input() const { return {static_cast<std::byte*>(contents_.data), contents_.size}; }
  // For a store that is no ring: where a call writes the next value, and what makes that the present one.
  std::span<std::byte> output() const { return spare_.data() ? spare_.bytes() : memory_.bytes(); }
  void swap() {
    if (!spare_.data()) return;
    std::swap(memory_, spare_);
    std::swap(on_device_, spare_on_device_);
    contents_.data = memory_.data();
  }
  void set_shape(std::span<const int64_t> shape);

  // For a ring: before a call makes it `joined` frames long, and after it, to keep `size` of those from `start` on.
  void make_room(int64_t joined);
  void advance(int64_t joined, int64_t start, int64_t size);

 private:
  void move_frames(int64_t from, int64_t to, int64_t count) const;
  void mirror(int64_t first, int64_t last) const;
  void place(int64_t base, int64_t length);

  gmill_tensor largest_, contents_;
  Block memory_, spare_;
  std::unique_ptr<device::Mirror> on_device_, spare_on_device_;
  int axis_ = -1;
  bool slides_ = false;
  // The buffer is `rows_` runs of `pitch_` frames.
  int64_t rows_ = 1, frame_bytes_ = 0, pitch_ = 0, room_ = 0, base_ = 0, turn_ = 0;
};

}  // namespace gmill
