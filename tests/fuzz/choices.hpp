// Turns a fuzzer's bytes into the arguments of calls. Most are sensible, so that a sequence gets somewhere.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tests/fuzz/tensors.hpp"

namespace gmill::fuzz {

class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  bool remain() const { return !bytes_.empty(); }

  size_t below(size_t count) {
    if (bytes_.empty() || count == 0) return 0;
    const uint8_t byte = bytes_.front();
    bytes_ = bytes_.subspan(1);
    return byte % count;
  }

  bool flag() { return below(2) == 1; }
  bool seldom() { return below(32) == 31; }
  auto one_of(const auto& items) { return items[below(std::size(items))]; }

  // Now and then it is past `last`, as a host in C may pass.
  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(below(seldom() ? 256 : last + 1));
  }

  int64_t number() {
    constexpr int64_t usual[] = {1, 2, 0, 3, 1, 4, 2, 1, -1, 5, 8, 17, 0, 1, 2, 3};
    constexpr int64_t odd[] = {-2,        -9,        70,        1000,      1 << 20,  INT32_MAX,
                               INT32_MIN, 1LL << 32, 1LL << 62, INT64_MAX, INT64_MIN};
    return seldom() ? one_of(odd) : one_of(usual);
  }

  std::vector<int64_t> numbers(size_t count) {
    std::vector<int64_t> all(count);
    for (int64_t& each : all) each = number();
    return all;
  }

  size_t near(size_t right) { return seldom() ? below(right + 2) : right; }

  gmill_type type() {
    constexpr gmill_type types[] = {GMILL_INT32, GMILL_INT32, GMILL_INT64,   GMILL_BOOL,     GMILL_FLOAT16,
                                    GMILL_UINT8, GMILL_INT8,  GMILL_FLOAT64, GMILL_INT4,     GMILL_BFLOAT16,
                                    GMILL_UINT3, GMILL_INT16, GMILL_UINT64,  GMILL_INDEXED2, gmill_type{7}};
    return below(3) == 2 ? one_of(types) : GMILL_FLOAT32;
  }

  // Adds one that is much like `declared`. Its pointer and its size are true, since hosts are trusted with those.
  void add_tensor(Tensors& tensors, gmill_tensor declared, int64_t flexible_size) {
    std::ranges::fill(declared.strides, 0);
    std::ranges::replace(declared.shape, int64_t{GMILL_DYNAMIC}, flexible_size);
    if (seldom()) declared.type = type();
    if (seldom()) declared.shape[below(declared.rank)] = number();
    if (seldom()) std::ranges::copy(numbers(GMILL_MAX_RANK), declared.strides);
    if (seldom()) declared.rank = below(GMILL_MAX_RANK + 2);
    if (!seldom() && tensors.add(declared, below(4))) return;
    declared.size = below(64);
    declared.data = flag() ? tensors.block(declared.size, 0, declared.type) : nullptr;
    tensors.all.push_back(declared);
  }

 private:
  std::span<const uint8_t> bytes_;
};

// Each is in its own file. The first gives a graph or null, and the second takes it.
gmill_graph* call_builder(Choices& choose);
void call_runtime(Choices& choose, gmill_graph* graph);

}  // namespace gmill::fuzz
