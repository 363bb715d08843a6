// What each kind of element is, and how large.
#pragma once

#include <cstddef>
#include <cstdint>

#include "clfit/element_type.hpp"

namespace clfit {

constexpr bool is_integer(TypeKind kind) { return kind <= TypeKind::u64; }
constexpr bool is_signed_integer(TypeKind kind) {
  return kind == TypeKind::i8 || kind == TypeKind::i16 || kind == TypeKind::i32 || kind == TypeKind::i64;
}
constexpr bool is_real(TypeKind kind) { return kind >= TypeKind::f16 && kind <= TypeKind::f64; }
constexpr bool is_complex(TypeKind kind) { return kind == TypeKind::c64 || kind == TypeKind::c128; }
constexpr bool is_number(TypeKind kind) { return kind <= TypeKind::c128; }

/// Returns the kind of a complex number's two parts, and any other kind as it is.
constexpr TypeKind part_kind(TypeKind kind) {
  return kind == TypeKind::c64 ? TypeKind::f32 : kind == TypeKind::c128 ? TypeKind::f64 : kind;
}

/// Returns the unsigned integer of a signed one's size, and any other kind as it is.
constexpr TypeKind unsigned_kind(TypeKind kind) {
  return is_signed_integer(kind) ? static_cast<TypeKind>(static_cast<int>(kind) + 1) : kind;
}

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

/// Returns the bytes of one lane, or zero for pointers, records and opaque types.
std::size_t scalar_bytes(TypeKind kind);

/// Returns the number of elements in an array field, or 1 for any other field.
std::size_t element_count_of(const Field& field);
std::size_t size_bytes_of(const Field& field);

}  // namespace clfit
