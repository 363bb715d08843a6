#include "accel/board/rtl/float_cores/float_core.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace clfit::accel {
namespace {

constexpr std::uint64_t low_bits(int count) { return count == 0 ? 0 : ~std::uint64_t{0} >> (64 - count); }

/// The fields of a float of some format. Subnormal numbers are zeros of their sign, going in and coming out.
class FloatLayout {
 public:
  explicit FloatLayout(NumberFormat format)
      : sign_position_(format.bits - 1),
        stored_bits_(format.fraction_bits - 1),
        top_exponent_(static_cast<int>(low_bits(format.bits - format.fraction_bits))) {}

  [[nodiscard]] double value_of(std::uint64_t bits) const {
    const int exponent = static_cast<int>(bits >> stored_bits_ & low_bits(sign_position_ - stored_bits_));
    const std::uint64_t wide_exponent =
        exponent == top_exponent_ ? 2047 : exponent - top_exponent_ / 2 + 1023;
    const std::uint64_t magnitude = wide_exponent << 52 | (bits & low_bits(stored_bits_))
                                                              << (52 - stored_bits_);
    return std::bit_cast<double>((bits >> sign_position_) << 63 | (exponent == 0 ? 0 : magnitude));
  }

  [[nodiscard]] std::uint64_t rounded(double value) const {
    if (std::isnan(value)) return infinity() | std::uint64_t{1} << (stored_bits_ - 1);
    if (std::isinf(value)) return sign(value < 0) | infinity();
    if (!std::isnormal(value)) return sign(std::signbit(value));
    const auto bits = std::bit_cast<std::uint64_t>(std::abs(value));
    return rounded(value < 0, (bits & low_bits(52)) | std::uint64_t{1} << 52,
                   static_cast<int>(bits >> 52) - 1075);
  }

  /// Rounds magnitude * 2^scale to the nearest, with ties to even. Underflow is judged after that.
  [[nodiscard]] std::uint64_t rounded(bool is_negative, std::uint64_t magnitude, int scale) const {
    if (magnitude == 0) return sign(is_negative);
    const int zeros = std::countl_zero(magnitude);
    std::uint64_t kept = magnitude << zeros >> (63 - stored_bits_);
    const std::uint64_t dropped = magnitude << zeros << (stored_bits_ + 1);
    if ((dropped | (kept & 1)) > std::uint64_t{1} << 63) ++kept;
    const int carry = static_cast<int>(kept >> (stored_bits_ + 1));
    const int exponent = scale + 63 - zeros + carry + top_exponent_ / 2;
    if (exponent <= 0) return sign(is_negative);
    if (exponent >= top_exponent_) return sign(is_negative) | infinity();
    return sign(is_negative) | static_cast<std::uint64_t>(exponent) << stored_bits_ |
           (kept & low_bits(stored_bits_));
  }

 private:
  [[nodiscard]] std::uint64_t sign(bool is_negative) const {
    return is_negative ? std::uint64_t{1} << sign_position_ : 0;
  }
  [[nodiscard]] std::uint64_t infinity() const {
    return static_cast<std::uint64_t>(top_exponent_) << stored_bits_;
  }

  int sign_position_;
  int stored_bits_;
  int top_exponent_;
};

/// The processor rounds more coarsely below the smallest normal double, and so may reach it where the core
/// underflows. `scaled` computes the result times its argument.
template <class Function>
double with_core_underflow(Function scaled) {
  constexpr double smallest = std::numeric_limits<double>::min();
  const double result = scaled(1.0);
  return std::abs(result) == smallest && std::abs(scaled(2.0)) < 2 * smallest ? std::copysign(0.0, result)
                                                                              : result;
}

/// An inexact sum gets an odd last bit, so that rounding it again to a narrower format is like rounding once.
double sum_rounded_to_odd(double first, double second) {
  const double sum = first + second;
  const double second_part = sum - first;
  const double error = (first - (sum - second_part)) + (second - second_part);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<std::uint64_t>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, error * std::numeric_limits<double>::infinity());
}

