// Integer arithmetic as OpenCL C does it. A value is held in 64 bits, extended as its type's sign says.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "frontend/builtins.hpp"
#include "frontend/tree/tree.hpp"

namespace clfit::integers {

/// Whether it is a single integer or bool.
inline bool is_integral(const tree::Type& type) {
  return (type.kind == tree::Type::Kind::integer || type.kind == tree::Type::Kind::boolean) &&
         type.size_bytes <= 8;
}

inline bool is_integer_vector(const tree::Type& type) {
  return type.kind == tree::Type::Kind::vector && is_integral(*type.element);
}

constexpr bool is_comparison(tree::Operator op) {
  return op >= tree::Operator::less && op <= tree::Operator::not_equal;
}

/// Converts `value` to an integral type.
inline std::int64_t converted(std::int64_t value, const tree::Type& type) {
  if (type.kind == tree::Type::Kind::boolean) return value != 0 ? 1 : 0;
  const std::uint64_t spare_bits = (64 - 8 * type.size_bytes) % 64;
  const std::uint64_t raised = static_cast<std::uint64_t>(value) << spare_bits;
  return type.is_signed ? static_cast<std::int64_t>(raised) >> spare_bits
                        : static_cast<std::int64_t>(raised >> spare_bits);
}

/// The top bit is what makes a lane true.
inline bool has_top_bit(std::int64_t value, const tree::Type& type) {
  return (static_cast<std::uint64_t>(value) >> (8 * type.size_bytes - 1) & 1U) != 0;
}

/// Works out `left op right` in an integral type. A unary operator ignores `right`, and true is 1. Returns
/// nothing where the result is unspecified, as for a division by zero.
[[gnu::always_inline]] inline std::optional<std::int64_t> calculate(tree::Operator op, std::int64_t left,
                                                                    std::int64_t right,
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

/// Works out a call of an integer function or of a conversion, on scalars or in one lane. Arguments that it
/// lacks are 0. Returns nothing for other functions, and where the result may depend on the device.
std::optional<std::int64_t> calculate_call(frontend::Builtin builtin,
                                           const std::array<std::int64_t, 3>& arguments,
                                           const tree::Type& first_type, const tree::Type& result_type);

}  // namespace clfit::integers
