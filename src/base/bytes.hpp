// Byte counts in units, and numbers that are stored as bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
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

/// The lowest `size_bytes` bytes of `value`, lowest first.
inline std::string little_endian_bytes(std::uint64_t value, std::size_t size_bytes) {
  std::string bytes;
  for (; bytes.size() < size_bytes; value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

/// Fills `to` with copies of `element`, which must not be empty. The last may be cut short.
void repeat_bytes(std::span<const std::byte> element, std::span<std::byte> to);

}  // namespace clfit
