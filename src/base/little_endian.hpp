// The integers of binary file headers.
#pragma once

#include <cstdint>
#include <string_view>

namespace clfit {

/// The unsigned number that up to eight bytes spell, lowest first.
constexpr std::uint64_t little_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t index = bytes.size(); index-- > 0;)
    value = value << 8U | static_cast<unsigned char>(bytes[index]);
  return value;
}

}  // namespace clfit
