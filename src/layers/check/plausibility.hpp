// Whether bytes look like the numbers that they are declared to be.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "clfit/element_type.hpp"

namespace clfit::layer {

struct Misfit {
  TypeKind looks_like = TypeKind::opaque;
  std::string as_declared;  ///< One of the values, as the kernel sees it.
  std::string as_meant;     ///< And as the host probably meant it.
};

/// How the size of a buffer compares with what the kernel reads of it.
enum class SizeHint { none, twice, half };

/// For one value. Bits that could well be meant pass: 1 << 30 is also 2.0f.
std::optional<Misfit> judge_value(TypeKind kind, std::span<const std::byte> bytes);

/// For values of `kind` that start every `stride_bytes`. Nearly all of those that are not zero must misfit.
std::optional<Misfit> judge_values(TypeKind kind, std::span<const std::byte> bytes, std::size_t stride_bytes,
                                   SizeHint hint = SizeHint::none);

/// Whether the bytes look like records of `stride_bytes`, and clearly not like records of
/// `rather_than_bytes`.
bool repeats_every(std::span<const std::byte> bytes, std::size_t stride_bytes, std::size_t rather_than_bytes);

}  // namespace clfit::layer
