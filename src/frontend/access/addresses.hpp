// The addresses that a value may hold, and what arithmetic leaves of an address.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "frontend/tree/tree.hpp"

namespace clfit::frontend::points_to {

/// Indices of objects, in ascending order.
using Objects = std::vector<std::size_t>;

/// The objects whose addresses a value may hold. An lvalue's `pointers` are the objects that it may lie in.
struct Value {
  Objects pointers;
  Objects numbers;  ///< It holds these addresses as numbers.
};

/// These return whether `to` grew.
bool add(Objects& to, const Objects& more);
bool add(Value& to, const Value& more);

bool holds_pointer(const tree::Type& type);
bool is_zero(const tree::Node& number);
/// Whether the number is a pointer that was just cast.
bool is_address(const tree::Node& number);

enum class MaskResult : std::uint8_t {
  low_bits,  ///< They are the same wherever the array lies, as in `address % 64`.
  address,   ///< It is still in the same array, as in `address & ~15`.
  other,
};

/// What an operation between an address and `mask` gives.
MaskResult result_of_mask(tree::Operator op, const tree::Node& mask);

}  // namespace clfit::frontend::points_to
