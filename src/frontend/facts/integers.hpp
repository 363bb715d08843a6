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
std::optional<std::int64_t> calculate(tree::Operator op, std::int64_t left, std::int64_t right,
                                      const tree::Type& type);

/// Works out a call of an integer function or of a conversion, on scalars or in one lane. Arguments that it
/// lacks are 0. Returns nothing for other functions, and where the result may depend on the device.
std::optional<std::int64_t> calculate_call(frontend::Builtin builtin,
                                           const std::array<std::int64_t, 3>& arguments,
                                           const tree::Type& first_type, const tree::Type& result_type);

}  // namespace clfit::integers
