#include "runtime/file/header.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace gmill {

std::uint64_t FileHeader::own_checksum() const { return XXH3_64bits(this, offsetof(FileHeader, header_checksum)); }

std::uint64_t checksum(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::uint64_t checksum(std::span<const std::span<const std::byte>> pieces) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const auto piece : pieces) XXH3_64bits_update(&state, piece.data(), piece.size());
  return XXH3_64bits_digest(&state);
}

}  // namespace gmill
