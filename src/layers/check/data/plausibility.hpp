// Whether bytes look like the numbers that they are declared to be.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "clfit/element_type.hpp"

namespace clfit::layer {

struct TypeMismatch {
  TypeKind looks_like = TypeKind::opaque;
  std::string as_declared;  ///< One of the values, as the kernel sees it.
  std::string as_meant;     ///< The same value, as the host probably meant it.
};

/// How the size of a buffer compares with what the kernel reads of it.
enum class SizeHint { none, twice, half };

/// Judges one value. Bits that could well be meant pass: 1 << 30 is also 2.0f.
std::optional<TypeMismatch> judge_value(TypeKind kind, std::span<const std::byte> bytes);

/// Judges values of `kind` that start every `stride_bytes`. It reports only if nearly all that are not zero
/// look wrong.
std::optional<TypeMismatch> judge_values(TypeKind kind, std::span<const std::byte> bytes,
                                         std::size_t stride_bytes, SizeHint hint = SizeHint::none);

/// Whether the bytes look like records of `stride_bytes`, and clearly not like records of
/// `rather_than_bytes`.
bool repeats_every(std::span<const std::byte> bytes, std::size_t stride_bytes, std::size_t rather_than_bytes);

}  // namespace clfit::layer
