// Integer arithmetic as OpenCL C does it, for #if, for constants and for tracing work-items.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/element_type.hpp"
#include "frontend/builtins.hpp"
#include "frontend/token.hpp"

namespace clfit::frontend {

/// Comparisons and logic come last: they yield an int.
enum class Operator : std::uint8_t {
  multiply,
  divide,
  remainder,
  add,
  subtract,
  shift_left,
  shift_right,
  bit_and,
  bit_xor,
  bit_or,
  less,
  greater,
  less_equal,
  greater_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
};

struct BinaryOperator {
  std::string_view spelling;
  Operator op;
  int precedence;  ///< From 1; higher binds tighter.
};

/// Null if `spelling` is not one.
const BinaryOperator* find_binary_operator(std::string_view spelling);

struct Integer {
  std::int64_t value = 0;  ///< The bits, for a u64.
  TypeKind kind = TypeKind::i32;
};

/// The value of an integer or character literal; nothing for any other token.
std::optional<Integer> integer_literal(const Token& token);

/// `value` converted to an integer kind or to bool.
constexpr std::int64_t converted(std::int64_t value, TypeKind kind) {
  switch (kind) {
    case TypeKind::i8:
      return ((value & 0xFF) ^ 0x80) - 0x80;
    case TypeKind::u8:
      return value & 0xFF;
    case TypeKind::i16:
      return static_cast<std::int16_t>(value);
    case TypeKind::u16:
      return value & 0xFFFF;
    case TypeKind::i32:
      return static_cast<std::int32_t>(value);
    case TypeKind::u32:
      return value & 0xFFFFFFFF;
    case TypeKind::boolean:
      return value != 0 ? 1 : 0;
    default:
      return value;
  }
}

/// The kind in which `op` works on two integers.
constexpr TypeKind working_kind(Operator op, TypeKind left, TypeKind right) {
  const auto promoted = [](TypeKind kind) {
    return kind < TypeKind::i32 || !is_integer(kind) ? TypeKind::i32 : kind;
  };
  if (op == Operator::shift_left || op == Operator::shift_right) return promoted(left);
  return promoted(left) > promoted(right) ? promoted(left) : promoted(right);
}

/// `left op right`, worked in `kind`. Nothing for a division by zero.
std::optional<std::int64_t> calculate(Operator op, std::int64_t left, std::int64_t right, TypeKind kind);

/// `left op right` in one lane of vectors of `kind`: nothing is promoted, and true is -1. Nothing where the
/// result is unspecified.
std::optional<std::int64_t> calculate_lane(Operator op, std::int64_t left, std::int64_t right, TypeKind kind);

/// A call of an integer function or of a conversion that yields `kind`, on scalars or in one lane. Arguments
/// that it lacks are 0. Nothing for other functions, and where the result may depend on the device.
std::optional<std::int64_t> calculate_call(Builtin builtin, const std::array<std::int64_t, 3>& arguments,
                                           TypeKind first_kind, TypeKind kind);

/// This is what makes a lane true.
bool has_top_bit(std::int64_t value, TypeKind kind);

}  // namespace clfit::frontend
