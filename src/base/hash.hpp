// The hash of data that is compared between runs or processes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace clfit {

/// XXH3 with 64 bits, or `seed` for no bytes. Resume journals store it, so it can never change.
std::uint64_t hash_of(std::span<const std::byte> bytes, std::uint64_t seed = 0);
inline std::uint64_t hash_of_text(std::string_view text, std::uint64_t seed = 0) {
  return hash_of(std::as_bytes(std::span(text)), seed);
}

}  // namespace clfit
