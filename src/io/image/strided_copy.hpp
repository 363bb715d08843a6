// Moves samples between the planes of an image and its interleaved pixels.
#pragma once

#include <cstddef>
#include <cstring>
#include <type_traits>

namespace clfit::io {

/// Copies `count` runs of `size_bytes` each. A stride is the distance from one run's start to the next's.
inline void copy_strided(const std::byte* from, std::size_t from_stride_bytes, std::byte* to,
                         std::size_t to_stride_bytes, std::size_t size_bytes, std::size_t count) {
  const auto copy = [=](auto run_bytes) {
    for (std::size_t index = 0; index < count; ++index)
      std::memcpy(to + index * to_stride_bytes, from + index * from_stride_bytes, run_bytes);
  };
  // A constant size lets the compiler turn each memcpy into one move.
  if (size_bytes == 1) return copy(std::integral_constant<std::size_t, 1>());
  if (size_bytes == 2) return copy(std::integral_constant<std::size_t, 2>());
  if (size_bytes == 4) return copy(std::integral_constant<std::size_t, 4>());
  copy(size_bytes);
}

}  // namespace clfit::io
