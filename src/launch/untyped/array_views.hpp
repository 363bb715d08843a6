// Checks on arrays and values whose type the caller describes at run time.
#pragma once

#include <string>

#include "clfit/array_view.hpp"
#include "clfit/views.hpp"

namespace clfit::launch {

/// Refuses a type without a size, or whose size does not hold its numbers or fields. `what` names its owner.
void check_element_type(const ElementType& type, const std::string& what);

/// Refuses a view with such a type, without memory, of an impossible size or in column-major order.
void check_array_view(const ConstArrayView& view, const std::string& what);

/// The result shares the view's owner.
detail::Storage storage_of_view(const ConstArrayView& view);

}  // namespace clfit::launch
