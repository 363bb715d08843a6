#include "frontend/facts/integers.hpp"

namespace clfit::integers {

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
