// An entry of a sparse matrix, and its mirror image under a symmetry.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "clfit/element_type.hpp"

namespace clfit::io {

/// `Value` is double, Complex, std::int64_t or std::uint64_t. Indices count from zero.
template <class Value>
struct Entry {
  std::uint64_t row;
  std::uint64_t column;
  Value value;
};

using Complex = std::complex<double>;

template <class Value>
inline constexpr TypeKind value_kind = std::is_same_v<Value, Complex>  ? TypeKind::c128
                                       : std::is_same_v<Value, double> ? TypeKind::f64
                                       : std::is_signed_v<Value>       ? TypeKind::i64
                                                                       : TypeKind::u64;

enum class Symmetry { general, symmetric, skew_symmetric, hermitian };

/// The value at (j, i), given that at (i, j).
template <class Value>
Value mirrored(Value value, Symmetry symmetry) {
  if constexpr (std::is_same_v<Value, Complex>) {
    if (symmetry == Symmetry::hermitian) return std::conj(value);
  }
  return symmetry == Symmetry::skew_symmetric ? -value : value;
}

}  // namespace clfit::io
