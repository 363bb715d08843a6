// Changing an array's type or order.
#pragma once

#include <string_view>

#include "io/array.hpp"

namespace clfit::io {

/// How far a number may change when it becomes a floating-point value of some type.
enum class Rounding {
  /// Fractions are rounded. A whole number that would change is refused, as is a non-zero that would become
  /// zero.
  strict,
  /// The user chose the precision, so whole numbers are rounded too. A non-zero may become zero if it is
  /// smaller than the rounding error of the array's largest value.
  requested,
};

/// The fix for a whole number that Rounding::strict refuses.
inline constexpr std::string_view accept_rounding_fix =
    "if it may be rounded, save it as a floating-point number, or give spmv or gemm a --precision.";

/// A floating-point kind holds every whole number up to this one.
constexpr double exact_whole_limit(TypeKind kind) {
  return kind == TypeKind::f16 ? 0x1p11 : kind == TypeKind::f32 ? 0x1p24 : 0x1p53;
}

/// The array as numbers or bools of another kind, in the same order; itself if it has that kind already.
/// Refuses complex to anything else, a finite value that overflows, a fraction or NaN as an integer, and what
/// `rounding` does not allow. `name` is the array's file or role, for the refusal.
Array converted(const Array& array, TypeKind kind, std::string_view name = "the array",
                Rounding rounding = Rounding::strict);

/// The array with its last axis contiguous; no copy if it is so already.
Array in_c_order(const Array& array);

}  // namespace clfit::io
