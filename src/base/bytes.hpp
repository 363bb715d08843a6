// Byte counts as people read and write them.
#pragma once

#include <cstdint>

#include "clfit/limits.hpp"

namespace clfit {

constexpr std::uint64_t operator""_KiB(unsigned long long count) { return count << 10U; }
constexpr std::uint64_t operator""_MiB(unsigned long long count) { return count << 20U; }
constexpr std::uint64_t operator""_GiB(unsigned long long count) { return count << 30U; }

}  // namespace clfit
