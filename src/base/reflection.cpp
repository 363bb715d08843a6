#include "clfit/detail/reflection.hpp"

#include <algorithm>
#include <memory>
#include <span>

#include "base/element_type.hpp"

namespace clfit::detail {
namespace {

/// Appends `field`, or lengthens the last field if it continues that, as the elements of a C array do.
void append_field(std::vector<Field>& fields, Field field) {
  if (!fields.empty() && is_number(field.type.kind) && field.shape.empty()) {
    Field& last = fields.back();
    if (last.type.kind == field.type.kind && last.type.lanes == field.type.lanes &&
        last.type.name == field.type.name && last.shape.size() <= 1 &&
        last.offset_bytes + size_bytes_of(last) == field.offset_bytes) {
      last.shape = {element_count_of(last) + 1};
      return;
    }
  }
  fields.push_back(std::move(field));
}

}  // namespace

ElementType probed_record(std::size_t size_bytes, std::size_t alignment_bytes,
                          void (*initialise)(void* memory, const FieldProbe& probe)) {
  std::vector<std::byte> buffer(size_bytes + alignment_bytes);
  void* memory = buffer.data();
  std::size_t buffer_bytes = buffer.size();
  const std::span bytes(
      static_cast<std::byte*>(std::align(alignment_bytes, size_bytes, memory, buffer_bytes)), size_bytes);
  std::vector<Field> members;
  initialise(bytes.data(), {&members});

  ElementType record{.kind = TypeKind::record, .size_bytes = size_bytes};
  std::size_t offset_bytes = 0;
  for (Field& member : members) {
    while (offset_bytes < size_bytes && bytes[offset_bytes] == std::byte{0}) ++offset_bytes;
    const std::size_t member_bytes = size_bytes_of(member);
    // A bit-field holds only some of the bytes that its probe set.
    const std::size_t set_bytes =
        is_integer(member.type.kind) && member.type.name.empty() ? scalar_bytes(member.type.kind) : 1;
    if (member_bytes > size_bytes - offset_bytes ||
        !std::ranges::all_of(bytes.subspan(offset_bytes, set_bytes),
                             [](std::byte byte) { return byte == std::byte{1}; }))
      return {.size_bytes = size_bytes};
    member.offset_bytes = offset_bytes;
    offset_bytes += member_bytes;
    append_field(record.fields, std::move(member));
  }
  return record;
}

}  // namespace clfit::detail
