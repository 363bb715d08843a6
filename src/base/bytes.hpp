// Byte counts in units, and numbers that are stored as bytes.
#pragma once

#include <cstdint>
#include <string_view>

#include "clfit/limits.hpp"

namespace clfit {

constexpr std::uint64_t operator""_KiB(unsigned long long count) { return count << 10U; }
constexpr std::uint64_t operator""_MiB(unsigned long long count) { return count << 20U; }
constexpr std::uint64_t operator""_GiB(unsigned long long count) { return count << 30U; }

/// The unsigned number that up to eight bytes spell, lowest first.
constexpr std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t index = bytes.size(); index-- > 0;)
    value = value << 8U | static_cast<unsigned char>(bytes[index]);
  return value;
}

}  // namespace clfit