std::uint64_t comparison_result(int comparison, double a, double b) {
  const bool is_unordered = std::isunordered(a, b);
  if (comparison == condition_code_comparison) return is_unordered ? 8 : a > b ? 4 : a < b ? 2 : 1;
  const std::array answers{is_unordered, (a < b), a == b, a <= b, (a > b), a != b, a >= b};
  return answers.at(comparison) ? 1 : 0;
}

/// It rounds to the nearest, unlike a cast in C, and saturates. A NaN becomes the most negative number.
std::uint64_t saturated_fixed_point(double value, NumberFormat format) {
  const double whole = std::nearbyint(std::ldexp(value, format.fraction_bits));
  const double limit = std::ldexp(1.0, format.bits - 1);
  if (whole >= limit) return low_bits(format.bits - 1);
  return whole > -limit ? static_cast<std::int64_t>(whole) : ~low_bits(format.bits - 1);
}

/// A double has more than twice the digits of a float, so the basic operations come out right though they are
/// rounded twice.
double arithmetic_result(FloatOperation operation, bool is_double, int code, double a, double b, double c) {
  const double sign = (code & subtract_code) != 0 ? -1 : 1;
  switch (operation) {
    case FloatOperation::add:
      return a + sign * b;
    case FloatOperation::multiply:
      return with_core_underflow([&](double scale) { return scale * a * b; });
    case FloatOperation::divide:
      return with_core_underflow([&](double scale) { return scale * a / b; });
    case FloatOperation::square_root:
      return std::sqrt(a);
    case FloatOperation::multiply_add:
      if (!is_double) return sum_rounded_to_odd(a * b, sign * c);
      return with_core_underflow([&](double scale) { return std::fma(scale * a, b, scale * sign * c); });
    case FloatOperation::reciprocal:
      return 1 / a;
    case FloatOperation::reciprocal_square_root:
      return static_cast<double>(1 / std::sqrt(static_cast<long double>(a)));
    case FloatOperation::exponential:
      return std::exp(a);
    case FloatOperation::logarithm:
      return std::log(a);
    default:
      return a;
  }
}

}  // namespace

int FloatCore::operand_count() const {
  using enum FloatOperation;
  if (operation == multiply_add) return 3;
  return operation == add || operation == multiply || operation == divide || operation == compare ? 2 : 1;
}

bool FloatCore::is_correctly_rounded() const {
  using enum FloatOperation;
  if (operation == reciprocal || operation == reciprocal_square_root) return operand.bits == 16;
  return operation != exponential && operation != logarithm;
}

std::uint64_t float_core_result(int operation, int operand_bits, int operand_fraction_bits, int result_bits,
                                int result_fraction_bits, int code, std::uint64_t a, std::uint64_t b,
                                std::uint64_t c) {
  const auto kind = static_cast<FloatOperation>(operation);
  const NumberFormat result{result_bits, result_fraction_bits};
  if (kind == FloatOperation::signed_to_float || kind == FloatOperation::unsigned_to_float) {
    const bool is_negative = kind == FloatOperation::signed_to_float && (a >> (operand_bits - 1) & 1) != 0;
    return FloatLayout(result).rounded(is_negative, (is_negative ? 0 - a : a) & low_bits(operand_bits),
                                       -operand_fraction_bits);
  }
  const FloatLayout operand({operand_bits, operand_fraction_bits});
  if (kind == FloatOperation::float_to_signed) return saturated_fixed_point(operand.value_of(a), result);
  if (kind == FloatOperation::compare)
    return comparison_result(code >> 3 & 7, operand.value_of(a), operand.value_of(b));
  return FloatLayout(result).rounded(arithmetic_result(kind, operand_bits == 64, code, operand.value_of(a),
                                                       operand.value_of(b), operand.value_of(c)));
}

}  // namespace clfit::accel
