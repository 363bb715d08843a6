// Changing an array's element type or layout.
#pragma once

#include <string_view>

#include "clfit/files.hpp"
#include "io/file/error.hpp"

namespace clfit::io {

/// The fix for a whole number that Rounding::strict refuses.
inline Fix accept_rounding_fix() {
  return {"if it may be rounded, save it as a floating-point number, or use {} where it is offered.",
          {{Option::rounding}}};
}

/// A floating-point kind holds every whole number up to this one.
constexpr double exact_whole_limit(TypeKind kind) {
  return kind == TypeKind::f16 ? 0x1p11 : kind == TypeKind::f32 ? 0x1p24 : 0x1p53;
}

/// Refuses a type that has no size, and one in which a number's size contradicts its kind and lanes.
void require_known_size(const Place& place, const ElementType& type);

/// Does the work of clfit::converted(), for a view that is known to be valid.
ConstArrayView convert_kind(const ConstArrayView& array, TypeKind kind, std::string_view name = "the array",
                            Rounding rounding = Rounding::strict);

/// Does the work of clfit::in_row_major(), for a view that is known to be valid.
ConstArrayView convert_to_row_major(const ConstArrayView& array);

}  // namespace clfit::io
