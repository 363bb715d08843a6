// The check that every untyped array from a caller passes first.
#pragma once

#include <string_view>

#include "clfit/array_view.hpp"

namespace clfit {

/// Refuses an element type of unknown size, a shape that no memory could hold, and a null pointer.
void require_valid_view(const ConstArrayView& array, std::string_view name);

}  // namespace clfit
