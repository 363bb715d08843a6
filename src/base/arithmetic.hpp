// Size arithmetic.
#pragma once

#include <cstdint>
#include <limits>

namespace clfit {

inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return divide_up(value, multiple) * multiple;
}
constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t multiple) {
  return value - value % multiple;
}

/// Use these two for sizes that users supply. An overflow gives `unlimited`, which exceeds every limit.
constexpr std::uint64_t saturating_add(std::uint64_t a, std::uint64_t b) {
  return a > unlimited - b ? unlimited : a + b;
}
constexpr std::uint64_t saturating_multiply(std::uint64_t a, std::uint64_t b) {
  std::uint64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? unlimited : product;
}

/// Returns the largest value in [low, high] that `fits`, by binary search. `low` must fit, and no value above
/// one that does not.
template <class Predicate>
constexpr std::uint64_t largest_where(std::uint64_t low, std::uint64_t high, Predicate fits) {
  while (low < high) {
    const std::uint64_t middle = low + divide_up(high - low, 2);
    if (fits(middle)) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

}  // namespace clfit
