#include "frontend/facts/integers.hpp"

namespace clfit::integers {

std::optional<std::int64_t> calculate(tree::Operator op, std::int64_t left, std::int64_t right,
                                      const tree::Type& type) {
  using enum tree::Operator;
  left = converted(left, type);
  right = converted(right, type);
  const auto a = static_cast<std::uint64_t>(left);
  const auto b = static_cast<std::uint64_t>(right);
  const bool is_signed = type.is_signed;
  const auto wrapped = [&](std::uint64_t bits) { return converted(static_cast<std::int64_t>(bits), type); };
  const std::uint64_t shift = b & (8 * type.size_bytes - 1);
  switch (op) {
    case add:
      return wrapped(a + b);
    case subtract:
      return wrapped(a - b);
    case multiply:
      return wrapped(a * b);
    case divide:
    case remainder:
      // The least number is the only one but zero that is its own negation.
      if (b == 0 || (is_signed && right == -1 && a != 0 && wrapped(0 - a) == left)) return std::nullopt;
      if (op == divide) return is_signed ? left / right : wrapped(a / b);
      return is_signed ? left % right : wrapped(a % b);
    case shift_left:
      return wrapped(a << shift);
    case shift_right:
      return is_signed ? left >> shift : wrapped(a >> shift);
    case bit_and:
      return wrapped(a & b);
    case bit_or:
      return wrapped(a | b);
    case bit_xor:
      return wrapped(a ^ b);
    case less:
      return is_signed ? left < right : a < b;
    case less_equal:
      return is_signed ? left <= right : a <= b;
    case greater:
      return is_signed ? left > right : a > b;
    case greater_equal:
      return is_signed ? left >= right : a >= b;
    case equal:
      return a == b;
    case not_equal:
      return a != b;
    case logical_and:
      return a != 0 && b != 0;
    case logical_or:
      return a != 0 || b != 0;
    case negate:
      return wrapped(0 - a);
    case bit_not:
      return wrapped(~a);
    case logical_not:
      return a == 0;
    default:
      return std::nullopt;
  }
}

std::optional<std::int64_t> calculate_call(frontend::Builtin builtin,
                                           const std::array<std::int64_t, 3>& arguments,
                                           const tree::Type& first_type, const tree::Type& result_type) {
  using enum frontend::Builtin;
  const auto [a, b, c] = arguments;
  const auto is_less = [&](std::int64_t left, std::int64_t right) {
    return calculate(tree::Operator::less, left, right, result_type) == 1;
  };
  const auto fits_24_bits = [](std::int64_t value) { return value > -(1 << 23) && value < (1 << 23); };
  switch (builtin) {
    case min:
      return is_less(a, b) ? a : b;
    case max:
      return is_less(a, b) ? b : a;
    case clamp:
      if (is_less(c, b)) return std::nullopt;
      return is_less(a, b) ? b : is_less(c, a) ? c : a;
    case abs:
      return a < 0 && first_type.is_signed ? calculate(tree::Operator::negate, a, 0, result_type) : a;
    case mul24:
    case mad24:
      if (!fits_24_bits(a) || !fits_24_bits(b)) return std::nullopt;
      return calculate(tree::Operator::add, a * b, c, result_type);
    case convert:
      // Only a value that both types hold is the same with saturation and without.
      if (converted(a, result_type) != a || (a < 0 && !(first_type.is_signed && result_type.is_signed)))
        return std::nullopt;
      return a;
    case as_type:
      if (first_type.size_bytes != result_type.size_bytes) return std::nullopt;
      return converted(a, result_type);
    default:
      return std::nullopt;
  }
}

}  // namespace clfit::integers
