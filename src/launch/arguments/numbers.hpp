// Numbers as the bytes of a kernel's scalar types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "clfit/argument.hpp"

namespace clfit::launch {

using Number = std::variant<std::int64_t, std::uint64_t, double>;

/// Whether the type is a single integer, f32, f64 or bool.
bool is_plain_number(const ElementType& type);

/// `kind` must be that of a type that passes is_plain_number().
Number load_number(TypeKind kind, const std::byte* bytes);

/// The bytes of `number` as `kind`. A double is rounded, but never to zero or to infinity, and an integer is
/// not. A number that the kind cannot hold is refused as the value of `what`.
std::vector<std::byte> number_as(TypeKind kind, const Number& number, const std::string& what);

// These two merge the copies of an output that a kernel accumulates into. Integer sums wrap around, as
// atomics do.
void fill_with_identity(Merge operation, TypeKind kind, std::span<std::byte> array);
void fold(Merge operation, TypeKind kind, const std::byte* other, std::span<std::byte> array);

}  // namespace clfit::launch
