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

/// Calls `visit` with a zero of the kind's C++ type, if the kind is an integer, f32 or f64. Returns whether
/// it did.
template <class Visitor>
bool with_scalar_type(TypeKind kind, Visitor&& visit) {
  const auto try_type = [&](TypeKind candidate, auto zero) {
    return candidate == kind && (visit(zero), true);
  };
  return try_type(TypeKind::i8, std::int8_t{}) || try_type(TypeKind::u8, std::uint8_t{}) ||
         try_type(TypeKind::i16, std::int16_t{}) || try_type(TypeKind::u16, std::uint16_t{}) ||
         try_type(TypeKind::i32, std::int32_t{}) || try_type(TypeKind::u32, std::uint32_t{}) ||
         try_type(TypeKind::i64, std::int64_t{}) || try_type(TypeKind::u64, std::uint64_t{}) ||
         try_type(TypeKind::f32, float{}) || try_type(TypeKind::f64, double{});
}

/// Whether the type is a single integer, f32, f64 or bool.
bool is_plain_number(const ElementType& type);

/// `kind` must be that of a type that passes is_plain_number().
Number load_number(TypeKind kind, const std::byte* bytes);

/// The bytes of `number` as `kind`. A double is rounded, but never to zero or to infinity, and an integer is
/// not. A number that the kind cannot hold is refused as the value of `what`.
std::vector<std::byte> number_as(TypeKind kind, const Number& number, const std::string& what);

/// Fills `to` with copies of `element`; the last may be cut short.
void repeat_bytes(std::span<const std::byte> element, std::span<std::byte> to);

// These two merge the copies of an output that a kernel accumulates into. Integer sums wrap around, as
// atomics do.
void fill_with_identity(Merge operation, TypeKind kind, std::span<std::byte> array);
void fold(Merge operation, TypeKind kind, const std::byte* other, std::span<std::byte> array);

}  // namespace clfit::launch
