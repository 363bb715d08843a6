#include "launch/untyped/array_views.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"

namespace clfit::launch {
namespace {

bool holds_its_parts(const ElementType& type) {
  if (type.kind <= TypeKind::boolean && type.size_bytes != numeric_type(type.kind, type.lanes).size_bytes)
    return false;
  return std::ranges::all_of(type.fields, [&](const Field& field) {
    const std::uint64_t field_bytes =
        saturating_multiply(element_count_of(field.shape), field.type.size_bytes);
    return saturating_add(field.offset_bytes, field_bytes) <= type.size_bytes && holds_its_parts(field.type);
  });
}

}  // namespace

void check_element_type(const ElementType& type, const std::string& what) {
  if (type.size_bytes > 0 && holds_its_parts(type)) return;
  refuse(FindingId::usage,
         fmt::format("{} has an element type of {} bytes, which is not the size of its numbers or fields.",
                     what, type.size_bytes),
         "make a number's type with numeric_type(), and give a struct a size that holds all its fields.");
}

void check_array_view(const ConstArrayView& view, const std::string& what) {
  check_element_type(view.type, what);
  if (saturating_multiply(view.element_count(), view.type.size_bytes) >> 62U != 0) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} has the shape {}, which no memory can hold.", what, format_shape(view.shape)),
           "check for a negative number that became a size.");
  }
  if (view.data == nullptr && view.size_bytes() > 0) {
    refuse(
        FindingId::usage,
        fmt::format("{} has the shape {}, but a null pointer for its data.", what, format_shape(view.shape)),
        "point the view at its elements.");
  }
  if (view.layout == Layout::column_major &&
      std::ranges::count_if(view.shape, [](std::size_t extent) { return extent > 1; }) > 1) {
    refuse(FindingId::shape_mismatch,
           fmt::format("{} is in column-major order, and windows count in row-major order.", what),
           "convert it with in_row_major(), or view it as row-major with its shape reversed.");
  }
}

detail::Storage storage_of_view(const ConstArrayView& view) {
  // A const view compiles only as an input, which is never written.
  return {.host = static_cast<std::byte*>(const_cast<void*>(view.data)),
          .size_bytes = view.size_bytes(),
          .owner = view.owner};
}

}  // namespace clfit::launch
