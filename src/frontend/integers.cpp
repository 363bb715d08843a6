#include "frontend/integers.hpp"

#include <array>
#include <charconv>

#include "base/text.hpp"

namespace clfit::frontend {
namespace {

std::optional<Integer> character_literal(std::string_view inside) {
  if (inside.size() == 1) return Integer{converted(static_cast<unsigned char>(inside[0]), TypeKind::i8)};
  if (inside.size() < 2 || inside[0] != '\\') return std::nullopt;
  constexpr std::string_view letters = "abfnrtv\\'\"?";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\'\"?";
  if (const std::size_t at = letters.find(inside[1]); at != std::string_view::npos) {
    return Integer{static_cast<unsigned char>(meanings[at])};
  }
  const bool hex = inside[1] == 'x';
  std::int64_t value = 0;
  std::from_chars(inside.data() + (hex ? 2 : 1), inside.data() + inside.size(), value, hex ? 16 : 8);
  return Integer{converted(value, TypeKind::i8)};
}

}  // namespace

const BinaryOperator* find_binary_operator(std::string_view spelling) {
  using enum Operator;
  static constexpr auto table = std::to_array<BinaryOperator>({{"*", multiply, 10},
                                                               {"/", divide, 10},
                                                               {"%", remainder, 10},
                                                               {"+", add, 9},
                                                               {"-", subtract, 9},
                                                               {"<<", shift_left, 8},
                                                               {">>", shift_right, 8},
                                                               {"<", less, 7},
                                                               {">", greater, 7},
                                                               {"<=", less_equal, 7},
                                                               {">=", greater_equal, 7},
                                                               {"==", equal, 6},
                                                               {"!=", not_equal, 6},
                                                               {"&", bit_and, 5},
                                                               {"^", bit_xor, 4},
                                                               {"|", bit_or, 3},
                                                               {"&&", logical_and, 2},
                                                               {"||", logical_or, 1}});
  for (const BinaryOperator& entry : table) {
    if (entry.spelling == spelling) return &entry;
  }
  return nullptr;
}

std::optional<Integer> integer_literal(const Token& token) {
  if (token.kind == Token::Kind::character)
    return character_literal(token.text.substr(1, token.text.size() - 2));
  if (token.kind != Token::Kind::number) return std::nullopt;
  const std::string text = lower_case(token.text);
  const int base = text.starts_with("0x") ? 16 : text.starts_with("0b") ? 2 : text[0] == '0' ? 8 : 10;
  std::uint64_t bits = 0;
  const auto [rest, status] =
      std::from_chars(text.data() + (base == 16 || base == 2 ? 2 : 0), text.data() + text.size(), bits, base);
  const std::string_view suffix = rest;
  if (status != std::errc{} || suffix.find_first_not_of("ul") != std::string_view::npos) return std::nullopt;
  const bool is_unsigned = suffix.find('u') != std::string_view::npos;
  const auto value = static_cast<std::int64_t>(bits);
  if (suffix.find('l') == std::string_view::npos && bits <= UINT32_MAX) {
    if (!is_unsigned && bits <= INT32_MAX) return Integer{value, TypeKind::i32};
    if (is_unsigned || base != 10) return Integer{value, TypeKind::u32};
  }
  return Integer{value, is_unsigned || value < 0 ? TypeKind::u64 : TypeKind::i64};
}

std::optional<std::int64_t> calculate(Operator op, std::int64_t left, std::int64_t right, TypeKind kind) {
  left = converted(left, kind);
  right = converted(right, kind);
  const auto a = static_cast<std::uint64_t>(left);
  const auto b = static_cast<std::uint64_t>(right);
  const bool by_bits = kind == TypeKind::u64;
  const auto result = [kind](std::uint64_t bits) { return converted(static_cast<std::int64_t>(bits), kind); };
  const std::uint64_t shift = b & (kind >= TypeKind::i64 ? 63U : 31U);
  switch (op) {
    case Operator::multiply:
      return result(a * b);
    case Operator::divide:
      if (b == 0) return std::nullopt;
      return by_bits ? result(a / b) : right == -1 ? result(0 - a) : left / right;
    case Operator::remainder:
      if (b == 0) return std::nullopt;
      return by_bits ? result(a % b) : right == -1 ? 0 : left % right;
    case Operator::add:
      return result(a + b);
    case Operator::subtract:
      return result(a - b);
    case Operator::shift_left:
      return result(a << shift);
    case Operator::shift_right:
      return by_bits ? result(a >> shift) : left >> shift;
    case Operator::bit_and:
      return result(a & b);
    case Operator::bit_xor:
      return result(a ^ b);
    case Operator::bit_or:
      return result(a | b);
    case Operator::less:
      return by_bits ? a < b : left < right;
    case Operator::greater:
      return by_bits ? a > b : left > right;
    case Operator::less_equal:
      return by_bits ? a <= b : left <= right;
    case Operator::greater_equal:
      return by_bits ? a >= b : left >= right;
    case Operator::equal:
      return a == b;
    case Operator::not_equal:
      return a != b;
    case Operator::logical_and:
      return a != 0 && b != 0;
    case Operator::logical_or:
      return a != 0 || b != 0;
  }
  return std::nullopt;
}

bool has_top_bit(std::int64_t value, TypeKind kind) {
  return is_integer(kind) && (static_cast<std::uint64_t>(value) >> (8 * scalar_bytes(kind) - 1) & 1U) != 0;
}

std::optional<std::int64_t> calculate_lane(Operator op, std::int64_t left, std::int64_t right,
                                           TypeKind kind) {
  if (op == Operator::shift_left || op == Operator::shift_right)
    right &= static_cast<std::int64_t>(8 * scalar_bytes(kind) - 1);
  const bool is_least = converted(left, kind) != 0 && calculate(Operator::add, left, left, kind) == 0;
  if ((op == Operator::divide || op == Operator::remainder) && is_signed_integer(kind) && is_least &&
      converted(right, kind) == -1) {
    return std::nullopt;
  }
  const std::optional<std::int64_t> result = calculate(op, left, right, kind);
  return result && op >= Operator::less ? -*result : result;
}

std::optional<std::int64_t> calculate_call(Builtin builtin, const std::array<std::int64_t, 3>& arguments,
                                           TypeKind first_kind, TypeKind kind) {
  const auto [a, b, c] = arguments;
  const auto less = [kind](std::int64_t left, std::int64_t right) {
    return calculate(Operator::less, left, right, kind) == 1;
  };
  const auto fits_24_bits = [kind](std::int64_t value) {
    return converted(value, kind) > -(1 << 23) && converted(value, kind) < (1 << 23);
  };
  switch (builtin) {
    case Builtin::min:
      return converted(less(a, b) ? a : b, kind);
    case Builtin::max:
      return converted(less(a, b) ? b : a, kind);
    case Builtin::clamp:
      if (less(c, b)) return std::nullopt;
      return converted(less(a, b) ? b : less(c, a) ? c : a, kind);
    case Builtin::abs:
      return a < 0 && is_signed_integer(first_kind) ? calculate(Operator::subtract, 0, a, kind)
                                                    : converted(a, kind);
    case Builtin::mul24:
    case Builtin::mad24:
      if (!fits_24_bits(a) || !fits_24_bits(b)) return std::nullopt;
      return calculate(Operator::add, converted(a, kind) * converted(b, kind), c, kind);
    case Builtin::convert:
    case Builtin::as_type:
      // Only a value that both types hold is the same with saturation and without.
      if (converted(a, kind) == a && (a >= 0 || (is_signed_integer(first_kind) && is_signed_integer(kind))))
        return a;
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

}  // namespace clfit::frontend
