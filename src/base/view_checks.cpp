#include "base/view_checks.hpp"

#include <fmt/format.h>

#include "base/arithmetic.hpp"
#include "base/element_type.hpp"
#include "base/error.hpp"

namespace clfit {
namespace {

[[noreturn]] void refuse_type(const ElementType& type, std::string_view name, std::string_view fault) {
  refuse(FindingId::wrong_element_type,
         fmt::format("{} has a type of {} bytes, {}.", name, type.size_bytes, fault),
         "make a number's type with numeric_type(), and give a struct a size that holds all its fields.");
}

void require_room_for_parts(const ElementType& type, std::string_view name) {
  if (type.kind <= TypeKind::boolean && type.size_bytes != numeric_type(type.kind, type.lanes).size_bytes)
    refuse_type(type, name, "which is not the size of its numbers");
  for (const Field& field : type.fields) {
    const std::uint64_t field_bytes = saturating_multiply(element_count_of(field), field.type.size_bytes);
    if (saturating_add(field.offset_bytes, field_bytes) > type.size_bytes)
      refuse_type(type, name, "whose fields pass its end");
    require_room_for_parts(field.type, fmt::format("field {} of {}", field.name, name));
  }
}

}  // namespace

void require_valid_type(const ElementType& type, std::string_view name) {
  if (type.size_bytes == 0) refuse_type(type, name, "which holds nothing");
  require_room_for_parts(type, name);
}

void require_valid_view(const ConstArrayView& array, std::string_view name) {
  require_valid_type(array.type, name);
  if (saturating_multiply(array.element_count(), array.type.size_bytes) >> 62U != 0) {
    refuse(FindingId::size_too_large,
           fmt::format("{} has the shape {}, which no memory can hold.", name, format_shape(array.shape)),
           "check for a negative number that became a size.");
  }
  if (array.data == nullptr && array.element_count() > 0) {
    refuse(
        FindingId::usage,
        fmt::format("{} has the shape {}, but a null pointer for its data.", name, format_shape(array.shape)),
        "point the view at its elements.");
  }
}

}  // namespace clfit
