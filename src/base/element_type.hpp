// What each kind of element is, and how large.
#pragma once

#include <cstddef>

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

/// Returns the bytes of one lane, or zero for pointers, records and opaque types.
std::size_t scalar_bytes(TypeKind kind);

/// Returns the number of elements in an array field, or 1 for any other field.
std::size_t element_count_of(const Field& field);
std::size_t size_bytes_of(const Field& field);

}  // namespace clfit
