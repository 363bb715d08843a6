// Unsigned numbers of 64 bits, also for compilers that have no such type, as OpenASIP's for 32-bit cores.
#pragma once

#include <stdint.h>

namespace clfit::firmware {

// The tests define CLFIT_FIRMWARE_WITHOUT_INT64 to run the second form.
#if __SIZEOF_LONG_LONG__ >= 8 && !defined(CLFIT_FIRMWARE_WITHOUT_INT64)

using Wide = uint64_t;

constexpr Wide join_words(uint32_t low, uint32_t high) { return Wide{high} << 32U | low; }
constexpr uint32_t low_word(Wide value) { return static_cast<uint32_t>(value); }
constexpr uint32_t high_word(Wide value) { return static_cast<uint32_t>(value >> 32U); }
constexpr Wide wide_product(uint32_t a, uint32_t b) { return Wide{a} * b; }

#else

struct Wide {
  Wide() = default;
  constexpr Wide(uint32_t low_half, uint32_t high_half = 0) : low(low_half), high(high_half) {}

  friend constexpr bool operator==(Wide a, Wide b) { return a.low == b.low && a.high == b.high; }
  friend constexpr bool operator<(Wide a, Wide b) {
    return a.high != b.high ? a.high < b.high : a.low < b.low;
  }
  friend constexpr bool operator>=(Wide a, Wide b) { return !(a < b); }
  friend constexpr Wide operator+(Wide a, Wide b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low ? 1U : 0U)};
  }
  friend constexpr Wide operator-(Wide a, Wide b) {
    return {a.low - b.low, a.high - b.high - (a.low < b.low ? 1U : 0U)};
  }

  uint32_t low;
  uint32_t high;
};

constexpr Wide join_words(uint32_t low, uint32_t high) { return {low, high}; }
constexpr uint32_t low_word(Wide value) { return value.low; }
constexpr uint32_t high_word(Wide value) { return value.high; }

constexpr Wide wide_product(uint32_t a, uint32_t b) {
  const uint32_t first = (a >> 16U) * (b & 0xFFFFU) + ((a & 0xFFFFU) * (b & 0xFFFFU) >> 16U);
  const uint32_t second = (a & 0xFFFFU) * (b >> 16U) + (first & 0xFFFFU);
  return {a * b, (a >> 16U) * (b >> 16U) + (first >> 16U) + (second >> 16U)};
}

#endif

}  // namespace clfit::firmware
