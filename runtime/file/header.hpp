// The first 64 bytes of a graph file. Numbers are little-endian.
#pragma once

#include <array>
#include <bit>
#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace gmill {

static_assert(std::endian::native == std::endian::little);

// Of Graphmill.
struct Release {
  std::uint16_t major = 0, minor = 0;
  std::uint32_t patch = 0;

  static Release current();
  auto operator<=>(const Release&) const = default;
};

std::string to_string(const Release& release);

// Every format version keeps the magic bytes, the version and the header's checksum as they are.
struct FileHeader {
  // The high byte and the line ends show up a transfer that took the file for text.
  static constexpr std::array<char, 8> expected_magic{'\x89', 'G', 'M', 'I', 'L', 'L', '\r', '\n'};
  static constexpr std::uint64_t current_version = 1;

  std::array<char, 8> magic = expected_magic;
  std::uint64_t version = current_version;
  std::uint64_t description_size = 0;  // With its padding, up to the weights.
  std::uint64_t weights_size = 0;
  std::uint64_t description_checksum = 0;
  std::uint64_t weights_checksum = 0;
  Release written_by = Release::current();
  std::uint64_t header_checksum = 0;  // Of the bytes before it.

  std::uint64_t own_checksum() const;
};

static_assert(sizeof(FileHeader) == 64);

// XXH3, with 64 bits.
std::uint64_t checksum(std::span<const std::byte> bytes);
// The same for the pieces joined, and faster for many bytes.
std::uint64_t checksum(std::span<const std::span<const std::byte>> pieces,
                       const std::function<void(std::span<const std::byte>)>& after_each = {});

}  // namespace gmill
