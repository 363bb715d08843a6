#include "base/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace clfit {

std::uint64_t hash_of(std::span<const std::byte> bytes, std::uint64_t seed) {
  return bytes.empty() ? seed : XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace clfit
