// The checks that every untyped array from a caller passes first.
#pragma once

#include <string_view>

#include "clfit/array_view.hpp"
#include "clfit/detail/storage.hpp"

namespace clfit {

/// Refuses a type that has no size, or whose size contradicts its numbers or its fields.
void require_valid_type(const ElementType& type, std::string_view name);

/// Refuses an invalid type, a shape that no memory could hold, and a null pointer.
void require_valid_view(const ConstArrayView& array, std::string_view name);

/// The array must be written only if the caller gave it as an ArrayView.
inline detail::Storage storage_of_view(const ConstArrayView& array) {
  return {.host = static_cast<std::byte*>(const_cast<void*>(array.data)),
          .size_bytes = array.size_bytes(),
          .owner = array.owner};
}

}  // namespace clfit
