// IEEE half precision, which C++20 has no type for.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace clfit {

class Half {
 public:
  /// Rounds to nearest, ties to even.
  explicit Half(double value)
      : bits_((std::signbit(value) ? sign_bit : 0) | magnitude_bits(std::abs(value))) {}

  explicit operator double() const {
    const int exponent = (bits_ & infinity_bits) / implied_one;
    const int fraction = bits_ % implied_one;
    double magnitude =
        std::ldexp(exponent == 0 ? fraction : fraction + implied_one, std::max(exponent, 1) - 25);
    if ((bits_ & infinity_bits) == infinity_bits) {
      magnitude =
          fraction == 0 ? std::numeric_limits<double>::infinity() : std::numeric_limits<double>::quiet_NaN();
    }
    return (bits_ & sign_bit) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int sign_bit = 0x8000;
  static constexpr int infinity_bits = 0x7c00;
  static constexpr int implied_one = 0x400;

  static int magnitude_bits(double magnitude) {
    if (std::isnan(magnitude)) return infinity_bits | implied_one / 2;
    if (magnitude >= 0x1p16) return infinity_bits;
    const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
    // The mantissa's implicit leading bit, and any carry out of the rounding, add to the exponent field.
    return (exponent + 14) * implied_one +
           static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  }

  std::uint16_t bits_;
};

}  // namespace clfit
