// libFuzzer's hooks for a mutator, and what the mutators share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <random>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed);
// NOLINTEND(readability-identifier-naming)

namespace gmill::fuzz {

// A neighbour of `old`, a small number, or one at the edge of what some type of up to `bits` holds.
inline uint64_t other_number(uint64_t old, size_t bits, std::minstd_rand& random) {
  const uint64_t power = uint64_t{1} << random() % bits, top = uint64_t{1} << (bits - 1);
  const uint64_t choices[] = {old + 1,       old - 1, 2 * old,   -old,   0,       random() % 4, -(random() % 4),
                              random() % 32, power,   power - 1, -power, top - 1, top,          uint64_t{INT32_MAX}};
  return choices[random() % std::size(choices)];
}

}  // namespace gmill::fuzz
