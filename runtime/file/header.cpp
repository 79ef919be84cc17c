#include "runtime/file/header.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <xsimd/config/xsimd_cpuid.hpp>

#include "release.hpp"
#include "runtime/error.hpp"

namespace gmill {

#if defined(__x86_64__)
void hash_with_avx2(void* state, const void* bytes, size_t size);
#endif

namespace {

void add(XXH3_state_t& state, std::span<const std::byte> bytes) {
#if defined(__x86_64__)
  if (xsimd::available_architectures().avx2) return hash_with_avx2(&state, bytes.data(), bytes.size());
#endif
  XXH3_64bits_update(&state, bytes.data(), bytes.size());
}

}  // namespace

Release Release::current() { return {GMILL_RELEASE}; }

std::string to_string(const Release& release) { return cat(release.major, ".", release.minor, ".", release.patch); }

std::uint64_t FileHeader::own_checksum() const { return XXH3_64bits(this, offsetof(FileHeader, header_checksum)); }

std::uint64_t checksum(std::span<const std::byte> bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::uint64_t checksum(std::span<const std::span<const std::byte>> pieces,
                       const std::function<void(std::span<const std::byte>)>& after_each) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (const auto piece : pieces) {
    add(state, piece);
    if (after_each) after_each(piece);
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace gmill
