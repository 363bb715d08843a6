// Changing an array's type or order.
#pragma once

#include <string_view>

#include "clfit/files.hpp"
#include "io/array.hpp"

namespace clfit::io {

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
