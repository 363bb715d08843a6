#include "frontend/tree/element_type.hpp"

#include <algorithm>

namespace clfit::frontend {
namespace {

/// Counts the members of `type` down from `spare_count`, and stops as soon as a limit is passed.
bool has_few_members(const tree::Type& type, std::size_t& spare_count, int depth) {
  constexpr int max_depth = 64;
  if (depth > max_depth || type.members.size() > spare_count) return false;
  spare_count -= type.members.size();
  return std::ranges::all_of(type.members, [&](const tree::Member& member) {
    return has_few_members(innermost(*member.type), spare_count, depth + 1);
  });
}

/// An anonymous union goes by the name of its largest member.
std::string field_name_of(const tree::Member& member) {
  const tree::Member* named = &member;
  while (named->name.empty() && !named->type->members.empty()) {
    const tree::Type& record = *named->type;
    named = &*std::ranges::max_element(record.members, {}, [&](const tree::Member& inner) {
      return record.is_union ? inner.type->size_bytes : 0;
    });
  }
  return named->name;
}

void append_fields_of(const tree::Type& record, std::uint64_t offset_bytes, std::vector<Field>& fields) {
  for (const tree::Member& member : record.members) {
    if (member.name.empty() && !member.type->is_union) {
      append_fields_of(*member.type, offset_bytes + member.offset_bytes, fields);
      continue;
    }
    Field field{field_name_of(member), offset_bytes + member.offset_bytes, element_type_of(*member.type), {}};
    for (const tree::Type* type = member.type; type->kind == tree::Type::Kind::array; type = type->element)
      field.shape.push_back(type->count);
    if (!field.name.empty()) fields.push_back(std::move(field));
  }
}

}  // namespace

const tree::Type& innermost(const tree::Type& type) {
  const tree::Type* inner = &type;
  while (inner->kind == tree::Type::Kind::array) inner = inner->element;
  return *inner;
}

TypeKind number_kind_of(const tree::Type& type) {
  using enum TypeKind;
  const tree::Type& lane = type.kind == tree::Type::Kind::vector ? *type.element : type;
  if (lane.kind == tree::Type::Kind::boolean) return boolean;
  const bool is_floating = lane.kind == tree::Type::Kind::floating;
  if (!is_floating && lane.kind != tree::Type::Kind::integer) return opaque;
  switch (lane.size_bytes) {
    case 1:
      return lane.is_signed ? i8 : u8;
    case 2:
      return is_floating ? f16 : lane.is_signed ? i16 : u16;
    case 4:
      return is_floating ? f32 : lane.is_signed ? i32 : u32;
    case 8:
      return is_floating ? f64 : lane.is_signed ? i64 : u64;
    default:
      return opaque;
  }
}

ElementType element_type_of(const tree::Type& type) {
  using Kind = tree::Type::Kind;
  const tree::Type& inner = innermost(type);
  // An enum's sign depends on its values, and hosts pass an int.
  if (inner.is_enum && inner.size_bytes == 4) return numeric_type(TypeKind::i32);
  if (const TypeKind kind = number_kind_of(inner); kind != TypeKind::opaque)
    return numeric_type(kind, inner.kind == Kind::vector ? inner.count : 1);
  ElementType element;
  if (inner.kind == Kind::pointer) {
    element.kind = TypeKind::pointer;
    element.size_bytes = inner.size_bytes;
    return element;
  }
  element.name = inner.kind == Kind::none ? "void" : inner.spelling;
  // Images, samplers and the like have no size that holds on every device.
  if (inner.kind != Kind::record) return element;
  element.size_bytes = inner.size_bytes;
  if (element.name.starts_with("__typeof__")) element.name.clear();
  element.name.erase(0, element.name.find(' ') + 1);
  std::size_t max_member_count = 10'000;
  if (inner.is_union || inner.members.empty() || !has_few_members(inner, max_member_count, 0)) return element;
  element.kind = TypeKind::record;
  append_fields_of(inner, 0, element.fields);
  return element;
}

ElementType element_type_of(const tree::Variable& parameter) {
  const tree::Type& type = *parameter.type;
  ElementType element = element_type_of(type.kind == tree::Type::Kind::pointer ? *type.element : type);
  if (!parameter.record_name.empty()) element.name = parameter.record_name;
  return element;
}

}  // namespace clfit::frontend
