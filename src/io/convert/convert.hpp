// Changing an array's element type or layout.
#pragma once

#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "base/half.hpp"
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

/// Whether Rounding::strict accepts `rounded`, the nearest floating-point value, in place of `value`.
template <class Wide>
bool is_faithful(Wide value, double rounded) {
  if constexpr (std::is_floating_point_v<Wide>) {
    return (rounded != 0 && !std::isinf(rounded)) || rounded == value;
  } else {
    // The largest integer rounds up to a power of two that its own type cannot hold.
    return std::abs(rounded) <= 0x1p64 && rounded < static_cast<double>(std::numeric_limits<Wide>::max()) &&
           static_cast<Wide>(rounded) == value;
  }
}

/// Stores `value`, or the nearest floating-point value. Returns whether the target holds it.
template <class Wide, class Target>
bool narrow(Wide value, Target& target) {
  if constexpr (std::is_same_v<Target, Half>) {
    target = Half(static_cast<double>(value));
    return is_faithful(value, static_cast<double>(target));
  } else if constexpr (std::is_floating_point_v<Target>) {
    target = static_cast<Target>(value);
    return is_faithful(value, target);
  } else if constexpr (std::is_floating_point_v<Wide>) {
    using Limits = std::numeric_limits<Target>;
    if (!(value >= static_cast<double>(Limits::min()) && value < std::ldexp(1.0, Limits::digits)))
      return false;
    target = static_cast<Target>(value);
    return static_cast<double>(target) == value;
  } else {
    target = static_cast<Target>(value);
    return std::in_range<Target>(value);
  }
}

/// Does the work of clfit::converted(), for a view that is known to be valid.
ConstArrayView convert_kind(const ConstArrayView& array, TypeKind kind, std::string_view name = "the array",
                            Rounding rounding = Rounding::strict);

/// Does the work of clfit::in_row_major(), for a view that is known to be valid.
ConstArrayView convert_to_row_major(const ConstArrayView& array);

}  // namespace clfit::io
